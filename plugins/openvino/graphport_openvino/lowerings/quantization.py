"""Quantizers, in the forms that OpenVINO runs in 8 bits and rounds as ONNX does."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Constant, Decline, DType, Match, OutPort, Parameter, patterns
from graphport_openvino.ir.native import add_native
from graphport_openvino.layer import Layer
from graphport_openvino.lowerings import lowering
from graphport_ops import IntegerProduct, build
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

    FakeQuantize would send halves the other way after an odd zero point, and would not round at all
    before a residual sum. So it is given whole steps, and only shifts and saturates them.
    """
    op, x, scale = match.root.op_as(ops.Quantize), match["x"], match["scale"]
    if _meets_exact_halves(x, scale):
        steps = op.steps(b, x, scale)
    else:  # The runtime merges this product into the layer before, unlike an exact division.
        factor = 1 / Term(b, op.spread(b, scale, x)).to(DType.f32)
        steps = (Term(b, x).to(DType.f32) * factor).apply(ops.Round()).port
    zero = Term(b, op.spread(b, build.cast(b, match["zero"], DType.f32), x))
    limits = [np.float32(limit) for limit in match["zero"].dtype.limits]
    bounds = [(-zero + limit).port for limit in limits]
    levels = add_native(b, _FAKE_QUANTIZE, steps.type, steps, *bounds, *limits)
    return build.cast(b, levels, match["zero"].dtype)


def _meets_exact_halves(x: OutPort, scale: OutPort) -> bool:
    """Inputs and the steps of another scale often fall on halves; results of arithmetic do not."""
    while isinstance(x.node.op, ops.Transpose | ops.Reshape | ops.Convert):
        x = x.node.sources[0]
    if isinstance(x.node.op, ops.Dequantize):
        return x.node.sources[1] is not scale
    return isinstance(x.node.op, Parameter | Constant)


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
    x, *others = node.sources
    if isinstance(x.node.op, ops.DynamicQuantize):
        # The runtime is slow to convert floats to bytes, which would only be converted back.
        quantizer = x.node.op.decompose(b, *x.node.sources)[0].node
        x = quantizer.op_as(ops.Quantize).levels(b, *quantizer.sources)
    return b.add(op.product(), *op.operands(b, x, *others))
