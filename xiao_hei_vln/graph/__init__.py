"""The LangGraph workflow, its policies, and the Responder that wraps it."""
