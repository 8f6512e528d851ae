"""Cases of arithmetic, activations and reductions."""

import numpy as np

from tests.tf.tf_graphs import Case, among, bools, fed, floats, ints, raw, tf, weights

X, ROW = floats("N H W 3"), floats("W 1")
POSITIVE, UNIT = floats("N H W", 0.1, 4), floats("N H W", -0.9, 0.9)
WHOLE, DIVISORS = ints("N H W", -40, 40), among("W", -7, -2, 1, 3, 5, dtype=np.int32)
SOME_ZEROS = among("N H W", 0, -2.5, 1, 3)
SPECIAL = among("N H W", np.nan, np.inf, -np.inf, 0, 1.5)
HALVES = among("N H W", -2.5, -1.5, -0.5, -0.3, 0.5, 1.5, 2.5, 2.7)

ANYWHERE = """Abs Asinh Atan Cos Cosh Erf Erfc Exp Expm1 Neg Sin Sinh Square Tanh Elu LeakyRelu Relu
    Selu Sigmoid Softplus Softsign Softmax LogSoftmax L2Loss"""
ARITHMETIC = "Add AddV2 Sub Mul Maximum Minimum SquaredDifference"
DIVISIONS = "Div FloorDiv TruncateDiv FloorMod Mod TruncateMod"
COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual"
REDUCTIONS = "Sum Mean Max Min Prod"

CASES = [
    *(raw(op, X) for op in ANYWHERE.split()),
    *(raw(op, POSITIVE) for op in ("Log", "Log1p", "Sqrt", "Rsqrt", "Reciprocal", "Inv")),
    *(raw(op, UNIT) for op in ("Acos", "Asin", "Atanh", "Tan", "Log1p")),
    *(raw(op, floats("N W", -1e-6, 1e-6)) for op in ("Log1p", "Expm1")),
    *(raw(op, HALVES) for op in ("Ceil", "Floor", "Rint", "Round")),
    *(raw(op, SPECIAL) for op in ("IsNan", "IsInf", "IsFinite")),
    *(raw(op, WHOLE) for op in ("Abs", "Neg", "Sign", "Round", "Square", "Relu", "Relu6")),
    raw("Acosh", floats("N H W", 1.1, 9)),
    raw("Sign", SOME_ZEROS),
    raw("Relu6", floats("N H W", -9, 9)),
    raw("LeakyRelu", X, alpha=1.5),
    *(raw(op, X, ROW) for op in ARITHMETIC.split()),
    *(raw(op, WHOLE, DIVISORS) for op in (*DIVISIONS.split(), "Sub", "Maximum")),
    *(raw(op, X, among("W 1", -1.25, 0.75)) for op in (*DIVISIONS.split(), "RealDiv")),
    Case("FloorDiv", lambda x: [tf.shape(x) // 3, (tf.shape(x) - 6) // 4], X),
    *(raw(op, ints("N H W", 0, 3), ints("W", 0, 3)) for op in COMPARISONS.split()),
    raw("Equal", bools("N H W"), bools("W")),
    raw("ApproximateEqual", UNIT, UNIT, tolerance=0.5),
    *(raw(op, bools("N H W"), bools("H 1")) for op in ("LogicalAnd", "LogicalOr")),
    raw("LogicalNot", bools("N H W")),
    raw("Pow", POSITIVE, floats("W")),
    raw("Pow", X, np.float32(3)),
    raw("Atan2", among("N H W", 0.0, -0.0, -2, 1, 3), among("N H W", 0.0, -0.0, -1, 2)),
    *(raw(op, SOME_ZEROS, SOME_ZEROS) for op in ("DivNoNan", "Xdivy")),
    raw("MulNoNan", SPECIAL, SOME_ZEROS),
    *(raw(op, SOME_ZEROS, POSITIVE) for op in ("Xlogy", "Xlog1py")),
    raw("Xlogy", among("N W", 0), among("N W", 0, -1)),
    raw("AddN", (X, X, X)),
    raw("AccumulateNV2", (floats("2 5"), floats("2 5")), shape=[2, 5]),
    raw("ClipByValue", X, np.float32(-1), np.float32(0.5)),
    raw("Select", bools("N H W 3"), X, X),
    raw("Select", bools("N"), floats("N H N"), floats("N H N")),
    raw("Select", bools(""), X, X),
    raw("SelectV2", bools("N 1 1 3"), X, ROW),
    raw("SelectV2", bools("N 1"), bools("N W"), bools("W")),
    *(raw("Cast", HALVES, DstT=to) for to in (tf.int32, tf.int64, tf.float16)),
    raw("Cast", SOME_ZEROS, DstT=tf.bool),
    raw("Cast", bools("N H W"), DstT=tf.float32),
    raw("Cast", ints("N H W", 0, 256, np.uint8), DstT=tf.float32),
    raw("SoftmaxCrossEntropyWithLogits", floats("N W"), floats("N W", 0, 1)),
    raw("SparseSoftmaxCrossEntropyWithLogits", floats("N W"), ints("N", 0, 7)),
    *(raw(op, X, [1, -1]) for op in (*REDUCTIONS.split(), "EuclideanNorm")),
    *(raw(op, ints("N H 3", -4, 5), 2, keep_dims=True) for op in REDUCTIONS.split()),
    Case("Sum", lambda x: tf.reduce_sum(x, 1) * 3 + 1, WHOLE),
    raw("Sum", X, np.zeros(0, np.int32)),
    raw("All", among("N H W", 0, 1, 1, 1, 1, 1, dtype=np.bool_), [1]),
    raw("Any", among("N H W", 0, 0, 0, 0, 0, 1, dtype=np.bool_), [-1], keep_dims=True),
    *(raw(op, X, 2) for op in ("ArgMax", "ArgMin")),
    *(raw(op, ints("N H W", 0, 3), -1, output_type=tf.int32) for op in ("ArgMax", "ArgMin")),
    raw("ArgMax", bools("N W"), 1),
    raw("Cumsum", X, 1),
    raw("Cumsum", WHOLE, -1, exclusive=True, reverse=True),
    raw("Cumprod", SOME_ZEROS, 1),
    raw("Cumprod", X, -2, exclusive=True, reverse=True),
    raw("TopKV2", floats("N H W"), 3),
    raw("TopKV2", ints("N W", 0, 3), fed(4), index_type=tf.int64),
    raw("InTopK", floats("N W"), ints("N", 0, 7), k=3),
    raw("InTopKV2", among("H W", 0, 1, 2), ints("H", -1, 9), 3),
    raw("Bucketize", HALVES, boundaries=[-1.5, 0.0, 2.5]),
    *(
        raw(op, np.sort(np.rint(weights(2, 6) * 3)), among("2 W", -3, -1, 0, 1, 2.5))
        for op in ("LowerBound", "UpperBound")
    ),
    *(raw(op, WHOLE, ints("W")) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    raw("Invert", WHOLE),
    raw("Bitcast", ints("N W", 0, 256, np.uint8), type=tf.int8),
    raw("Bitcast", ints("N W", -300, 300, np.int16), type=tf.uint16),
]
