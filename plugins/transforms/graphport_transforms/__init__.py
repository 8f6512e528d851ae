"""Passes that hold for every source and target format."""
