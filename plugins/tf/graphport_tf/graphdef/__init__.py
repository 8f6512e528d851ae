"""A GraphDef's nodes as source nodes, and its inputs and outputs."""
