"""What ONNX's own domain has gained from opset 12 to 23. A test holds it against `onnx.defs`."""

from graphport import DType

_REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSumSquare"""
_SHORT = "i8 i16 u8 u16"

OPERATORS = {
    name: opset
    for opset, names in {
        12: """Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss
            SoftmaxCrossEntropyLoss""",
        14: "HardSwish Trilu",
        15: "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement",
        16: "GridSample",
        17: """BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT
            SequenceMap""",
        18: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im Mish",
        19: "DeformConv",
        20: "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit",
        21: "GroupNormalization",  # That of opset 18 was withdrawn.
        23: "Attention RMSNormalization RotaryEmbedding",
    }.items()
    for name in names.split()
}

# With each attribute, the value that says what the operator did before it, if there is one.
ATTRIBUTES: dict[tuple[str, str], tuple[int, object]] = {
    (name, attribute): (opset, before)
    for opset, names, attributes, before in (
        (12, "ArgMax ArgMin", "select_last_index", 0),
        (12, "Constant", "value_float value_floats value_int value_ints", None),
        (12, "Constant", "value_string value_strings", None),
        (12, "Dropout", "seed", None),
        (12, "GatherND", "batch_dims", 0),
        (13, "DequantizeLinear QuantizeLinear", "axis", None),
        (13, "ReduceSum", "noop_with_empty_axes", 0),
        (14, "BatchNormalization", "training_mode", 0),
        (14, "GRU LSTM RNN", "layout", 0),
        (14, "Reshape", "allowzero", 0),
        (15, "Shape", "start", 0),
        (15, "Shape", "end", None),
        (16, "RoiAlign", "coordinate_transformation_mode", "output_half_pixel"),
        (16, "ScatterElements ScatterND", "reduction", "none"),
        (18, "LpPool", "ceil_mode", 0),
        (18, "LpPool", "dilations", None),
        (18, _REDUCTIONS, "noop_with_empty_axes", 0),
        (18, "Resize", "antialias", 0),
        (18, "Resize", "axes", None),
        (18, "Resize", "keep_aspect_ratio_policy", "stretch"),
        (18, "Split", "num_outputs", None),
        (19, "AveragePool", "dilations", None),
        (19, "Cast CastLike QuantizeLinear", "saturate", 1),
        (21, "DequantizeLinear QuantizeLinear", "block_size", 0),
        (21, "QuantizeLinear", "output_dtype", 0),
        (23, "DequantizeLinear", "output_dtype", 0),
        (23, "QuantizeLinear", "precision", 0),
    )
    for name in names.split()
    for attribute in attributes.split()
}

MODES = {
    **{(f"Scatter{kind}", how): 18 for kind in ("Elements", "ND") for how in ("min", "max")},
    ("Pad", "wrap"): 19,
    ("Resize", "half_pixel_symmetric"): 19,
}
"""Further values of an operator's string attributes."""

# With each input's position, its name, and whether an attribute of that name did its job before.
INPUTS = {
    (name, index): (opset, what, was_attribute)
    for opset, names, index, what, was_attribute in (
        (12, "Dropout", 1, "ratio", False),
        (12, "Dropout", 2, "training_mode", False),
        (13, "ReduceSum Squeeze Unsqueeze", 1, "axes", True),
        (13, "Split", 1, "split", True),
        (18, _REDUCTIONS, 1, "axes", True),
        (18, "Pad", 3, "axes", False),
        (20, "DFT", 2, "axis", True),
    )
    for name in names.split()
}

TYPES = {DType.bf16: 13, DType.i4: 21, DType.u4: 21}
"""Element types that no operator had before."""

OPERATOR_TYPES = {
    (name, DType[dtype]): opset
    for opset, dtypes, names in (
        (12, f"{_SHORT} i32 i64 u32 u64", "Clip Max Min Pow"),
        (12, "i8 u8", "MaxPool ReduceMax ReduceMin"),
        (13, "boolean", "Pad"),
        (14, "bf16", "BatchNormalization CumSum"),
        (14, "f16", "CumSum"),
        (14, "i8 i16 i32 i64", "Relu"),
        (14, _SHORT, "Add Div Mul Sub"),
        (16, "bf16", "GreaterOrEqual If LeakyRelu LessOrEqual Loop PRelu Scan Where"),
        (19, "bf16 f16", "DequantizeLinear QuantizeLinear"),
        (20, "bf16", "ConstantOfShape IsInf"),
        (20, "f16", "IsInf"),
        (20, "boolean", "ReduceMax ReduceMin"),
        (21, "bf16 f16", "QLinearMatMul"),
        (21, "i16 u16", "DequantizeLinear QuantizeLinear"),
        (
            22,
            "bf16",
            """Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv
            Det Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid
            HardSwish InstanceNormalization LSTM LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool
            Mish Multinomial NegativeLogLikelihoodLoss RNN RandomNormal RandomNormalLike
            RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Softsign Tan
            ThresholdedRelu""",
        ),
    )
    for dtype in dtypes.split()
    for name in names.split()
}
"""Element types that an operator gained."""
