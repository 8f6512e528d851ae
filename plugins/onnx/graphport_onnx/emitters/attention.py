"""The operators for transformers that came with opset 23."""

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_onnx.attention_masks import LOWEST, NEARLY_LOWEST
from graphport_onnx.emitter import Input, NodeWriter, Value


def _objection(e: NodeWriter, op: Op, *inputs: OutPort) -> str | None:
    if e.opset < 23:
        return f"{op.type_name} needs opset 23"
    if inputs[0].dtype is not DType.f32 or any(x.shape is None or 0 in x.dims for x in inputs):
        return f"onnxruntime's {op.type_name} is only exact for f32 that is not empty"
    return None


@emitter(ops.RMSNorm)
def rms_norm(e: NodeWriter, op: ops.RMSNorm, x: OutPort, scale: OutPort) -> Value | str:
    if reason := _objection(e, op, x, scale):
        return reason
    return e.node("RMSNormalization", x, scale, axis=op.axis, epsilon=float(op.epsilon))


@emitter(ops.RotaryEmbedding)
def rotary(e: NodeWriter, op: ops.RotaryEmbedding, x: OutPort, *angles: OutPort) -> Value | str:
    if reason := _objection(e, op, x, *angles):
        return reason

    def for_each_token(table: OutPort) -> Input:
        if table.dims[:2] == x.dims[::2] and not x.node.graph.resizable:
            return table
        sizes = e.node("Gather", e.node("Shape", x), [0, 2])
        return e.node("Expand", table, e.node("Concat", sizes, [1], axis=0))

    rotated = 2 * angles[0].dims[2]
    return e.node(
        "RotaryEmbedding",
        *(x, *map(for_each_token, angles)),
        interleaved=op.interleaved,
        rotary_embedding_dim=None if rotated == x.dims[3] else rotated,
    )


@emitter(ops.Attention)
def attention(
    e: NodeWriter,
    op: ops.Attention,
    queries: OutPort,
    keys: OutPort,
    values: OutPort,
    mask: OutPort | None = None,
) -> Value | str:
    if reason := _objection(e, op, queries, keys, values):
        return reason
    if len({x.dims[0] == 1 for x in (queries, keys, values)}) > 1:
        return "ONNX's Attention does not broadcast the batch"
    if op.scale is not None and not op.scale > 0:
        return "ONNX's Attention takes the root of its scale"
    undefined = mask and op.blind_rows == "nan" and ops.may_blind(mask, op.causal)
    if undefined and op.causal:
        return "ONNX's Attention gives zeros for a query that sees no key"
    y = e.node(
        "Attention",
        *(queries, keys, values, mask and _for_each_score(e, mask, queries, keys)),
        is_causal=op.causal or None,
        scale=None if op.scale is None else float(op.scale),
        softcap=float(op.soft_cap) or None,
    )
    if not (mask and undefined):
        return y
    sees = mask if mask.dtype is DType.boolean else e.node("GreaterOrEqual", mask, LOWEST)
    rows = e.node("Cast", sees, to=DType.f32)
    return e.node("Div", y, e.node("ReduceMax", rows, [-1]) if mask.rank else rows)


def _for_each_score(e: NodeWriter, mask: OutPort, queries: OutPort, keys: OutPort) -> Input:
    """onnxruntime broadcasts a mask only along the batch and the heads."""
    full: Input = mask
    if mask.dtype.is_float:
        # It takes the lowest number for -inf, and then gives zeros in the place of a mean.
        full = e.node("Where", e.node("Equal", mask, LOWEST), NEARLY_LOWEST, mask)
    sizes = (1, 1, *mask.dims)[-2:]
    if mask.rank < 2 or any(
        n == 1 != x.dims[2] for n, x in zip(sizes, (queries, keys), strict=True)
    ):
        counts = (e.node("Shape", x, start=2, end=3) for x in (queries, keys))
        full = e.node("Expand", full, e.node("Concat", *counts, axis=0))
    return e.node("Unsqueeze", full, [0]) if mask.rank == 3 else full
