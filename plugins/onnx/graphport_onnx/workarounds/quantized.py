"""What onnxruntime's kernels and rewrites for quantized models get wrong."""

from collections.abc import Iterator

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, InPort, Node, Op, OutPort, Ports, Result
from graphport_onnx.workarounds import BOTH, NEW, defect, late_pass, lowering
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example

# The runtime moves quantizers across the first, and merges the second into their neighbours.
_MOVES = (ops.MaxPool, ops.Reshape, ops.Transpose, ops.Squeeze, ops.Unsqueeze, ops.Slice)
_ABSORBED = (ops.Relu, ops.Clamp, ops.BatchNorm, ops.Add, ops.Multiply)
_LAYERS = (ops.Convolution, ops.ConvolutionTranspose, ops.Gemm, ops.MatMul)
_SAFE_WEIGHT = 64
"""Two products of a byte and such a weight fit the 16 bits in which AVX2 adds them."""

_U8, _I8 = np.uint8(0), np.int8(0)
_BRIGHT = np.full((2, 4), 255, np.uint8)
_HEAVY = np.full((4, 2), 127, np.int8)
_IMAGE = np.linspace(-1, 1, 24, dtype=np.float32).reshape(1, 2, 3, 4)


def _rounded(x: Term, scale: object, zero: object = np.uint8(128)) -> Term:
    controls = np.asarray(scale, np.float32), np.asarray(zero)
    return x.apply(ops.Quantize(), *controls).apply(ops.Dequantize(), *controls)


def _weights(x: Term, values: object) -> Term:
    return Term(x.b, x.b.add(ops.Dequantize(), np.asarray(values), np.float32(1 / 64), _I8))


def _added_up(x: Term) -> Term:
    rows = loop(x.b, 2, [], [x.port], lambda b, iteration, y: [b.add(ops.Abs(), y)])
    return Term(x.b, rows[0]).sum(0)


def _dequantizer(port: OutPort) -> Node | None:
    """The Dequantize that the runtime would see in front of this port."""
    while isinstance(port.node.op, _MOVES):
        port = port.node.sources[0]
    return port.node if isinstance(port.node.op, ops.Dequantize) else None


def _consumers(port: OutPort, through: tuple[type[Op], ...]) -> Iterator[InPort]:
    """What reads the port, after any steps of the given kinds."""
    pending = [port]
    while pending:
        for consumer in pending.pop().consumers:
            if isinstance(consumer.node.op, through) and consumer.index == 0:
                pending.append(consumer.node.out_port())
            else:
                yield consumer


def _may_saturate(weights: OutPort) -> bool:
    stored = weights.constant
    if stored is None or not stored.size:
        return stored is None
    values = stored.array()
    return bool(values.min() < -_SAFE_WEIGHT or values.max() > _SAFE_WEIGHT)


def _shifted(b: Builder, x: OutPort) -> OutPort:
    """i8 plus 128, as u8; or the reverse."""
    if x.dtype is DType.u8:
        return Term(b, x).apply(ops.BitwiseXor(), 128).to(DType.i8).port
    flip = x.node.sources[0].node if isinstance(x.node.op, ops.Convert) else x.node
    if isinstance(flip.op, ops.BitwiseXor) and flip.out_port().dtype is DType.u8:
        if flip.sources[1].shape == () and flip.sources[1].ints() == [128]:
            return flip.sources[0]
    return Term(b, x).to(DType.u8).apply(ops.BitwiseXor(), 128).port


@lowering(
    "onnx-unsigned-bytes",
    [ops.Affine, ops.IntegerProduct],
    defect(
        BOTH,
        "saturates the sums of u8 times i8, on processors without VNNI",
        Example(lambda x: x.apply(ops.MatMulInteger(), _HEAVY, _U8, _I8), _BRIGHT),
    ),
    defect(
        BOTH,
        "does the same where it fuses a quantized layer",
        Example(
            lambda x: _rounded(x, 1, _U8).apply(ops.MatMul(), _weights(x, _HEAVY)),
            _BRIGHT.astype(np.float32),
        ),
    ),
    defect(
        NEW,
        "cannot load a Transpose of what was quantized to i8",
        Example(lambda x: _rounded(x, 0.01, _I8).transpose(0, 2, 3, 1), _IMAGE),
    ),
)
def unsigned_bytes(b: Builder, op: Op, x: OutPort, *rest: OutPort) -> OutPort | None:
    """Hold quantized activations, and the weights that they are multiplied by, as u8."""
    if isinstance(op, ops.IntegerProduct):
        y, x_zero, y_zero = rest
        if x.dtype is DType.i8:
            return b.add(op, _shifted(b, x), y, _shifted(b, x_zero), y_zero)
        # Old versions convolve nothing but u8.
        if y.dtype is DType.i8 and (isinstance(op, ops.Grouped) or _may_saturate(y)):
            return b.add(op, x, _shifted(b, y), x_zero, _shifted(b, y_zero))
        return None
    scale, *zero = rest
    if isinstance(op, ops.Quantize):
        signed = zero[0].dtype is DType.i8
        return _shifted(b, b.add(op, x, scale, _shifted(b, zero[0]))) if signed else None
    if x.dtype is not DType.i8:
        return None
    if x.constant is not None and not (_meets_bytes(x) and _may_saturate(x)):
        return None
    zero = zero or [build.full(b, build.shape(b, scale), 0, DType.i8)]
    return b.add(op, _shifted(b, x), scale, _shifted(b, zero[0]))


def _meets_bytes(weights: OutPort) -> bool:
    """Whether a layer multiplies these by quantized activations."""
    layers = (consumer.node for consumer in _consumers(weights, (ops.Dequantize, *_MOVES)))
    return any(isinstance(n.op, _LAYERS) and _dequantizer(n.sources[0]) for n in layers)


@late_pass(
    "onnx-quantizer-barriers",
    [ops.Affine, ops.If, ops.Loop, *_LAYERS],
    defect(
        BOTH,
        "merges two quantizers in a row into one, which rounds otherwise",
        Example(lambda x: _rounded(_rounded(x, 0.3), 0.01), _IMAGE),
    ),
    defect(
        BOTH,
        "fuses quantizers that differ by channel into layers that cannot take them",
        Example(
            lambda x: _rounded(
                _rounded(x, 0.01).apply(ops.AvgPool(kernel=(1, 2))),
                [0.013, 0.021],
                _BRIGHT[:, 0] // 2,
            ),
            _IMAGE,
        ),
    ),
    defect(
        BOTH,
        "fuses a product whose weights are scaled along the summed axis, and then fails",
        Example(
            lambda x: _rounded(x, 0.01).apply(
                ops.MatMul(), x.b.add(ops.Dequantize(axis=0), _HEAVY // 2, _IMAGE[0, 1, 0])
            ),
            _IMAGE,
        ),
    ),
    defect(
        BOTH,
        "crashes as it moves a quantizer towards a loop's or a branch's body",
        Example(lambda x: _added_up(_rounded(x, 0.01).reshape(-1)), _IMAGE),
    ),
    defect(
        BOTH,
        "quantizes an output whose transpose is quantized",
        Example(lambda x: [y := abs(x), _rounded(y.transpose(0, 2, 3, 1), 0.3)], _IMAGE),
    ),
    defect(
        NEW,
        "quantizes the float weights of a layer between quantizers",
        Example(
            lambda x: _rounded(
                _rounded(x, 0.01).apply(ops.Convolution(), np.array([[[[1]], [[0.003]]]], "f")),
                0.0077,
            ),
            _IMAGE,
        ),
    ),
)
def quantizer_barriers(node: Node) -> None:
    """Keep quantizers apart from the neighbours that onnxruntime would wrongly fuse them with."""
    if node.op.bodies:
        for port in node.in_ports:
            if _dequantizer(port.source) not in (None, port.source.node):
                port.insert(ops.Barrier())
        return
    op, (x, second, *_) = node.op, node.sources
    if not isinstance(op, ops.Affine):
        floats = not _dequantizer(second) and not isinstance(op, ops.MatMul)
        consumers = _consumers(node.out_port(), _MOVES + _ABSORBED)
        if (
            floats
            and _dequantizer(x)
            and any(isinstance(r.node.op, ops.Quantize) for r in consumers)
        ):
            node.in_port().insert(ops.Barrier())
    elif isinstance(op, ops.Quantize):
        before = _dequantizer(x)
        if (
            second.type.size != 1
            or (before and not _same_steps(before, node))
            or _moves_an_output(x)
        ):
            node.in_port().insert(ops.Barrier())
    elif second.type.size != 1:
        layers = node.out_port().consumers
        if x.constant is None or not all(_takes_scales(consumer, op, x) for consumer in layers):
            node.out_port().insert(ops.Barrier())


def _takes_scales(consumer: InPort, op: ops.Affine, weights: OutPort) -> bool:
    """Whether a consumer of weights with several scales is fused rightly, or not at all."""
    layer, others = consumer.node.op, [p for p in consumer.node.in_ports if p is not consumer]
    if isinstance(layer, _MOVES):
        return False
    if consumer.index > 1 or not any(_dequantizer(port.source) for port in others):
        return True
    if consumer.index == 0 or op.block_size or not isinstance(layer, _LAYERS):
        return False
    if isinstance(layer, ops.Grouped):
        return op.axis % weights.rank == isinstance(layer, ops.ConvolutionTranspose)
    return weights.rank == 2 and op.axis % 2 != layer.transpose_b


def _moves_an_output(port: OutPort) -> bool:
    while isinstance(port.node.op, _MOVES):
        port = port.node.sources[0]
        if any(isinstance(consumer.node.op, Result) for consumer in port.consumers):
            return True
    return False


def _same_steps(first: Node, second: Node) -> bool:
    # Equal small constants are one node.
    return first.sources[1:] == second.sources[1:]


@lowering(
    "onnx-byte-weights",
    [ops.Dequantize],
    defect(
        NEW,
        "rounds float activations to 8 bits before a product with 8-bit weights",
        Example(lambda x: x.apply(ops.MatMul(), _weights(x, _HEAVY)), _IMAGE),
    ),
)
def byte_weights(b: Builder, op: Op, x: OutPort, *rest: OutPort) -> Ports | None:
    """Scale 8-bit weights that meet floats with plain arithmetic, which is folded on loading."""
    if x.constant is None or x.dtype.bits != 8:
        return None
    products = [r.node for r in _consumers(x, (ops.Dequantize, *_MOVES)) if r.index == 1]
    floats = [
        n
        for n in products
        if isinstance(n.op, ops.MatMul | ops.Gemm) and not _dequantizer(n.sources[0])
    ]
    return op.decompose(b, x, *rest) if floats else None


@lowering(
    "onnx-scalar-scales",
    [ops.Affine],
    defect(
        BOTH,
        "cannot load a fused layer whose one scale is a vector",
        Example(
            lambda x: _rounded(_rounded(x, 0.01).apply(ops.AvgPool(kernel=(1, 1))), [0.013], [_U8]),
            _IMAGE,
        ),
    ),
)
def scalar_scales(b: Builder, op: ops.Affine, x: OutPort, *controls: OutPort) -> OutPort | None:
    """Write a single scale and its zero point as scalars."""
    if op.block_size or controls[0].type.size != 1 or all(port.shape == () for port in controls):
        return None
    return b.add(op, x, *(build.as_scalar(b, port) for port in controls))
