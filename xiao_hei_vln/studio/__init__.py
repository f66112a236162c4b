"""The agent as a graph for LangGraph Studio: a simulation or a recording, a decision at a time."""
