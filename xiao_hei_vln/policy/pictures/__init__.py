"""What a model is shown: the surroundings with marks, a small map, and close-ups."""
