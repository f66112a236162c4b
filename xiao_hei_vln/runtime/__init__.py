"""The agent as a control loop sees it: the responder, the pilot, checkpoints and recording."""
