"""From a sentence to a task, and the agent's one lexicon."""
