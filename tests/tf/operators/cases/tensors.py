"""Cases of operators that shape, cut, join and index tensors."""

import numpy as np

from tests.tf.tf_graphs import Case, bools, fed, floats, ints, raw, tf

X, CUBE = floats("N H W 3"), floats("N H W")
PADS = [[0, 0], [1, 2], [3, 0], [0, 1]]
PLACES, UPDATES = fed([[0, 1], [1, 4], [0, 1]]), floats("3 W")
SORTED_IDS = fed([0, 0, 2, 2, 2, 3])


def sliced(index, x=X):
    return Case("StridedSlice", lambda x: x[index], x)


CASES = [
    raw("Shape", X),
    raw("ShapeN", (X, CUBE), out_type=tf.int64),
    raw("Size", X),
    raw("Size", floats("")),
    raw("Rank", X),
    raw("Reshape", X, [-1, 3]),
    Case("Reshape", lambda x: tf.reshape(x, [tf.shape(x)[2], -1, tf.shape(x)[0]]), X),
    raw("Squeeze", floats("N 1 W 1"), axis=[-1]),
    raw("Squeeze", floats("2 1 5 1")),
    raw("ExpandDims", CUBE, -2),
    raw("Transpose", X, [2, 0, 3, 1]),
    raw("InvertPermutation", fed([3, 0, 4, 1, 2])),
    Case("Fill", lambda x, value: tf.fill(tf.shape(x), value), X, floats("")),
    raw("Empty", fed([2, 5]), dtype=tf.float32, init=True),
    raw("ZerosLike", bools("N W")),
    raw("OnesLike", X),
    Case("BroadcastTo", lambda x, y: tf.broadcast_to(y, tf.shape(x)), X, floats("W 1")),
    raw("BroadcastArgs", fed([2, 1, 5]), fed([4, 1])),
    raw("Tile", CUBE, [2, 1, 3]),
    raw("Range", fed(9), fed(-2), fed(-3)),
    raw("Range", fed(0.5, np.float32), np.float32(3), np.float32(0.75)),
    *(raw("LinSpace", floats(""), floats(""), fed(count)) for count in (1, 6)),
    sliced(np.s_[:, 1:-1, ::2]),
    sliced(np.s_[..., ::-1]),
    sliced(np.s_[-1, None, ..., 2, :, None]),
    sliced(np.s_[None, 1:, 3, 5:1:-2, -2]),
    sliced(np.s_[:, :2:-1, -3::-1]),
    sliced(np.s_[:, -99:99, 4:2]),
    Case("StridedSlice", lambda x, i, s: x[:, i, i:, ::s], X, fed(-2), fed(-1)),
    Case("StridedSlice", lambda x: x[:, : tf.shape(x)[1] // 2], X),
    raw("Slice", X, [0, 1, 2, 0], [-1, 3, -1, 2]),
    raw("Slice", X, fed([0, 1, 2, 0]), fed([-1, 3, -1, 2])),
    raw("Split", -1, floats("N H 6"), num_split=3),
    Case("Split", lambda x: tf.split(tf.concat([x, -x], 1), 2, 1), X),
    raw("SplitV", X, np.array([1, -1, 2]), 2, num_split=3),
    raw("Unpack", floats("N 3 W"), num=3, axis=-2),
    raw("ReverseV2", X, [1, -1]),
    raw("Reverse", X, [False, True, True, False]),
    raw("Concat", 1, (X, floats("N 2 W 3"))),
    raw("ConcatV2", (X, floats("N H W 2"), X), -1),
    raw("Pack", (CUBE, CUBE, CUBE), axis=-2),
    raw("Pad", X, PADS),
    raw("PadV2", X, fed(PADS), floats("")),
    *(raw("MirrorPad", X, PADS, mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    raw("Roll", X, fed([2, -9, 0]), [1, 2, 0]),
    raw("ReverseSequence", CUBE, ints("N", 2, 6), seq_dim=1),
    raw("ReverseSequence", CUBE, ints("W", 0, 6), seq_dim=1, batch_dim=2),
    raw("DepthToSpace", floats("N H W 18"), block_size=3),
    raw("SpaceToDepth", floats("N 4 6 3"), block_size=2),
    raw("SpaceToBatchND", floats("N 5 7 H"), [2, 3], [[1, 0], [0, 2]]),
    raw("SpaceToBatchND", floats("N 5"), [3], fed([[1, 3]])),
    raw("BatchToSpaceND", floats("12 H W 3"), [2, 3], [[1, 0], [2, 3]]),
    raw("SpaceToBatch", floats("N 5 7 3"), [[1, 0], [2, 1]], block_size=2),
    raw("BatchToSpace", floats("8 H W 3"), fed([[1, 0], [0, 2]]), block_size=2),
    raw("Gather", floats("H W"), ints("N 3", 0, 5)),
    raw("GatherV2", X, ints("2 D", 0, 7), -2),
    raw("GatherV2", X, ints("N D 6", 0, 5), 1, batch_dims=1),
    raw("GatherV2", X, ints("N D 6", 0, 7), 2, batch_dims=1),
    raw("GatherV2", CUBE, ints("N H D", 0, 7), 2, batch_dims=-1),
    raw("GatherNd", X, ints("D 6 2", 0, 2)),
    Case("ScatterNd", lambda x, i, u: tf.scatter_nd(i, u, tf.shape(x)) + x, CUBE, PLACES, UPDATES),
    raw("TensorScatterUpdate", CUBE, fed([[0, 1], [1, 4], [1, 0]]), UPDATES),
    *(raw(f"TensorScatter{how}", CUBE, PLACES, UPDATES) for how in ("Add", "Sub", "Min", "Max")),
    raw("SparseToDense", fed([[0, 1], [1, 4]]), [2, 5], floats("2"), floats("")),
    raw("SparseToDense", fed([1, 4]), fed([6]), floats(""), np.float32(0)),
    raw("OneHot", ints("N W", -1, 6), 5, floats(""), floats("")),
    raw("OneHot", ints("N W", 0, 4, np.uint8), fed(4), 1, 0, axis=1),
    raw("Where", bools("N H W")),
    raw("Where", ints("N W", -1, 2)),
    *(
        raw(f"Segment{how}", floats("6 W 3"), SORTED_IDS)
        for how in ("Sum", "Mean", "Max", "Min", "Prod")
    ),
    *(
        raw(f"UnsortedSegment{how}", CUBE, ints("N H", -1, 4), 5)
        for how in ("Sum", "Max", "Min", "Prod")
    ),
    *(
        raw(f"SparseSegment{how}", floats("H W"), ints("6", 0, 5), SORTED_IDS)
        for how in ("Sum", "Mean", "SqrtN")
    ),
    raw("Bincount", ints("W", 0, 6), 5, np.zeros(0, np.int32)),
    raw("Bincount", ints("W", 0, 6), 5, floats("W")),
    raw("DynamicPartition", floats("6 H"), fed([0, 2, 1, 0, 2, 2]), num_partitions=3),
    raw("DynamicStitch", (fed([3, 0]), fed([[1, 4], [2, 5]])), (floats("2 W"), floats("2 2 W"))),
]
