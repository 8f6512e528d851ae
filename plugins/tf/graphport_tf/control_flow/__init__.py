"""Branches, loops and tensor lists, in the forms of TensorFlow 1 and 2."""
