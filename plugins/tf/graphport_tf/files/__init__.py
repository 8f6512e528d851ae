"""TensorFlow's file formats: GraphDefs, meta graphs, SavedModels and checkpoints."""
