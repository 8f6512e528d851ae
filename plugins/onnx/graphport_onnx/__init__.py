"""The ONNX frontend and writer, and the onnxruntime runner."""
