"""A Pad that crops, for runtimes that fail if it crops more than the data."""

from graphport import Builder, DType, OutPort, dims
from graphport_ops.operators.elementwise import Maximum
from graphport_ops.operators.movement import Pad, Slice
from graphport_ops.terms import Term

__all__ = ["pad_and_slice"]


def pad_and_slice(
    b: Builder, op: Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort
) -> OutPort | None:
    """The same as a Pad that only adds and then a Slice, or None if it never crops that much."""
    if op.mode != "constant" or x.shape is None:
        return None
    if not _may_crop_too_much(x, begin) and not _may_crop_too_much(x, end):
        return None
    before, after = (Term(b, port).to(DType.i64) for port in (begin, end))
    padded = Term(b, x).apply(op, before.at_least(0), after.at_least(0), *value)
    bounds = ((-before).at_least(0), padded.shape() + after.at_most(0))
    return padded.apply(Slice(), *bounds, [1] * x.rank, list(range(x.rank))).port


def _may_crop_too_much(x: OutPort, pads: OutPort) -> bool:
    if isinstance(pads.node.op, Maximum) and pads.node.sources[1].ints() == [0]:
        return False
    if pads.elements is None:
        return True
    return any(
        dims.bounds(pad)[0] < 0 and dims.bounds(size + pad)[0] <= 0
        for size, pad in zip(x.dims, pads.elements.flat, strict=True)
    )
