"""Graphport's Caffe frontend."""
