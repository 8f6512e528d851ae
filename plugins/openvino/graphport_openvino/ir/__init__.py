"""The file format: layers, their XML and their weights, and the writer of IR 11."""
