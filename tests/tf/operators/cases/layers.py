"""Cases of products, convolutions, poolings, normalizations and recurrent cells."""

import numpy as np

from tests.tf.tf_graphs import Case, fed, floats, ints, raw, tf, weights

X, VOLUME, MATRICES = floats("N H W 4"), floats("N D H W 3"), floats("N H W")
ONES, STRIDED = [1, 1, 1, 1], [1, 2, 3, 1]
BOTH = ("SAME", "VALID")
STATISTICS = (floats("4"), floats("4"), floats("4"), floats("4", 0.1, 2))
NOTHING = np.zeros(0, np.float32)
ZERO = np.float32(0)


def transposed(op_type, forwards, x, filters, **attributes):
    """The transposed convolution that leads back to the shape of `x`."""

    def function(x):
        y = getattr(tf.raw_ops, forwards)(input=x, filter=filters, **attributes)
        operator = getattr(tf.raw_ops, op_type)
        return operator(input_sizes=tf.shape(x), filter=filters, out_backprop=y, **attributes)

    return Case(op_type, function, x)


def block_lstm(op_type, steps, **attributes):
    """TensorFlow defines only the cell and the output beyond the last step."""

    def function(x, cell, hidden, peephole):
        results = getattr(tf.raw_ops, op_type)(
            seq_len_max=tf.shape(x, tf.int64)[0] if steps is None else steps,
            x=x,
            cs_prev=cell,
            h_prev=hidden,
            w=weights(7, 16),
            b=weights(16),
            **{"wci": peephole, "wcf": weights(4), "wco": -peephole, **attributes},
        )
        return list(results) if steps is None else [results.cs, results.h]

    return Case(op_type, function, floats("H N 3"), floats("N 4"), floats("N 4"), floats("4"))


CASES = [
    block_lstm("BlockLSTM", 3),
    block_lstm("BlockLSTM", None, use_peephole=True, cell_clip=0.5, forget_bias=0.25),
    block_lstm("BlockLSTMV2", None),
    raw("MatMul", floats("H W"), floats("W 3")),
    raw("MatMul", floats("W H"), floats("3 W"), transpose_a=True, transpose_b=True),
    raw("MatMul", ints("H W"), ints("W 3")),
    raw("BatchMatMul", MATRICES, floats("N 3 W"), adj_y=True),
    raw("BatchMatMulV2", floats("N 1 W H"), floats("D W 3"), adj_x=True),
    raw("BatchMatMulV3", MATRICES, floats("W 3"), Tout=tf.float32),
    raw("Einsum", (floats("N H 4"), weights(4, 3, 6)), equation="abc,cde->abde"),
    raw("Einsum", (floats("N H 3 4"), floats("N W 3 4")), equation="aecd,abcd->acbe"),
    raw("Einsum", (floats("N D H W"), floats("D W 3")), equation="...ij,...jk->...ik"),
    raw("Einsum", (floats("N W W H"),), equation="biij->jb"),
    raw("Cross", floats("N W 3"), floats("N W 3")),
    raw("MatrixBandPart", MATRICES, -1, 0),
    raw("MatrixBandPart", MATRICES, fed(1), fed(2)),
    raw("MatrixDiag", MATRICES),
    raw("MatrixDiagV2", floats("N 3"), 0, 3, 5, np.float32(9)),
    raw("MatrixDiagV3", MATRICES, 0, -1, -1, ZERO),
    raw("MatrixDiagPart", MATRICES),
    *(raw(f"MatrixDiagPart{v}", floats("N W H"), 0, ZERO) for v in ("V2", "V3")),
    raw("MatrixSetDiag", floats("N H 3"), floats("N 3")),
    *(raw(f"MatrixSetDiag{v}", floats("N 3 W"), floats("N 3"), 0) for v in ("V2", "V3")),
    raw("Diag", floats("N W")),
    raw("DiagPart", floats("N W N W")),
    *(
        raw("Conv2D", X, weights(*kernel, 4, 6), strides=strides, padding=padding)
        for kernel, strides in (((2, 3), ONES), ((3, 4), STRIDED), ((1, 1), STRIDED))
        for padding in BOTH
    ),
    raw("Conv2D", X, weights(3, 1, 4, 6), strides=[1, 2, 4, 1], padding="SAME"),
    raw("Conv2D", X, weights(3, 2, 4, 6), strides=ONES, padding="SAME", dilations=[1, 2, 3, 1]),
    raw("Conv2D", X, weights(3, 2, 4, 6), strides=STRIDED, padding="SAME", dilations=[1, 2, 3, 1]),
    raw("Conv2D", X, floats("3 2 2 6"), strides=ONES, padding="SAME"),
    raw(
        "Conv2D",
        X,
        weights(3, 2, 4, 6),
        strides=STRIDED,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 2, 3, 0, 0, 0],
    ),
    raw("Conv3D", VOLUME, weights(2, 3, 4, 3, 5), strides=[1, 1, 2, 3, 1], padding="SAME"),
    raw("Conv", X, weights(3, 2, 4, 6), strides=STRIDED, padding="SAME"),
    *(
        raw("DepthwiseConv2dNative", X, weights(3, 2, 4, 2), strides=[1, 2, 2, 1], padding=p)
        for p in BOTH
    ),
    *(
        transposed(
            "Conv2DBackpropInput",
            "Conv2D",
            X,
            weights(*kernel, 4, 6),
            strides=STRIDED,
            padding=padding,
        )
        for kernel in ((3, 4), (1, 2))
        for padding in BOTH
    ),
    transposed(
        "Conv2DBackpropInput", "Conv2D", X, weights(3, 2, 4, 6), strides=ONES, padding="SAME"
    ),
    transposed(
        "Conv2DBackpropInput",
        "Conv2D",
        X,
        weights(3, 2, 4, 6),
        strides=STRIDED,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 1, 1, 0, 0],
    ),
    Case(
        "Conv2DBackpropInput",
        lambda x: tf.nn.conv2d_transpose(
            x, weights(3, 4, 5, 4), tf.shape(x) * [1, 2, 2, 0] + [0, 0, 0, 5], 2
        ),
        X,
    ),
    transposed(
        "Conv3DBackpropInputV2",
        "Conv3D",
        VOLUME,
        weights(2, 3, 4, 3, 5),
        strides=[1, 1, 2, 3, 1],
        padding="SAME",
    ),
    transposed(
        "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNative",
        X,
        weights(3, 2, 4, 2),
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    *(
        raw(op, X, ksize=[1, *kernel, 1], strides=strides, padding=padding)
        for op in ("MaxPool", "AvgPool")
        for kernel, strides, padding in (
            ((3, 2), ONES, "SAME"),
            ((3, 4), STRIDED, "SAME"),
            ((3, 1), [1, 2, 4, 1], "SAME"),
            ((1, 1), STRIDED, "SAME"),
            ((3, 2), STRIDED, "VALID"),
        )
    ),
    raw(
        "MaxPool",
        X,
        ksize=[1, 3, 3, 1],
        strides=STRIDED,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 2, 2, 0, 0, 0],
    ),
    raw("MaxPoolV2", X, [1, 3, 4, 1], STRIDED, padding="SAME"),
    *(
        raw(op, VOLUME, ksize=[1, 2, 3, 4, 1], strides=[1, 1, 2, 3, 1], padding="SAME")
        for op in ("MaxPool3D", "AvgPool3D")
    ),
    *(
        raw(
            "ExtractImagePatches",
            X,
            ksizes=[1, 2, 3, 1],
            strides=STRIDED,
            rates=[1, 2, 1, 1],
            padding=p,
        )
        for p in BOTH
    ),
    *(
        raw("Dilation2D", X, weights(2, 3, 4), strides=STRIDED, rates=[1, 2, 1, 1], padding=p)
        for p in BOTH
    ),
    *(
        raw(
            "MaxPoolWithArgmax",
            X,
            ksize=[1, 3, 2, 1],
            strides=STRIDED,
            padding=p,
            include_batch_in_index=p == "SAME",
        )
        for p in BOTH
    ),
    raw("BiasAdd", X, floats("4")),
    raw("BiasAdd", floats("N 4 H W"), floats("4"), data_format="NCHW"),
    raw("BiasAddV1", X, floats("4")),
    *(
        raw(f"FusedBatchNorm{v}", X, *STATISTICS, is_training=False, outputs=1)
        for v in ("", "V2", "V3")
    ),
    raw(
        "FusedBatchNormV3",
        floats("N 4 H W"),
        *STATISTICS,
        is_training=False,
        data_format="NCHW",
        epsilon=0.1,
        outputs=1,
    ),
    raw("FusedBatchNormV3", X, *STATISTICS[:2], NOTHING, NOTHING, outputs=3),
    raw("FusedBatchNormV3", X, *STATISTICS, exponential_avg_factor=0.25, outputs=3),
    raw("LRN", floats("N H W 8"), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75),
    raw("LRN", floats("N H W 16")),
    *(
        raw(
            "LSTMBlockCell",
            floats("N 3"),
            floats("N 4"),
            floats("N 4"),
            weights(7, 16),
            floats("4"),
            floats("4"),
            floats("4"),
            weights(16),
            **attributes,
        )
        for attributes in ({}, {"use_peephole": True, "cell_clip": 0.5, "forget_bias": 0.25})
    ),
    raw(
        "GRUBlockCell",
        floats("N 3"),
        floats("N 4"),
        weights(7, 8),
        weights(7, 4),
        weights(8),
        weights(4),
    ),
]
