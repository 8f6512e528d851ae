"""Computing in another element type where onnxruntime has no kernel for a node's own."""

import graphport_ops as ops
from graphport import LOWERING, Context, DType, Graph, Node, Op, graph_pass
from graphport_ops import build

_F32 = "f16 f32"  # The runtime widens f16 itself.
_FLOATS = f"{_F32} f64"
_USUAL = f"{_FLOATS} i32 i64"
_NUMBERS = f"{_USUAL} i8 i16 u8 u16 u32 u64"
_MOVED = f"{_NUMBERS} boolean"
# The types for which the CPU provider has kernels in our opset, by the names of our operators.
_KERNELS = {
    name: [DType[dtype] for dtype in types.split()]
    for names, types in {
        "Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Tan Erf Elu Selu Gelu LeakyRelu Mish": _F32,
        "HardSigmoid HardSwish Softplus Softsign Convolution ConvolutionTranspose AvgPool": _F32,
        "InstanceNorm LRN ROIPooling PRelu": _F32,
        "Ceiling Floor Round Sqrt Exp Log Sin Cos Tanh Sigmoid Softmax LogSoftmax": _FLOATS,
        "BatchNorm Gemm GridSample ROIAlign DeformableConvolution GRU LSTM RNN": _FLOATS,
        "Determinant": _FLOATS,
        "CumSum Einsum Power Range ReduceMean ReduceProd ReduceSum": _USUAL,
        "ArgMax ArgMin TopK ReduceMax ReduceMin Select": f"{_USUAL} u8",
        "Maximum Minimum Clamp": f"{_USUAL} u32 u64",
        "MatMul": f"{_USUAL} u32 u64",
        "Negative": f"{_USUAL} i8 i16",
        "Relu": f"{_FLOATS} i8 i32",
        "MaxPool": f"{_FLOATS} i8 u8",
        "DepthToSpace SpaceToDepth": _FLOATS,
        "Interpolate": f"{_F32} i8 u8 i32",
        "NonZero": f"{_F32} boolean u8 i32 i64",
        "Unique": f"{_FLOATS} i8 i64",
        "Pad": f"{_USUAL} boolean i8 u8 u32 u64",
        "Abs Add Subtract Multiply Divide Mod FloorMod Less LessEqual Greater": _NUMBERS,
        "GreaterEqual": _NUMBERS,
        "Equal Broadcast Tile": _MOVED,
    }.items()
    for name in names.split()
}
# For each type, those that can stand in for it, the best first. Only the last may lose digits.
_STAND_INS = {
    DType.boolean: "u8 i32 f32",
    DType.bf16: "f32",
    DType.f64: "f32",
    DType.i64: "f64 f32",
    DType.u64: "i64 f64 f32",
    DType.i32: "i64 f64 f32",
    DType.u32: "i64 f64 f32",
    **dict.fromkeys((DType.i8, DType.u8, DType.i16, DType.u16), "i32 i64 f32"),
}
_MORE_DATA: dict[type[Op], tuple[int, ...]] = {ops.Select: (1, 2), ops.Pad: (0, 3)}
_FIRST_ONLY = (ops.Reduce, ops.CumSum, ops.TopK, ops.Interpolate, ops.Broadcast, ops.Tile)


def writes_onnx(graph: Graph, context: Context) -> bool:
    return context.target == "onnx"


@graph_pass(
    "onnx-kernel-types",
    phase="back",
    group=LOWERING,
    graph_condition=writes_onnx,
    run_after=["decompose"],
)
def kernel_types(graph: Graph, context: Context) -> None:
    """Cast around the nodes whose element type onnxruntime cannot compute."""
    for node in graph.nodes():
        if (supported := _KERNELS.get(node.op.type_name)) and node.is_used:
            dtype = node.sources[isinstance(node.op, ops.Select)].dtype
            if dtype not in supported and dtype in _STAND_INS:
                choices = (DType[name] for name in _STAND_INS[dtype].split())
                _compute_in(node, dtype, next(c for c in choices if c in supported), context)


def _compute_in(node: Node, dtype: DType, other: DType, context: Context) -> None:
    b, op = node.builder(), node.op
    if other.is_float and dtype.bits >= other.bits:
        context.warn(f"onnxruntime lacks {op.type_name} of {dtype}, so it is computed in {other}")
    data = (0,) if isinstance(op, _FIRST_ONLY) else _MORE_DATA.get(type(op))
    inputs = [
        build.cast(b, port, other) if port.dtype is dtype and (not data or index in data) else port
        for index, port in enumerate(node.sources)
    ]
    # As signed numbers, the upper half of u64 would come first. Flipping the top bit mends that.
    ranks = isinstance(op, ops.TopK | ops.ArgExtreme | ops.ReduceMax | ops.ReduceMin)
    flips = ranks and dtype is DType.u64
    if flips:
        inputs[0] = b.add(ops.BitwiseXor(), inputs[0], -(2**63))
    results = b.add_node(op, *inputs).out_ports
    if flips and not isinstance(op, ops.ArgExtreme):
        results = [b.add(ops.BitwiseXor(), results[0], -(2**63)), *results[1:]]
    pairs = zip(results, node.out_ports, strict=True)
    b.replace(node, [build.cast(b, new, old.dtype) for new, old in pairs])
