"""Empty tensors that have other sizes besides, which the runtime loses."""

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Node, OutPort, dims, graph_pass
from graphport_openvino.analysis.dataflow import opaque_scalar
from graphport_openvino.ir.native import add_native
from graphport_openvino.layer import Layer
from graphport_openvino.lowerings import writes_ir11
from graphport_openvino.workarounds import defect, late_pass, sample
from graphport_ops import Binary, build
from graphport_ops.terms import Term


@defect(
    "makes 1 of a size 0 as it moves a Broadcast past arithmetic",
    lambda x, y: x.apply(ops.Broadcast(), y.shape()) + y.sum(0, keep_dims=True),
    *([1.0], sample(2, 3)),
    then=([1.0], sample(0, 3)),
)
@graph_pass("ir-empty-broadcasts", phase="back", graph_condition=writes_ir11)
def empty_broadcasts(graph: Graph, context: Context) -> None:
    """Broadcast after arithmetic, not before it, where the result may be empty.

    OpenVINO would make this move itself, and in doing so turn a size of 0 into 1.
    """
    for node in graph.nodes(Binary):
        if any(map(_may_be_empty, node.sources)):
            b = node.builder()
            operands, shapes = [], []
            for port in node.sources:
                while _may_be_empty(port):
                    port, shape = port.node.sources
                    shapes.append(shape)
                operands.append(port)
            result = b.add(node.op, *operands)
            for shape in dict.fromkeys(shapes):
                result = b.add(ops.Broadcast(), result, shape)
            b.replace(node, result)


def _may_be_empty(port: OutPort) -> bool:
    if not isinstance(port.node.op, ops.Broadcast):
        return False
    sizes = port.node.in_port(1).source.elements
    return sizes is None or any(dims.may_equal(size, 0) for size in sizes.flat)


@defect(
    "makes 0 of a size that varies beside one that is 0, as it adds or drops an axis",
    lambda x: -x.unsqueeze([1]),
    sample(2, 3, 0),
    then=[sample(4, 3, 0)],
)
@late_pass("ir-empty-axes")
def empty_axes(graph: Graph, context: Context) -> None:
    """Rearrange the axes of empty tensors in ways that keep their other sizes."""
    for node in graph.nodes(ops.Squeeze, ops.Unsqueeze):
        (x, axes), y, b = node.sources, node.out_port(), node.builder()
        if axes.value is None or y.shape is None or 0 not in y.dims:
            continue
        rank = max(x.rank, y.rank)
        others = [axis for axis in range(rank) if axis not in axes.value % rank]
        if isinstance(node.op, ops.Squeeze):
            shape = build.shape(b, x, others)
        else:
            shape = b.add(ops.ScatterElements(), [1] * rank, others, build.shape(b, x))
        # 2024.6 would take a 0 that it can see for a copied size. The shape also has to depend on
        # the run: the runtime cannot load a constant whose sizes it does not know.
        hidden = Term(b, shape) + (opaque_scalar(b) < 0).to(DType.i64)
        b.replace(node, b.add(ops.Reshape(), x, hidden.port))
    for node in graph.nodes(ops.Transpose, ops.Broadcast):
        if node.out_port().type.size == 0:  # Only a resizable graph still has these.
            b = node.builder()
            if isinstance(node.op, ops.Transpose):
                b.replace(node, _transposed_as_a_pair(b, node.op, node.sources[0]))
            elif node.sources[0].rank and node.sources[0].type.size:
                b.replace(node, _broadcast_one_way(b, node))


def _broadcast_one_way(b: Builder, node: Node) -> OutPort:
    """Broadcasting both ways, the runtime takes the greater of 0 and 1."""
    (x, target), y = node.sources, node.out_port()
    own, wanted = (
        Term(b, build.vector(b, *[1] * (y.rank - (sizes.type.size or 0)), sizes))
        for sizes in (build.shape(b, x), build.cast(b, target, DType.i64))
    )
    shape = wanted.equals(1).select(own, wanted)
    return add_native(b, Layer("Broadcast", 3, {"mode": "numpy"}), y.type, x, shape.port)


def _transposed_as_a_pair(b: Builder, op: ops.Transpose, x: OutPort) -> OutPort:
    """The runtime takes a Transpose that moves only axes of size 1 for a Reshape.

    There it reads a 0 as "the size of the input". A pair moves past the other axes, so it is none,
    whichever sizes a reshape of the model makes 1.
    """
    pair = b.add(ops.Concat(axis=0), *[build.unsqueeze(b, x, [0])] * 2)
    moved = b.add(ops.Transpose(order=(*(axis + 1 for axis in op.order), 0)), pair)
    return b.add(ops.Gather(axis=x.rank), moved, 0)
