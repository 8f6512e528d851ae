"""A whole frontend. A `.mlp` file is JSON that lists the layers of a perceptron, like `xor.mlp`.

The frontend only restates the file as source nodes. Cutting, the checks on attributes, the
errors for unknown layers, `inspect` and every writer then come from Graphport.
"""

import json
import sys
from pathlib import Path

import graphport
import graphport_ops as ops
from graphport import Builder, DType, OutPort, SourceGraph, SourceNode, Symbol, TensorType


def read(path: Path, context: graphport.Context) -> SourceGraph:
    try:
        # A file that is opened through the context is never overwritten by an output.
        model = json.loads(context.open(path).read())
        nodes, last = [], "input"
        for layer in model["layers"]:
            name, kind = layer.pop("name"), layer.pop("type")
            nodes.append(SourceNode(name, kind, [last], [name], attributes=layer))
            last = name
        input_type = TensorType(DType.f32, (Symbol("batch"), model["features"]))
    except (ValueError, KeyError) as error:
        raise graphport.ModelError(f"not a perceptron: {error!r}") from error
    return SourceGraph(["input"], [last], nodes, types={"input": input_type}, name=path.stem)


@graphport.extractor("dense")
def dense(b: Builder, x: OutPort, *, weights: list[list[float]], bias: list[float]) -> OutPort:
    product = b.add(ops.MatMul(), x, b.constant(weights, DType.f32))
    return b.add(ops.Add(), product, bias)


@graphport.extractor("relu")
def relu(b: Builder, x: OutPort) -> OutPort:
    return b.add(ops.Relu(), x)


@graphport.hookimpl
def graphport_frontends() -> list[graphport.Frontend]:
    return [graphport.Frontend("mlp", lambda path: path.suffix.lower() == ".mlp", read)]


@graphport.hookimpl
def graphport_extractors(frontend: str) -> list[graphport.Extractor]:
    return graphport.extractors_in(sys.modules[__name__]) if frontend == "mlp" else []
