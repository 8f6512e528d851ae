"""Checks that a converted model computes what its source does, each on its own runtime."""
