"""Divisions whose last digit matters."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, OutPort, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops.terms import Term


@graph_pass("ir-exact-division", phase="back", graph_condition=writes_ir, run_after=["decompose"])
def exact_division(graph: Graph, context: Context) -> None:
    """Correct a quotient that is then rounded to a whole number.

    OpenVINO multiplies by the reciprocal, so that the floor of 41 / 41 would be 0.
    """
    divisions = [node for node in graph.nodes(ops.Divide) if node.out_port().dtype is DType.f32]
    rounded = {n for n in divisions if _is_rounded(n.out_port()) and not _is_a_size(n.sources[0])}
    divisors = {node.sources[1].node for node in rounded}
    for node in divisions:
        if (node in rounded or node in divisors) and not _is_a_power_of_two(node.sources[1]):
            b = node.builder()
            b.replace(node, _corrected(*(Term(b, port) for port in node.sources)).port)


def _is_rounded(port: OutPort) -> bool:
    """Whether it is rounded as it is, or after one addition."""
    readers = [reader.node for reader in port.consumers]
    sums = [node.out_port() for node in readers if isinstance(node.op, ops.Add | ops.Subtract)]
    return any(map(_rounds, readers + [reader.node for sum in sums for reader in sum.consumers]))


def _rounds(node: Node) -> bool:
    op = node.op
    truncates = isinstance(op, ops.Convert) and op.to.is_integer
    return truncates or isinstance(op, ops.Floor | ops.Ceiling | ops.Round)


def _is_a_power_of_two(port: OutPort) -> bool:
    return port.value is not None and bool((abs(np.frexp(port.value)[0]) == 0.5).all())


def _is_a_size(port: OutPort) -> bool:
    """The runtime does divide where it works out shapes."""
    return isinstance(port.node.op, ops.Convert) and port.node.sources[0].elements is not None


def _halves(x: Term) -> tuple[Term, Term]:
    """Two parts of 12 bits each, whose products are exact (Veltkamp's splitting)."""
    scaled = x * 4096 + x
    high = scaled - (scaled - x)
    return high, x - high


def _corrected(x: Term, y: Term) -> Term:
    rough, rest = x / y, x
    divisor = _halves(y)
    for part in _halves(rough):
        for factor in divisor:
            rest -= part * factor
    mended = rough + rest / y
    return mended.apply(ops.IsNaN()).select(rough, mended)  # Infinities cannot be split.
