"""Quantizers, in the forms that OpenVINO runs in 8 bits and rounds as ONNX does."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, OutPort, patterns
from graphport_openvino.lowerings.declaring import lowering
from graphport_openvino.native import Layer, add_native
from graphport_ops import build
from graphport_ops.quantization import IntegerProduct
from graphport_ops.terms import Term

_FAKE_QUANTIZE = Layer("FakeQuantize", 1, {"levels": 256, "auto_broadcast": "numpy"})
_BYTES = patterns.constant(name="zero", where=lambda port: port.dtype.bits == 8)


@lowering(
    "ir-fake-quantize",
    patterns.op(
        ops.Quantize, patterns.value("x"), patterns.constant(name="scale"), _BYTES, block_size=0
    ),
)
def fake_quantize(b: Builder, match: Match) -> OutPort:
    """End 8-bit quantizers in FakeQuantize, which makes the runtime compute in 8 bits.

    FakeQuantize would round after adding the zero point, and so send halves the other way.
    It is given whole steps, and only shifts and saturates them.
    """
    op, x, dtype = match.root.op_as(ops.Quantize), match["x"], match["zero"].dtype
    steps = op.steps(b, x, match["scale"])
    zero = Term(b, op.spread(b, build.cast(b, match["zero"], DType.f32), x))
    limits = [np.float32(limit) for limit in dtype.limits]
    bounds = [(-zero + limit).port for limit in limits]
    levels = add_native(b, _FAKE_QUANTIZE, steps.type, steps, *bounds, *limits)
    return build.cast(b, levels, dtype)


@lowering("ir-half-byte-activations", patterns.op(ops.Dequantize))
def half_byte_activations(b: Builder, match: Match) -> OutPort:
    """Hold 4-bit activations in bytes, as the CPU plugin cannot compute half bytes."""
    x, scale, *zero = match.root.sources
    if x.dtype.bits != 4 or not isinstance(x.node.op, ops.Quantize):
        raise Decline("it reads no 4-bit quantizer")
    wide = [x.node.op.levels(b, *x.node.sources), *zero]
    levels, *zero = (build.cast(b, port, DType.i8) for port in wide)
    return b.add(match.root.op, levels, scale, *zero)


@lowering(
    "ir-integer-product",
    patterns.op(
        ops.Convert,
        patterns.op((ops.MatMulInteger, ops.ConvolutionInteger), name="sums"),
        to=DType.f32,
    ),
)
def integer_product(b: Builder, match: Match) -> OutPort:
    """Take sums of integers that are only wanted as f32 in f32."""
    node = match["sums"].node
    op = node.op_as(IntegerProduct)
    return b.add(op.product(), *op.operands(b, *node.sources))


def _is_a_scale(port: OutPort) -> bool:
    """Whether a quantizer divides by it, perhaps after a guard against an empty range."""
    guarded = [c.node.out_port() for c in port.consumers if isinstance(c.node.op, ops.Select)]
    readers = (reader for scale in (port, *guarded) for reader in scale.consumers)
    return any(reader.index == 1 and isinstance(reader.node.op, ops.Quantize) for reader in readers)


_QUOTIENT = patterns.op(
    ops.Divide,
    patterns.value("range", where=lambda port: port.type.size == 1),
    patterns.constant(name="levels"),
    where=_is_a_scale,
)


@lowering("ir-dynamic-scale", _QUOTIENT)
def dynamic_scale(b: Builder, match: Match) -> OutPort:
    """Compute a quantizer's scale to the last bit, as every rounding depends on it."""
    # The runtime would multiply by the reciprocal of a divisor that it sees to be constant.
    span = match["range"]
    divisor = b.add(ops.Select(), b.add(ops.IsNaN(), span), span, match["levels"])
    return b.add(ops.Divide(), span, divisor)
