"""Running the source and the converted model, each in its own runtime."""
