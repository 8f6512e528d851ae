"""Weights that the source stores in bfloat16 or in 4 bits."""

import graphport_ops as ops
from graphport import CLEANUP, Builder, DType, Match, OutPort, patterns, replacement

MIN_ELEMENTS = 1024
"""Smaller constants are worth more folded into their neighbours than compact."""


def _widens_compact_weights(port: OutPort) -> bool:
    (stored,) = port.node.sources
    compact = stored.dtype is DType.bf16 or stored.dtype.bits == 4
    large = (stored.type.size or 0) >= MIN_ELEMENTS
    return compact and large and port.dtype.bits > stored.dtype.bits and port.node.op.foldable


@replacement(
    "compact-weights",
    patterns.op(ops.Convert, patterns.constant(name="stored"), where=_widens_compact_weights),
    phase="front",
    group=CLEANUP,
    run_before=["constant-folding"],
)
def compact_weights(b: Builder, match: Match) -> OutPort:
    """Keep bfloat16 and 4-bit weights in their own type, for the runtime to widen."""
    return b.add(ops.Widen(to=match.root.out_port().dtype), match["stored"])
