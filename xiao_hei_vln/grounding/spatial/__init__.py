"""Boxes as arrays, and the scores of spatial relations between them."""
