"""Fusing normalizations that are written out in means, differences and roots."""

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, OutPort, replacement
from graphport.patterns import Pattern, constant, either, op, value
from graphport_transforms.helpers import FUSIONS, has, scalar
from graphport_transforms.roots import root_and_inverse

_X = value("x", where=lambda x: x.dtype is DType.f32 and x.shape is not None)
_MEAN = op(ops.ReduceMean, _X, constant(name="axes"), keep_dims=True)
_CENTERED = op(ops.Subtract, _X, _MEAN)
_DIFFERENCE = either(_CENTERED, op(ops.Subtract, _MEAN, _X))
_SQUARE = either(
    op(ops.Power, _DIFFERENCE, constant(2)), op(ops.Multiply, _DIFFERENCE, _DIFFERENCE)
)
_VARIANCE = op(ops.ReduceMean, _SQUARE, constant(name="variance axes"), keep_dims=True)
_DEVIATION, _INVERSE = root_and_inverse(op(ops.Add, _VARIANCE, constant(name="epsilon")))
_SCALE, _BIAS = constant(name="scale"), constant(name="bias")
_FACTOR = either(op(ops.Multiply, _INVERSE, _SCALE), _INVERSE)


def _distributed(offset: Pattern) -> Pattern:
    """x * factor + (bias - mean * factor), as TensorFlow's batch_normalization has it."""
    shift = either(op(ops.Subtract, _BIAS, offset), op(ops.Negative, offset))
    negated = op(ops.Multiply, op(ops.Negative, _MEAN), _FACTOR)
    return op(
        ops.Add, op(ops.Multiply, _X, _FACTOR), either(shift, negated, op(ops.Add, negated, _BIAS))
    )


@replacement(
    "fuse-normalization",
    either(
        op(ops.Divide, _CENTERED, _DEVIATION),
        op(ops.Divide, op(ops.Multiply, _CENTERED, _SCALE), _DEVIATION),
        op(ops.Multiply, _CENTERED, _FACTOR),
        _distributed(op(ops.Multiply, _MEAN, _FACTOR)),
    ),
    group=FUSIONS,
    graph_condition=has(ops.ReduceMean),
)
def fuse_normalization(b: Builder, match: Match) -> OutPort:
    """Replace (x - mean) / sqrt(variance + epsilon) by MVN."""
    x = match["x"]
    axes, others = (
        sorted(axis % x.rank for axis in match[name].ints() or ())
        for name in ("axes", "variance axes")
    )
    epsilon = scalar(match["epsilon"], x)
    if not axes or axes != others:
        raise Decline("the mean and the variance are over different axes")
    if epsilon is None or not epsilon > 0 or match.root.out_port().rank != x.rank:
        raise Decline("epsilon is not one positive number, or a constant adds axes")
    y = b.add(ops.MVN(axes=axes, epsilon=epsilon), x)
    y = b.add(ops.Multiply(), y, match["scale"]) if "scale" in match else y
    return b.add(ops.Add(), y, match["bias"]) if "bias" in match else y


def _has_one_consumer(port: OutPort) -> bool:
    return port.consumer_count == 1


@replacement(
    "fuse-layer-norm",
    either(
        op(ops.Multiply, op(ops.MVN, _X, name="norm", where=_has_one_consumer), _SCALE),
        op(ops.Add, op(ops.LayerNorm, _X, _SCALE, name="norm", where=_has_one_consumer), _BIAS),
    ),
    group=FUSIONS,
    run_after=["fuse-normalization"],
    graph_condition=has(ops.MVN),
)
def fuse_layer_norm(b: Builder, match: Match) -> OutPort:
    """Replace MVN over the last axes, a scale and a bias by LayerNorm."""
    x, norm = match["x"], match["norm"].node.op
    if isinstance(norm, ops.MVN):
        first = x.rank - len(norm.axes)
        if sorted(axis % x.rank for axis in norm.axes) != list(range(first, x.rank)):
            raise Decline("it does not normalize the last axes")
        norm = ops.LayerNorm(axis=first - x.rank, epsilon=norm.epsilon)
    sizes = x.dims[norm.attributes["axis"] :]
    parameters: list[OutPort] = []
    for port in (match[name] for name in ("scale", "bias") if name in match):
        extra = port.rank - len(sizes)
        if port.rank > x.rank or port.dims != (1,) * extra + sizes:
            raise Decline("a parameter does not have the shape of the normalized axes")
        parameters.append(ops.build.squeeze(b, port, range(extra)))
    return b.add(norm, x, *parameters)
