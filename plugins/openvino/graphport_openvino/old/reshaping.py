"""Old runtimes take fixed shapes only, which a user may change before loading."""

from fractions import Fraction

import graphport_ops as ops
from graphport import Context, Graph, Node, Symbol, UnsupportedError
from graphport_openvino.analysis.dataflow import reroute
from graphport_openvino.old.dialects import IR10, Dialect, dialect_of
from graphport_openvino.old.resizing import (
    Axis,
    axes_of,
    holds_at_any_size,
    keeps_ratio,
    may_have_ties,
    repeats_pixels,
)
from graphport_ops.terms import Term


def check_shapes(graph: Graph, context: Context) -> None:
    dialect = dialect_of(context)
    require_static_inputs(graph, dialect)
    if graph.resizable:
        for node in graph.walk(ops.Interpolate):
            _guard_sizes(node, dialect)


def _guard_sizes(node: Node, dialect: Dialect) -> None:
    """Fail a reshape to sizes at which the layer would sample elsewhere than the source."""
    op, (x, target), y = node.op_as(ops.Interpolate), node.sources, node.out_port()
    axes = axes_of(op, x, target) or []
    bound = dialect is not IR10 or may_have_ties(op)
    if not bound:  # 2021.4 skips an axis whose size stays, as a small one may.
        axes = [a for a in axes if op.by == "scales" and 1 < a.wanted < 1.5 and a.new > a.old]
    if not axes or (bound and holds_at_any_size(op, target)):
        return
    b, consumers = node.builder(), y.consumers
    shape = Term(b, y).shape()
    for axis in axes:
        old, new = (Term(b, port).shape([axis.index]) for port in (x, y))
        misfit = _misfit(op, axis, old, new) if bound else old / new
        shape += misfit * misfit
    name = f"{node.name}: {dialect.title} cannot resize at these sizes; convert the model for them"
    checked = b.add(ops.Reshape(), y, shape.port, name=name)
    reroute(y, consumers, b.add(ops.Maximum(), y, checked))  # 2020.1 checks only the broadcast.


def _misfit(op: ops.Interpolate, axis: Axis, old: Term, new: Term) -> Term:
    """0 for the sizes at which a kernel that suits the present ones is sure to be right."""
    if op.by == "sizes" and repeats_pixels(op) and axis.new % axis.old == 0:
        return new - new / old * old
    if op.coordinates == "align_corners" or not keeps_ratio(op, axis):
        return (old - axis.old) * (old - axis.old) + (new - axis.new) * (new - axis.new)
    ratio = Fraction(axis.new, axis.old)
    return new * ratio.denominator - old * ratio.numerator


def require_static_inputs(graph: Graph, dialect: Dialect) -> None:
    flags = []
    for name, type in graph.input_types.items():
        if type.size is None:
            shape = ["SIZES"] if type.shape is None else type.shape
            listed = ",".join("N" if isinstance(size, Symbol) else str(size) for size in shape)
            flags.append(f"--input '{name}[{listed}]'")
    if flags:
        raise UnsupportedError(
            f"{dialect.title} needs fixed shapes, but this model's inputs are dynamic",
            f"Give {' '.join(flags)} with the sizes filled in, or use --to ir11.",
        )
