"""Episodes in the simulator as a graph for LangGraph Studio, one decision at a time."""
