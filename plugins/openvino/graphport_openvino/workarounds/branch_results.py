"""Results of an If whose size is only known at run time."""

import graphport_ops as ops
from graphport import Builder, Context, Graph, Node, OutPort
from graphport_openvino.ir.native import add_native
from graphport_openvino.layer import Layer
from graphport_openvino.workarounds import NEWEST, OLDEST, defect, late_pass, sample
from graphport_ops import build
from graphport_ops.branches import branch
from graphport_ops.terms import Term


def _branch(x: Term, condition: Term) -> Term:
    bodies = (lambda b, x, op=op: [b.add(op, x)] for op in (ops.Negative(), ops.Tanh()))
    return Term(x.b, branch(x.b, condition.port, [x.port], *bodies)[0])


def _growing_after_a_branch(x: Term) -> Term:
    x = x.apply(ops.CumSum(), 1)
    x = _branch(x, x.apply(ops.ReduceMax(), [0, 1]) > 0)
    for _ in range(3):
        x = x.apply(ops.Softmax(axis=1)).apply(ops.Tile(), [2, 1])
    return x


@defect(
    "overwrites the result of an If as later tensors grow",
    _growing_after_a_branch,
    sample(3, 5),
    then=[sample(4, 5)],
    seen_in=[NEWEST],
)
@defect(
    "keeps the result of an If's other branch if its size, which may vary, has not changed",
    _branch,
    *([1.0], True),
    then=([2.0], False),
    dynamic=True,
    seen_in=[OLDEST],
)
@late_pass("ir-branch-results")
def branch_results(graph: Graph, context: Context) -> None:
    """Hand each dynamic result of an If over in a way that the runtime cannot lose it."""
    for node in graph.nodes(ops.If):
        dynamic = [port for port in node.out_ports if port.shape and port.type.size is None]
        dynamic = [port for port in dynamic if 0 not in port.dims]
        for port in dynamic:
            _stack(node, port.index)
        b, old = node.builder(), node.out_ports
        if dynamic:
            new = b.add_node(node.op, *node.sources, name=node.name).out_ports
            node.replace_with(
                *(_first(b, y, x) if x in dynamic else y for x, y in zip(old, new, strict=True))
            )


def _stack(node: Node, index: int) -> None:
    """One branch gives its result once, and the other twice, so a switch changes the shape."""
    once, twice = (body.outputs[index].in_port() for body in node.op.bodies.values())
    once.insert(ops.Unsqueeze(), [0])
    twice.insert(ops.Broadcast(), [2, *[1] * twice.source.rank])


def _first(b: Builder, stacked: OutPort, old: OutPort) -> OutPort:
    """After an If, the CPU plugin enlarges the buffers of all following nodes at once.

    That includes one that still holds the result. It stops at a node whose size depends on values,
    as this slice's does.
    """
    zeros = [0] * stacked.rank
    masks = {"begin_mask": zeros, "end_mask": zeros, "shrink_axis_mask": [1, *zeros[1:]]}
    layer = Layer("StridedSlice", 1, masks | {"new_axis_mask": zeros, "ellipsis_mask": zeros})
    return add_native(b, layer, old.type, stacked, zeros, build.shape(b, stacked), [1] * len(zeros))
