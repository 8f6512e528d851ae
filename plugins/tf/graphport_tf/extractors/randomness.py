"""Random tensors. Each runtime has its own generator, so even seeded values differ."""

import graphport_ops as ops
from graphport import Builder, DType, Extraction, OutPort, extractor
from graphport_ops import build
from graphport_ops.terms import Term


def _seed(seed: int, seed2: int) -> float | None:
    """One seed that an f32 holds exactly. Two zeros mean none."""
    return float((seed * 7919 + seed2) % 2**24) if seed or seed2 else None


@extractor("RandomUniform", "RandomStandardNormal")
def random_floats(
    b: Builder, sizes: OutPort, *, node: Extraction, dtype: DType, seed: int = 0, seed2: int = 0
) -> OutPort:
    kind = ops.RandomUniform if node.source.op_type == "RandomUniform" else ops.RandomNormal
    return b.add(kind(dtype=dtype, seed=_seed(seed, seed2)), build.index_vector(b, sizes))


@extractor("RandomUniformInt")
def random_integers(
    b: Builder,
    sizes: OutPort,
    least: OutPort,
    limit: OutPort,
    *,
    seed: int = 0,
    seed2: int = 0,
    Tout: DType | None = None,
) -> OutPort:
    unit = Term(b, b.add(ops.RandomUniform(seed=_seed(seed, seed2)), build.index_vector(b, sizes)))
    span = Term(b, limit) - least
    return ((unit * span.to(DType.f32)).to(least.dtype).at_most(span - 1) + least).port
