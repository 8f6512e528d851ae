"""How each operator is written in ONNX, a module for each family."""
