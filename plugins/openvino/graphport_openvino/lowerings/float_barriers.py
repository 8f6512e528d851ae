"""Keeping OpenVINO from computing on quantized steps where that changes the result.

In a model that has a FakeQuantize, the runtime moves scales and zero points past the layers that
it takes to commute with them. It is wrong about these:

- AvgPool would round its averages to whole steps, and pad with step 0 in place of the value 0.
- Clamp would round its bounds to whole steps, and a convolution a shift that comes before it.
- MVN would add its epsilon to the variance of the steps.
- Reductions would keep partial results in bytes.
- Pooling and resizing would mix up the scales of a MatMul's columns, and MatMul those of channels.
"""

import graphport_ops as ops
from graphport import Context, Graph, InPort, Node, OutPort, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_openvino.native import Native

_CARRIERS = (
    *(ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Broadcast, ops.DepthToSpace),
    *(ops.Concat, ops.Split, ops.Slice, ops.Pad, ops.Gather),
    *(ops.Relu, ops.MaxPool, ops.Interpolate, ops.ReduceMean),
)
"""What the runtime computes on steps, leaving their scale for later."""
_SHIFTS = ops.Add, ops.Subtract


@graph_pass("ir-float-barriers", phase="back", graph_condition=writes_ir, run_after=["decompose"])
def float_barriers(graph: Graph, context: Context) -> None:
    """Make quantized models dequantize before the layers that would be wrong on steps."""
    if not any(node.op_as(Native).layer_type == "FakeQuantize" for node in graph.walk(Native)):
        return
    steps: set[OutPort] = set()
    columns: set[OutPort] = set()
    for node in graph.nodes():
        op, data = node.op, _data_input(node)
        if data is None:
            continue
        x = data.source
        if (
            isinstance(op, ops.AvgPool | ops.MVN)
            or (isinstance(op, ops.Reduce) and not isinstance(op, ops.ReduceMean))
            or (x in columns and isinstance(op, ops.MaxPool | ops.Interpolate | ops.ReduceMean))
            or (x in steps and _leaves_the_grid(node))
        ):
            bar(data)
        elif isinstance(op, ops.Widen):
            steps.add(node.out_port())
        elif isinstance(op, ops.MatMul):
            columns.add(node.out_port())
        elif isinstance(op, (*_CARRIERS, *_SHIFTS, ops.Multiply)):
            for kind in (steps, columns):
                if kind.intersection(node.sources):
                    kind.update(node.out_ports)
        if isinstance(op, ops.Reduce) and node.out_port().consumer_count == 1:
            bar(node.out_port().consumers[0])


def _data_input(node: Node) -> InPort | None:
    return next((port for port in node.in_ports if port.source.constant is None), None)


def _leaves_the_grid(node: Node) -> bool:
    """Whether it shifts by a float, or scales unevenly. Zero points are behind a Widen."""
    sizes = [port.type.size for port in node.sources if port.constant is not None]
    if isinstance(node.op, ops.Multiply):
        return any(size != 1 for size in sizes)
    return isinstance(node.op, ops.Clamp) or (isinstance(node.op, _SHIFTS) and bool(sizes))


def bar(port: InPort) -> None:
    """The runtime neither moves nor fuses anything past the maximum of a tensor and itself."""
    if port.source.dtype.is_float:
        port.insert(ops.Maximum(), port.source)
