"""Looking through a recorded run, and mapping from recorded sensors."""
