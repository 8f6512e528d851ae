"""Keeping OpenVINO from computing on quantized steps where that changes the result.

In a model that has a FakeQuantize, the runtime moves scales and zero points past the layers that
it takes to commute with them. It is wrong about these:

- AvgPool would round its averages to whole steps, and pad with step 0 in place of the value 0.
- Clamp would round its bounds to whole steps, and a convolution a shift that comes before it.
- Pad would pad with step 0, and enlarge an axis of size 1 twice.
- MVN would add its epsilon to the variance of the steps.
- Reductions would keep partial results in bytes, and a mean be scaled rightly only in images.
- Pooling, resizing and scales of rows would mix up the scales of a MatMul's columns.
- Products would mix up the scales of channels, such as those that a Concat has joined.
- A Gather that adds or drops axes would leave the scales of channels on their old axis.
- The product of a vector and a matrix would get another axis from the scales of the columns.
- A sum or a product of a value with itself would apply its scale twice.
"""

import numpy as np

import graphport_ops as ops
from graphport import Context, Graph, InPort, Node, OutPort
from graphport_openvino.analysis.dataflow import applies_weights, insert_barrier, layer_type
from graphport_openvino.ir.native import Native
from graphport_openvino.workarounds import defect, late_pass, sample
from graphport_ops.terms import Term

_CARRIERS = (
    *(ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Broadcast, ops.DepthToSpace),
    *(ops.Concat, ops.Split, ops.Slice, ops.Gather),
    *(ops.Relu, ops.MaxPool, ops.Interpolate, ops.ReduceMean),
)
"""What the runtime computes on steps, leaving their scale for later."""
_ARITHMETIC = ops.Add, ops.Subtract, ops.Multiply, ops.Divide


def _quantized(x: Term) -> Term:
    grid = np.float32(0.125), np.uint8(100)
    return x.apply(ops.Quantize(), *grid).apply(ops.Dequantize(), *grid)


_POOL = ops.AvgPool(kernel=(2,), pads_begin=(1,), pads_end=(1,), count_pads=True)


@defect(
    "averages, clamps and normalizes quantized values on their steps",
    lambda x: [
        _quantized(x).apply(op)
        for op in (_POOL, ops.Clamp(min=-0.3, max=0.3), ops.MVN(axes=(2,), epsilon=0.1))
    ],
    sample(1, 2, 5),
)
@defect(
    "fails on a Gather of one row after scales, in a quantized model",
    lambda x: [(x * sample(4, 1, 1)).apply(ops.Gather(axis=2), 1), _quantized(x)],
    sample(3, 4, 4, 2),
)
@defect(
    "misplaces the scales of channels as it moves them past a mean of three axes",
    lambda x: (_quantized(x) / sample(6, 1)).apply(ops.ReduceMean(), [0]),
    sample(4, 6, 7),
)
@late_pass("ir-float-barriers")
def float_barriers(graph: Graph, context: Context) -> None:
    """Make quantized models dequantize before the layers that would be wrong on steps."""
    if not any(map(_is_quantizer, graph.walk(Native))):
        return
    pending = _Pending()
    for node in graph.nodes():
        if data := next((port for port in node.in_ports if port.source.constant is None), None):
            if pending.would_mislead(node, data.source):
                twins = [port for port in node.in_ports if port.source is data.source]
                _bar_floats(data)
                for port in twins:
                    port.connect(data.source)
            pending.follow(node, data.source)
        if isinstance(node.op, ops.Reduce) and node.out_port().consumer_count == 1:
            _bar_floats(node.out_port().consumers[0])
        elif isinstance(node.op, ops.Concat) and pending.differ(node.sources):
            for consumer in node.out_port().consumers:
                if not _is_quantizer(consumer.node):
                    _bar_floats(consumer)


def _bar_floats(port: InPort) -> None:
    if port.source.dtype.is_float:
        insert_barrier(port)


class _Pending:
    """The values whose scales the runtime may not have applied yet."""

    def __init__(self) -> None:
        self._grids: dict[OutPort, int] = {}
        """Values that are held as steps. Equal numbers mean equal scales and zero points."""
        self._columns: set[OutPort] = set()
        self._uneven: set[OutPort] = set()
        """Activations whose scales may differ by channel."""

    def would_mislead(self, node: Node, x: OutPort) -> bool:
        op = node.op
        if isinstance(op, ops.MaxPool | ops.Interpolate | ops.ReduceMean):
            is_mean = isinstance(op, ops.ReduceMean)
            is_scaled = x in self._grids or x in self._uneven
            return x in self._columns or (is_mean and is_scaled and x.rank != 4)
        if isinstance(op, ops.MatMul):
            return x.rank == 1 and x in self._grids
        if isinstance(op, ops.Gather):
            return node.sources[1].rank != 1 and x in self._uneven
        if isinstance(op, _ARITHMETIC) and node.sources[0] is node.sources[1]:
            return True
        if (
            isinstance(op, _ARITHMETIC)
            and x in self._columns
            and any(map(_spans_rows, node.sources))
        ):
            return True
        always = isinstance(op, ops.AvgPool | ops.MVN | ops.Reduce)
        return always or (x in self._grids and _leaves_the_grid(node))

    def differ(self, ports: list[OutPort]) -> bool:
        return len({self._grids.get(port) for port in ports}) > 1

    def follow(self, node: Node, x: OutPort) -> None:
        op, sources = node.op, node.sources
        carried = isinstance(op, _CARRIERS + _ARITHMETIC) and x in self._uneven
        joined = isinstance(op, ops.Concat) and any(port in self._grids for port in sources)
        if carried or joined or applies_weights(node) or _scales_unevenly(node, x):
            self._uneven.update(node.out_ports)
        if isinstance(op, ops.Widen):
            self._grids[node.out_port()] = hash(x.dtype)
        elif isinstance(op, ops.MatMul):
            self._columns.add(node.out_port())
        elif isinstance(op, _CARRIERS + _ARITHMETIC):
            if held := [self._grids[port] for port in sources if port in self._grids]:
                grid = hash((held[0], *sources[1:])) if isinstance(op, _ARITHMETIC) else held[0]
                self._grids |= dict.fromkeys(node.out_ports, grid)
            if self._columns.intersection(sources):
                self._columns.update(node.out_ports)


def _is_quantizer(node: Node) -> bool:
    return layer_type(node) == "FakeQuantize"


def _scales_unevenly(node: Node, x: OutPort) -> bool:
    """Whether it is arithmetic on an activation and several constants. A table is none."""
    uneven = any(port.constant is not None and port.type.size != 1 for port in node.sources)
    if not (uneven and isinstance(node.op, _ARITHMETIC)):
        return False
    while isinstance(x.node.op, (ops.Widen, *_ARITHMETIC)):
        x = x.node.sources[0]
    return x.constant is None


def _spans_rows(port: OutPort) -> bool:
    return port.constant is not None and any(size != 1 for size in port.dims[:-1])


def _leaves_the_grid(node: Node) -> bool:
    """Whether it clamps, pads, shifts by a float or scales unevenly. Zero points are widened."""
    sizes = [port.type.size for port in node.sources if port.constant is not None]
    if isinstance(node.op, ops.Multiply | ops.Divide):
        return any(size != 1 for size in sizes)
    return isinstance(node.op, ops.Clamp | ops.Pad) or (
        isinstance(node.op, _ARITHMETIC) and bool(sizes)
    )
