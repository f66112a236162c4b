"""Prompt text as files, and its rendering."""
