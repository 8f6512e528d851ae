"""The runner, which runs a source model on TensorFlow for verification."""
