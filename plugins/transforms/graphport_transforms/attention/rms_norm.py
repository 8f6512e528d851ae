"""Fusing a division by the root of the mean square."""

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, OutPort, replacement
from graphport.patterns import constant, either, op, value
from graphport_transforms.helpers import FUSIONS, has, scalar
from graphport_transforms.roots import root_and_inverse

_X = value("x", where=lambda x: x.dtype is DType.f32 and x.shape is not None)
_SQUARE = either(op(ops.Power, _X, constant(2)), op(ops.Multiply, _X, _X))
_MEAN = op(ops.ReduceMean, _SQUARE, constant(name="axes"), keep_dims=True)
_ROOT, _INVERSE = root_and_inverse(op(ops.Add, _MEAN, constant(name="epsilon")))
_NORMALIZED = either(op(ops.Divide, _X, _ROOT), op(ops.Multiply, _X, _INVERSE), name="normalized")


@replacement(
    "fuse-rms-norm",
    op(ops.Multiply, _NORMALIZED, constant(name="scale")),
    group=FUSIONS,
    run_after=["fuse-normalization"],
    graph_condition=has(ops.ReduceMean),
)
def fuse_rms_norm(b: Builder, match: Match) -> OutPort:
    """Replace x / sqrt(mean(x²) + epsilon) * scale by RMSNorm."""
    x, scale, epsilon = match["x"], match["scale"], scalar(match["epsilon"], match["x"])
    if not x.rank or match["axes"].ints() not in ([-1], [x.rank - 1]):
        raise Decline("it does not normalize the last axis")
    if epsilon is None or not epsilon > 0 or match["normalized"].shape is None:
        raise Decline("epsilon is not one positive number")
    if scale.rank > x.rank or scale.dims != (*[1] * (scale.rank - 1), x.dims[-1]):
        raise Decline("the scale is no vector along that axis")
    if match["normalized"].consumer_count > 1 or match.root.out_port().rank != x.rank:
        raise Decline("something else reads it before the scale, or a constant adds axes")
    return b.add(
        ops.RMSNorm(epsilon=epsilon), x, ops.build.squeeze(b, scale, range(scale.rank - 1))
    )
