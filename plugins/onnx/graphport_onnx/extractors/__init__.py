"""The extractors of ONNX's operators, a module for each family."""
