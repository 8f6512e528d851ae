"""Passes that write around what onnxruntime lacks or gets wrong, a module for each kind."""
