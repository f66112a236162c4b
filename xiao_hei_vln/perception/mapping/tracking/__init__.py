"""Associates measurements with tracks, and gives each track a probability and a label."""
