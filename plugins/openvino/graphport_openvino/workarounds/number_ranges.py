"""Numbers that need more range than the 32 bits in which the CPU plugin computes."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph
from graphport_openvino.workarounds import NEWEST, defect, doubles, late_pass, wide_integers

_NAME = "ir-number-ranges"
_REMEDY = f"Convert to ONNX or, if 32 bits serve for your data, give --disable {_NAME}."


@defect(
    "cuts i64, u64 and u32 to the bits of i32",
    lambda x: x.unsqueeze([0]).to(DType.f32),
    np.array([2**40], np.int64),
)
@defect(
    "does so even to the end of a slice",
    lambda x, end: x.apply(ops.Slice(), [0], end, [1], [0]),
    *([1.0, 2.0], [2**63 - 1]),
    seen_in=[NEWEST],
)
@defect(
    "turns an f64 that is beyond f32's range, or infinite, into the last finite f32",
    lambda x: x.to(DType.f32),
    np.array([np.inf], np.float64),
)
@late_pass(_NAME, nested=False)
def number_ranges(graph: Graph, context: Context) -> None:
    """Stop a run, or refuse a model, whose numbers OpenVINO would not merely round, but lose."""
    wide_integers.protect(graph, _REMEDY)
    doubles.protect(graph, context, _REMEDY)
