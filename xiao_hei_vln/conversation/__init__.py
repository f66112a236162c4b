"""A conversation with the robot: follow-ups, yes-or-no questions, colours, places and "stop"."""
