"""The workflow: its state, its context, and one file for each node."""
