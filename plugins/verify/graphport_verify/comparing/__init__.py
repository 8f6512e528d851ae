"""Comparing the two models' outputs and inner tensors."""
