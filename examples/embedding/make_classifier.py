"""A program that embeds Graphport: it builds a graph, edits it through ports, and saves it."""

import sys

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph

WEIGHTS = np.array([[1, -1], [0.5, 2], [-3, 0.25]], np.float32)


def build() -> Graph:
    b = Builder(Graph("classifier"))
    features = b.parameter("features", DType.f32, ["batch", 3])
    logits = b.add(ops.MatMul(), features, WEIGHTS, name="logits")
    b.result("scores", b.add(ops.Sigmoid(), logits, name="squash"))
    return b.graph


def edit(graph: Graph) -> None:
    (product,) = graph.nodes(ops.MatMul)
    (squash,) = graph.nodes(ops.Sigmoid)

    # Put a node after a port, for all its consumers: clamp the input.
    graph.inputs[0].out_port().insert(ops.Clamp(min=-1.0, max=1.0))
    # Put a node on one connection: a temperature for the scores alone.
    squash.in_port(0).insert(ops.Divide(), 2.0)
    # Replace a node. Its name and its consumers go to the new one.
    b = squash.builder()
    b.replace(squash, b.add(ops.Softmax(axis=1), squash.in_port(0).source))
    # Give an inner value out as well.
    Builder(graph).result("logits", product.out_port(0))


def main() -> None:
    graph = build()
    edit(graph)
    print(graph)
    try:
        graphport.optimize(graph)
        for output in sys.argv[1:]:
            print("Wrote", *graphport.save(graph, output).files)
    except graphport.Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
