"""A stand-in for the challenge's world and robot. The agent never imports it."""
