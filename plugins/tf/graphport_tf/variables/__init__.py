"""Variables: their saved values, their updates, and the state that those make."""
