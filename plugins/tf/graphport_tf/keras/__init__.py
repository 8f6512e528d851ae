"""Keras files, which TensorFlow loads and traces for us."""
