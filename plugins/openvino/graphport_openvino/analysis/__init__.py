"""What the work-arounds of every target need to know about a graph's values."""
