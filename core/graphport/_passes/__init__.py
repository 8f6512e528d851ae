"""How a graph is rewritten, and in which order."""
