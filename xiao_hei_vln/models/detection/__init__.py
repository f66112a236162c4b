"""A vision model as the detector, and the choice of detector with its fallbacks."""
