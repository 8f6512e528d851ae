"""The extractors of TensorFlow's operators, a module for each family."""
