"""Who decides: the rules or a model, and what they are told."""
