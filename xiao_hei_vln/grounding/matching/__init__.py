"""Scores objects against a phrase in one world: by name, adjectives and clauses."""
