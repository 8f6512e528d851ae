"""The element types in which onnxruntime computes each operator."""

from graphport import DType, Op

_F32 = "f16 f32"  # The runtime widens f16 itself.
_FLOATS = f"{_F32} f64"
_USUAL = f"{_FLOATS} i32 i64"
_NUMBERS = f"{_USUAL} i8 i16 u8 u16 u32 u64"
# The types for which every supported version has CPU kernels in opset 21, by our operators' names.
KERNELS = {
    name: [DType[dtype] for dtype in types.split()]
    for names, types in {
        "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sinh Tan Erf Elu Selu Gelu LeakyRelu": _F32,
        "HardSigmoid HardSwish Softplus Softsign Convolution ConvolutionTranspose AvgPool": _F32,
        "InstanceNorm LRN ROIPooling PRelu Mish": _F32,
        "Ceiling Floor Round Sqrt Exp Log Sin Tanh Sigmoid Softmax LogSoftmax": _FLOATS,
        "BatchNorm LayerNorm Gemm GridSample ROIAlign GRU LSTM RNN Determinant": _FLOATS,
        "IsInf IsNaN": f"{_FLOATS} bf16",
        "DepthToSpace SpaceToDepth": _FLOATS,
        "CumSum Einsum Power ReduceMean ReduceProd ReduceSum TopK": _USUAL,
        "Add Subtract Multiply Divide Less LessEqual Greater GreaterEqual": _USUAL,
        "Equal": f"{_USUAL} boolean",
        "Range": "f32 f64 i16 i32 i64",
        "ArgMax ArgMin ReduceMax ReduceMin Select": f"{_USUAL} u8",
        "Maximum Minimum Clamp MatMul": f"{_USUAL} u32 u64",
        "Negative": f"{_USUAL} i8",
        "Relu": f"{_FLOATS} i8 i32",
        "MaxPool": f"{_FLOATS} i8 u8",
        "Interpolate": f"{_F32} i8 u8 i32",
        "NonZero": f"{_F32} boolean u8 i32 i64",
        "Unique": f"{_FLOATS} i8 i64",
        "Pad": f"{_USUAL} boolean i8 u8 u32 u64",
        "Abs Mod FloorMod": _NUMBERS,
        "Broadcast Tile": f"{_NUMBERS} boolean",
    }.items()
    for name in names.split()
}
_ADDED_IN = {
    (name, DType[dtype]): opset
    for opset, names, types in (
        (12, "Maximum Minimum", "u32 u64"),
        (12, "MaxPool ReduceMax ReduceMin", "i8 u8"),
        (13, "Pad", "boolean"),
        (14, "CumSum", "f16"),
        (14, "Relu", "i8 i32"),
        (20, "IsInf", "f16 bf16"),
        (20, "IsNaN", "bf16"),
    )
    for name in names.split()
    for dtype in types.split()
}


def kernel_types_of(op: Op, opset: int) -> list[DType] | None:
    """None for an operator that runs in every type."""
    listed = KERNELS.get(op.type_name)
    return listed and [t for t in listed if _ADDED_IN.get((op.type_name, t), 0) <= opset]
