"""The stages behind `language.parse`: tokens, their disambiguation, grammar, then the task."""
