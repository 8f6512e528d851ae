"""A custom layer that stays one layer in the output: Snake, x + sin²(frequency · x) / frequency.

In IR it needs the kernel in snake.cpp. In ONNX it is a function, which any runtime can expand.
"""

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Array, Builder, OutPort
from graphport_onnx.emitter import CustomOp, NodeWriter, Value
from graphport_openvino.layer import Layer
from graphport_ops.terms import Term


class Snake(ops.Elementwise):
    frequency: float

    def evaluate(self, x: Array) -> Array:
        return x + np.sin(self.frequency * x) ** 2 / self.frequency

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        """For a target without an emitter, and for a node that its emitter objects to."""
        wave = (Term(b, x) * self.frequency).apply(ops.Sin())
        return (wave * wave / self.frequency + x).port


@graphport.extractor("Snake", "com.example.Snake")
def extract(b: Builder, x: OutPort, *, frequency: float = 1.0) -> OutPort:
    return b.add(Snake(frequency=frequency), x)


@graphport.emitter(Snake)
def to_ir(op: Snake, x: OutPort) -> Layer | str:
    if x.dtype is not graphport.DType.f32:
        return "the kernel of Snake takes only f32"
    return Layer("Snake", "example", {"frequency": op.frequency})


def definition(e: NodeWriter, x: Value, *, frequency: object) -> Value:
    factor = e.node("CastLike", e.node("Constant", value_float=frequency), x)
    wave = e.node("Sin", e.node("Mul", x, factor))
    return e.node("Add", x, e.node("Div", e.node("Mul", wave, wave), factor))


SNAKE = CustomOp("com.example", "Snake", version=1, function=definition)


@graphport.emitter(Snake)
def to_onnx(e: NodeWriter, op: Snake, x: OutPort) -> Value:
    return e.node(SNAKE, x, frequency=float(op.frequency))


@graphport.hookimpl
def graphport_extractors(frontend: str) -> list[graphport.Extractor]:
    return graphport.extractors_in(extract) if frontend in ("caffe", "onnx") else []


@graphport.hookimpl
def graphport_emitters(target: str) -> list[graphport.Emitter]:
    return graphport.emitters_in(*{"ir11": [to_ir], "onnx": [to_onnx]}.get(target, []))
