"""From a model's reply to a validated tool call."""
