"""Operators that ONNX had as experiments until opset 9. Early exporters wrote them."""

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, extractor
from graphport_onnx.extractors.common import Floats, Ints
from graphport_onnx.extractors.movement import slice_
from graphport_onnx.extractors.normalization import mean_variance_norm
from graphport_onnx.values import dtype_of
from graphport_ops import build
from graphport_ops.checks import require_layout
from graphport_ops.terms import Term


def _image(b: Builder, x: OutPort) -> Term:
    require_layout(x, "NCHW")
    return Term(b, x)


@extractor("Affine")
def affine(b: Builder, x: OutPort, *, alpha: float = 1.0, beta: float = 0.0) -> OutPort:
    return (Term(b, x) * alpha + beta).port


@extractor("Scale")
def scale_(b: Builder, x: OutPort, *, scale: float = 1.0) -> OutPort:
    return (Term(b, x) * scale).port


@extractor("ScaledTanh")
def scaled_tanh(b: Builder, x: OutPort, *, alpha: float, beta: float) -> OutPort:
    return ((Term(b, x) * beta).apply(ops.Tanh()) * alpha).port


@extractor("ParametricSoftplus")
def parametric_softplus(b: Builder, x: OutPort, *, alpha: float, beta: float) -> OutPort:
    return ((Term(b, x) * beta).apply(ops.Softplus()) * alpha).port


@extractor("ThresholdedRelu")
def thresholded_relu(b: Builder, x: OutPort, *, alpha: float = 1.0) -> OutPort:
    return (Term(b, x) > alpha).select(x, 0).port


@extractor("ImageScaler")
def image_scaler(b: Builder, x: OutPort, *, bias: Floats = (), scale: float = 1.0) -> OutPort:
    y = _image(b, x) * scale
    return (y + build.along_axis(b, b.constant(bias, x.dtype), 1, 4) if bias else y).port


@extractor("Crop")
def crop(b: Builder, x: OutPort, *, border: Ints, scale: Ints = ()) -> OutPort:
    """`border` is left, top, right and bottom. `scale`, a height and a width, overrides two."""
    if len(border) != 4 or len(scale) not in (0, 2):
        raise ModelError("it needs four borders, and two sizes or none")
    left, top, right, bottom = border
    stops = (
        [top + scale[0], left + scale[1]] if scale else [-n or build.END for n in (bottom, right)]
    )
    return _image(b, x).apply(ops.Slice(), [top, left], stops, [1, 1], [2, 3]).port


@extractor("DynamicSlice")
def dynamic_slice(
    b: Builder, x: OutPort, starts: OutPort, ends: OutPort, axes: OutPort | None = None
) -> OutPort:
    return slice_(b, x, starts, ends, axes)


@extractor("MeanVarianceNormalization")
def mean_variance_norm_1(
    b: Builder, x: OutPort, *, across_channels: int = 0, normalize_variance: int = 1
) -> OutPort:
    image, axes = _image(b, x), [0, 1, 2, 3] if across_channels else [0, 2, 3]
    if normalize_variance:
        return mean_variance_norm(b, x, axes=axes)
    return (image - image.apply(ops.ReduceMean(keep_dims=True), axes)).port


@extractor("ConstantFill")
def constant_fill(
    b: Builder,
    x: OutPort | None = None,
    *,
    dtype: int = 1,
    extra_shape: Ints = (),
    input_as_shape: int = 0,
    shape: Ints = (),
    value: float = 0.0,
) -> OutPort:
    if x is None:
        return build.full(b, list(shape), value, dtype_of(dtype))
    if shape:
        raise ModelError("it has both an input and a shape")
    leading = build.cast(b, x, DType.i64) if input_as_shape else build.shape(b, x)
    return build.full(b, build.vector(b, leading, *extra_shape), value, dtype_of(dtype))
