"""From a task and the known objects to a solution."""
