"""Graphport's TensorFlow frontend."""
