"""Operators that onnxruntime lacks, or gets wrong at the edges of their definitions."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Node, Op, OutPort, Parameter, Ports, dims
from graphport_onnx.opsets import OPSETS
from graphport_onnx.workarounds import BOTH, OLD, defect, late_pass, lowering
from graphport_ops import build
from graphport_ops.cropping import pad_and_slice
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example

_ENDS = (ops.TO_THE_END, build.END)
# No network is meant for infinities that reach its weights, and the others end them.
_FINITE = (ops.Grouped, ops.MatMul, ops.Gemm, ops.Dequantize, ops.Relu, ops.Sigmoid, ops.Tanh)
_IMAGE = np.arange(4, dtype=np.float32).reshape(1, 1, 2, 2)


@lowering(
    "onnx-backward-slices",
    [ops.Slice],
    defect(
        BOTH,
        "takes the greatest integer for the beginning, as the stop of a backward Slice",
        Example(
            lambda x: x.apply(ops.Slice(), [-1], [build.END], [-1], [0]), [1.0], then=[[1.0, 2]]
        ),
    ),
)
def backward_slices(
    b: Builder, op: Op, x: OutPort, start: OutPort, stop: OutPort, step: OutPort, axes: OutPort
) -> OutPort | None:
    """Stop a backward Slice at the last element, where its stop lies beyond that."""
    if (stops := stop.ints()) is None or (steps := step.ints()) is None:
        return None
    meant = [-1 if by < 0 and end in _ENDS else end for end, by in zip(stops, steps, strict=True)]
    return None if meant == stops else b.add(op, x, start, meant, step, axes)


@lowering(
    "onnx-empty-extremes",
    [ops.ReduceMax, ops.ReduceMin],
    defect(
        OLD,
        "fails on the greatest of no values",
        Example(
            lambda x, axes: x.apply(ops.ReduceMax(keep_dims=True), axes), np.ones((2, 0), "f"), [1]
        ),
    ),
)
def empty_extremes(b: Builder, op: ops.Reduce, x: OutPort, axes: OutPort) -> OutPort | None:
    """Fill the result with the extreme of no values, where the input is empty."""
    if x.type.size != 0 or b.graph.resizable:
        return None
    nothing = op.evaluate(np.empty(0, x.dtype.numpy), np.array([0])).astype(x.dtype.numpy)
    sums = Term(b, x).to(DType.f32).apply(ops.ReduceSum(keep_dims=op.keep_dims), axes)
    return b.add(ops.Broadcast(), nothing.reshape(()), sums.shape().port)


@lowering(
    "onnx-cropping-pads",
    [ops.Pad],
    defect(
        OLD,
        "fails if a Pad crops more than the data",
        Example(lambda x, pads: x.apply(ops.Pad(), pads, [4]), [1.0, 2.0], [-3]),
    ),
)
def cropping_pads(
    b: Builder, op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort
) -> OutPort | None:
    """Crop with a Slice, after padding."""
    return pad_and_slice(b, op, x, begin, end, *value)


@lowering(
    "onnx-layer-norm-scales",
    [ops.LayerNorm],
    defect(
        OLD,
        "cannot broadcast the scale of a layer normalization",
        Example(lambda x: x.apply(ops.LayerNorm(axis=2), [2.0, 3.0]), _IMAGE),
    ),
)
def layer_norm_scales(
    b: Builder, op: ops.LayerNorm, x: OutPort, *factors: OutPort
) -> OutPort | None:
    """Spell out a layer normalization whose scale or bias has to be broadcast."""
    if x.shape is None or any(port.shape is None for port in factors):
        return None
    normalized = x.dims[op.axis :]
    for port in factors:
        shape = (1,) * len(normalized) + port.dims
        outer, inner = shape[: -len(normalized)], shape[-len(normalized) :]
        stretched = any(m == 1 != n for m, n in zip(inner, normalized, strict=True))
        if stretched or dims.product(outer) != 1:
            return op.decompose(b, x, *factors)
    return None


@lowering(
    "onnx-deformable-convolution",
    [ops.DeformableConvolution],
    defect(
        OLD,
        "has no DeformConv",
        Example(
            lambda x, offsets: x.apply(ops.DeformableConvolution(), _IMAGE, offsets),
            _IMAGE,
            np.full((1, 8, 1, 1), 0.25, np.float32),
        ),
    ),
)
def deformable_convolution(b: Builder, op: Op, *inputs: OutPort) -> Ports | None:
    """Sample the image, and then convolve."""
    return op.decompose(b, *inputs)


@lowering(
    "onnx-fourier",
    [ops.DFT, ops.RealDFT],
    defect(
        BOTH,
        "keeps as few as four digits in a Fourier transform of f32",
        Example(
            lambda x: x.apply(ops.DFT(axis=1)), np.cos(np.arange(4002, dtype="f")).reshape(1, -1, 2)
        ),
    ),
    opsets=range(17, OPSETS.stop),
)
def fourier(b: Builder, op: Op, x: OutPort) -> OutPort | None:
    """Compute Fourier transforms in f64."""
    return None if x.dtype is DType.f64 else Term(b, x).to(DType.f64).apply(op).to(x.dtype).port


@lowering(
    "onnx-wrapping-pads",
    [ops.Pad],
    defect(
        OLD,
        "reads outside the data if a Pad wraps around more than once",
        Example(lambda x: x.apply(ops.Pad(mode="wrap"), [3, 3], [3, 3]), _IMAGE[0, 0]),
    ),
)
def wrapping_pads(
    b: Builder, op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort
) -> OutPort | None:
    """Gather the elements of a Pad that wraps around."""
    return op.decompose(b, x, begin, end) if op.mode == "wrap" and x.shape is not None else None


@late_pass(
    "onnx-infinities",
    [ops.MaxPool],
    defect(
        BOTH,
        "starts MaxPool from the least finite number",
        Example(lambda x: x.apply(ops.MaxPool(kernel=(2,))), [[[-np.inf, -np.inf]]]),
    ),
)
def infinities(node: Node) -> None:
    """Keep -inf as the greatest of a window that holds nothing else."""
    if _may_be_infinite(x := node.sources[0]):
        # Of halved data, only the runtime's starting value overflows when it is doubled.
        b = node.builder()
        b.replace(node, ((Term(b, x) * 0.5).apply(node.op) * 2).port)


@lowering(
    "onnx-infinite-indices",
    [ops.MaxPoolWithIndices],
    defect(
        BOTH,
        "gives no valid index for the maximum of a window that holds only -inf",
        Example(
            lambda x: Term(
                x.b, x.b.add_node(ops.MaxPoolWithIndices(kernel=(2,)), x.port).out_port(1)
            ),
            [[[1.0, -np.inf, -np.inf]]],
        ),
    ),
)
def infinite_indices(b: Builder, op: Op, x: OutPort) -> Ports | None:
    """Search the windows with ArgMax, where the data may be infinite."""
    return op.decompose(b, x) if _may_be_infinite(x) else None


def _may_be_infinite(x: OutPort) -> bool:
    pending, seen = [x], {x}
    while pending:
        port = pending.pop()
        if not port.dtype.is_float or isinstance(port.node.op, _FINITE):
            continue
        if isinstance(port.node.op, Parameter | ops.Log):
            return True
        if port.constant is not None and np.isinf(port.constant.array()).any():
            return True
        pending += set(port.node.sources) - seen
        seen.update(port.node.sources)
    return False


@late_pass(
    "onnx-empty-sequences",
    [ops.ReverseSequence],
    defect(
        OLD,
        "leaves a sequence unwritten if it is to reverse none of its steps",
        Example(
            lambda x, n: x.apply(ops.ReverseSequence(batch_axis=0, time_axis=1), n),
            _IMAGE[0, 0] + 1,
            [0, 2],
        ),
    ),
)
def empty_sequences(node: Node) -> None:
    """Reverse one step in the place of none."""
    b, (x, lengths) = node.builder(), node.sources
    if (known := lengths.ints()) is None or 0 in known:
        steps = Term(b, x).size(node.op_as(ops.ReverseSequence).time_axis)
        least = steps.at_most(1) if steps.port.value is None else min(steps.port.value.item(), 1)
        node.in_port(1).connect(Term(b, lengths).to(DType.i64).at_least(least).port)
        node.graph.discard(*b.added)


@lowering(
    "onnx-enlarging-slopes",
    [ops.PRelu],
    defect(
        BOTH,
        "reserves too little memory for a PRelu whose slopes enlarge the data",
        Example(lambda x: (-x).apply(ops.PRelu(), _IMAGE).apply(ops.Sin()), [[1.0, -2.0]] * 2),
    ),
)
def enlarging_slopes(b: Builder, op: ops.PRelu, x: OutPort, slope: OutPort) -> OutPort | None:
    """Spell out a PRelu whose result may be larger than its input."""
    ranked = x.shape is not None and slope.shape is not None
    return op.decompose(b, x, slope) if ranked and op.may_enlarge(x, slope) else None
