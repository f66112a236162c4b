"""From a sentence to a task, and from a task to objects."""
