"""Computing with the real and imaginary parts of complex tensors, which no runtime has."""

import numpy as np

import graphport_ops as ops
from graphport import (
    Builder,
    Constant,
    Context,
    DType,
    Graph,
    Node,
    Op,
    OutPort,
    Ports,
    Tensor,
    graph_pass,
)
from graphport_ops import PART_TYPES, BatchToSpace, Complex, Einsum, Imag, Real, SpaceToBatch, build

Parts = tuple[OutPort, OutPort]

# Applying one of these to each part alone gives the parts of the result.
_COMPONENTWISE = (
    *(ops.Identity, ops.Negative, ops.Add, ops.Subtract, ops.Select),
    *(ops.ReduceSum, ops.ReduceMean, ops.CumSum),
    *(ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Broadcast, ops.Tile),
    *(ops.Concat, ops.Split, ops.Slice, ops.Pad, ops.Gather, ops.GatherElements, ops.GatherND),
    *(SpaceToBatch, BatchToSpace),
)


@graph_pass("complex-numbers", phase="front")
def complex_numbers(graph: Graph, context: Context) -> None:
    """Replace arithmetic on complex tensors by arithmetic on their two parts."""
    for node in graph.nodes():
        ports = (*node.sources, *node.out_ports)
        if node.is_used and any(port.dtype.is_complex for port in ports):
            # What is left complex is reported by the writer, with the node's name.
            if all(isinstance(x.node.op, Complex) for x in node.sources if x.dtype.is_complex):
                b = node.builder()
                if (lowered := _lower(b, node)) is not None:
                    b.replace(node, lowered)


def _parts(x: OutPort) -> Parts:
    """The parts of a lowered tensor. Any other input serves both."""
    if not x.dtype.is_complex:
        return x, x
    real, imag = x.node.sources
    return real, imag


def _lower(b: Builder, node: Node) -> Ports | None:
    op, inputs = node.op, [_parts(source) for source in node.sources]
    if isinstance(op, Complex):
        return _with_equal_shapes(b, *node.sources)
    if isinstance(op, _COMPONENTWISE) or (isinstance(op, Einsum) and len(inputs) == 1):
        sides = (b.add_node(op, *side).out_ports for side in zip(*inputs, strict=True))
        return [b.add(Complex(), *pair) for pair in zip(*sides, strict=True)]
    match op, inputs:
        case Real(), [(real, _)]:
            return real
        case Imag(), [(_, imag)]:
            return imag
        case ops.ShapeOf(), [(real, _)]:
            return b.add(op, real)
        case ops.Convert(to=dtype), [(real, _)] if not dtype.is_complex:
            return None if dtype is DType.boolean else build.cast(b, real, dtype)
        case ops.Equal() | ops.NotEqual(), [x, y]:
            join = ops.LogicalAnd() if isinstance(op, ops.Equal) else ops.LogicalOr()
            return b.add(join, b.add(op, x[0], y[0]), b.add(op, x[1], y[1]))
    parts = _computed_parts(b, node, inputs)
    return None if parts is None else b.add(Complex(), *parts)


def _with_equal_shapes(b: Builder, real: OutPort, imag: OutPort) -> OutPort | None:
    """Operators that move values need each part to have the shape of the whole."""
    if real.shape is not None and real.shape == imag.shape and not b.graph.resizable:
        return None
    real = b.add(ops.Broadcast(), real, build.shape(b, imag))
    return b.add(Complex(), real, b.add(ops.Broadcast(), imag, build.shape(b, real)))


def _computed_parts(b: Builder, node: Node, inputs: list[Parts]) -> Parts | None:
    op = node.op
    match op, inputs:
        case Constant(tensor=tensor), []:
            dtype = PART_TYPES[tensor.dtype]
            real, imag = (
                Tensor.computed(dtype, tensor.shape, f, tensor) for f in (np.real, np.imag)
            )
            return b.constant(real), b.constant(imag)
        case ops.Convert(to=dtype), [x]:
            part = PART_TYPES[dtype]
            if node.sources[0].dtype.is_complex:
                return build.cast(b, x[0], part), build.cast(b, x[1], part)
            return build.cast(b, x[0], part), build.full(b, build.shape(b, x[0]), 0, part)
        case ops.Multiply() | ops.MatMul() | Einsum(), [x, y]:
            return _product(b, op, x, y)
        case ops.Divide(), [x, y]:
            norm = b.add(ops.Add(), *(b.add(ops.Multiply(), part, part) for part in y))
            scaled = _product(b, ops.Multiply(), x, (y[0], b.add(ops.Negative(), y[1])))
            return b.add(op, scaled[0], norm), b.add(op, scaled[1], norm)
        case ops.Exp(), [x]:
            radius = b.add(op, x[0])
            cos, sin = b.add(ops.Cos(), x[1]), b.add(ops.Sin(), x[1])
            return b.add(ops.Multiply(), radius, cos), b.add(ops.Multiply(), radius, sin)
    return None


def _product(b: Builder, op: Op, x: Parts, y: Parts) -> Parts:
    real = b.add(ops.Subtract(), b.add(op, x[0], y[0]), b.add(op, x[1], y[1]))
    return real, b.add(ops.Add(), b.add(op, x[0], y[1]), b.add(op, x[1], y[0]))
