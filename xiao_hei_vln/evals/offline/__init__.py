"""Answers from true boxes, and their score."""
