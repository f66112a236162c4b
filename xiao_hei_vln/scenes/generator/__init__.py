"""The parts of the scene generator. Its entry point is `scenes.generate.generate`."""
