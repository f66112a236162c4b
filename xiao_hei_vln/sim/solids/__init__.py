"""From a scene's true boxes to the solids that rays and the robot can hit."""
