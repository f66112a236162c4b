"""Prompt regression: frozen decision points, rendered afresh and put to a model."""
