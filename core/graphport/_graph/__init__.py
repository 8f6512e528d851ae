"""What a model is: types, tensors, operators, nodes and graphs."""
