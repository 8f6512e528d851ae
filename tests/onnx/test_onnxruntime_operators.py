"""The com.microsoft operators compute what onnxruntime computes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import graphport
from tests.onnx.onnx_cases import case, integers, node_model, scales
from tests.onnx.onnx_models import Fixed, assert_converts, floats, write
from tests.support.runtimes import convert, quick_on_ir


def weights(*shape, seed=1):
    return Fixed(floats(*shape, seed=seed) / 4)


def i32(*values):
    return np.array(values, np.int32)


X, SKIP = floats(2, 5, 16), floats(2, 5, 16, seed=1)
GAMMA, BETA, BIAS = (weights(16, seed=seed) for seed in (2, 3, 4))
IDS, SEGMENTS = integers(np.int32, 2, 5, low=0, high=9), integers(np.int32, 2, 5, low=0, high=1)
MASK = i32([1, 1, 1, 1, 1], [1, 1, 1, 0, 0])
LONG_MASK = i32([0, 1, 1, 1, 1, 1, 1, 1], [1, 1, 0, 1, 1, 1, 0, 0])
TABLES = weights(10, 16), weights(7, 16)

LAYERS = [
    case("ms.Gelu", X),
    case("ms.BiasGelu", X, BIAS),
    case("ms.FastGelu", X),
    case("ms.FastGelu", X, BIAS),
    case("ms.QuickGelu", X),
    case("ms.QuickGelu", X, alpha=1.0),
    case("ms.FusedMatMul", X, SKIP, transB=1, alpha=0.25),
    case("ms.FusedMatMul", X, floats(5, 3), transA=1),
    case("ms.FusedMatMul", floats(5, 2, 3, 4), floats(2, 3, 4, 6), transBatchA=1),
    case("ms.FusedMatMul", floats(2, 3, 5, 4), floats(6, 2, 3, 4), transBatchB=1, transB=1),
    case("ms.TransposeMatMul", X, SKIP, transB=1),
    case("SimplifiedLayerNormalization", X, GAMMA, epsilon=0.1, outputs=2),
    case("SimplifiedLayerNormalization", X, weights(5, 16), axis=1),
    case("SimplifiedLayerNormalization", np.float16(X * 200), Fixed(GAMMA.array, np.float16)),
    case("ms.SkipLayerNormalization", X, SKIP, GAMMA),
    case("ms.SkipLayerNormalization", X, SKIP[0], GAMMA, BETA, BIAS, epsilon=0.1, outputs=4),
    case("ms.SkipSimplifiedLayerNormalization", X, SKIP, GAMMA),
    case("ms.SkipSimplifiedLayerNormalization", X, SKIP, GAMMA, BIAS, epsilon=0.1, outputs=4),
    case("ms.EmbedLayerNormalization", IDS, None, *TABLES, None, GAMMA, BETA, outputs=2),
    case(
        "ms.EmbedLayerNormalization",
        *(IDS, SEGMENTS, *TABLES, weights(2, 16), GAMMA, BETA, MASK, i32([6, 4, 2, 0, 1])),
        epsilon=0.1,
        outputs=3,
    ),
]

QKV = X, weights(16, 48), weights(48)
KEY, VALUE, PAST = floats(2, 8, 16), floats(2, 8, 12), floats(2, 2, 2, 3, 8)
NEW = X, SKIP, floats(2, 5, 16, seed=2)
ANGLES = floats(12, 8)
COS, SIN = Fixed(np.cos(ANGLES)), Fixed(np.sin(ANGLES))
HALF_TABLES = Fixed(COS.array[:, :4]), Fixed(SIN.array[:, :4])
PLACES = integers(np.int64, 2, 5, low=0, high=11)


def grouped(tokens, room, lengths, *more, packed=False, **attributes):
    """GroupQueryAttention of 4 heads on 2, with `room` tokens in the past."""
    batch = len(lengths)
    parts = [floats(batch, tokens, 16 * heads, seed=i) for i, heads in enumerate((4, 2, 2))]
    past = [None if room is None else floats(batch, 2, room, 16, seed=i) for i in (3, 4)]
    return case(
        "ms.GroupQueryAttention",
        *([np.concatenate(parts, -1), None, None] if packed else parts),
        *(*past, i32(*lengths) - 1, np.array(max(lengths), np.int32), *more),
        num_heads=4,
        kv_num_heads=2,
        outputs=3,
        **attributes,
    )


ATTENTION = [
    case("ms.Attention", *QKV, num_heads=2),
    case("ms.Attention", *QKV, MASK, num_heads=4, scale=0.1, mask_filter_value=-2.0),
    case("ms.Attention", *QKV, i32(5, 2), num_heads=2),
    case("ms.Attention", *QKV, i32(5, 4, 2, 0), num_heads=2),
    case(
        "ms.Attention",
        *QKV,
        integers(np.int32, 2, 5, 5, low=0, high=1) | np.eye(5, dtype="i4"),
        num_heads=2,
    ),
    case("ms.Attention", *QKV, MASK, None, floats(1, 2, 5, 5), num_heads=2, unidirectional=1),
    case("ms.Attention", *QKV, LONG_MASK, PAST, num_heads=2, unidirectional=1, outputs=2),
    case("ms.Attention", *QKV, num_heads=2, qkv_hidden_sizes=[12, 12, 24]),
    case(
        "ms.QAttention",
        *(integers(np.uint8, 2, 5, 16), Fixed(integers(np.int8, 16, 48, low=-63, high=63))),
        *(weights(48), Fixed(0.01, "f4"), scales(48, around=0.004), MASK, Fixed(120, "u1")),
        num_heads=2,
    ),
    case("ms.MultiHeadAttention", *NEW, num_heads=2, unidirectional=1),
    case("ms.MultiHeadAttention", X, KEY, VALUE, weights(44), LONG_MASK, num_heads=2, scale=0.2),
    case("ms.MultiHeadAttention", X, KEY, VALUE, None, i32(8, 3), floats(2, 1, 5, 8), num_heads=2),
    case("ms.MultiHeadAttention", X, KEY, VALUE, num_heads=2, unidirectional=1),
    case("ms.MultiHeadAttention", X[:, :1], KEY, VALUE, num_heads=2, unidirectional=1),
    case("ms.MultiHeadAttention", X, *PAST, weights(48), num_heads=2),
    case(
        "ms.MultiHeadAttention",
        *(*NEW, weights(48), LONG_MASK, None, *PAST),
        num_heads=2,
        unidirectional=1,
        outputs=3,
    ),
    case("ms.RotaryEmbedding", floats(2, 5, 32), PLACES, COS, SIN),
    case("ms.RotaryEmbedding", floats(2, 5, 32), np.array([3]), COS, SIN, interleaved=1),
    case("ms.RotaryEmbedding", floats(2, 3, 5, 16), PLACES, COS, SIN),
    case(
        "ms.RotaryEmbedding",
        *(floats(2, 5, 32), PLACES, *HALF_TABLES),
        num_heads=2,
        rotary_embedding_dim=8,
    ),
    grouped(5, None, [5, 5]),
    grouped(5, 0, [5], COS, SIN, do_rotary=1, packed=True),
    grouped(1, 6, [7, 4], COS, SIN, do_rotary=1, rotary_interleaved=1, scale=0.1),
    grouped(3, 4, [7], local_window_size=2, softcap=1.5),
    grouped(1, 10, [6, 3]),
    grouped(5, 0, [5, 5], COS, SIN, PLACES, floats(2, 1, 5, 5), do_rotary=1, softcap=2.0),
    grouped(1, 6, [7, 7], COS, SIN, PLACES[:, :1], do_rotary=1),
]


def n_bits(depth, bits=4, zeros=None, bias=None, **attributes):
    """MatMulNBits to 6 features, in blocks of 16. `zeros` is 'packed' or 'floats'."""
    blocks = -(-depth // 16)
    zero_points = {
        "packed": Fixed(integers(np.uint8, 6, -(-blocks * bits // 8))),
        "floats": scales(6, blocks, around=5),
    }
    return case(
        "ms.MatMulNBits",
        *(floats(2, 5, depth), Fixed(integers(np.uint8, 6, blocks, 2 * bits))),
        *(scales(6 * blocks), zero_points.get(zeros), None, bias),
        **{"K": depth, "N": 6, "bits": bits, "block_size": 16} | attributes,
    )


WEIGHTS = [
    n_bits(64),
    n_bits(48, zeros="packed", bias=weights(6)),
    n_bits(40, zeros="packed"),
    n_bits(64, zeros="floats"),
    n_bits(64, bits=8),
    n_bits(48, bits=8, zeros="packed"),
    n_bits(64, bits=2),
    n_bits(48, bits=2, zeros="packed"),
    case(
        "ms.GatherBlockQuantized",
        *(Fixed(integers(ml_dtypes.int4, 10, 32)), IDS, scales(10, 2)),
        block_size=16,
    ),
    case(
        "ms.GatherBlockQuantized",
        *(Fixed(integers(ml_dtypes.uint4, 10, 40)), IDS, scales(10, 3)),
        Fixed(integers(ml_dtypes.uint4, 10, 3)),
        block_size=16,
    ),
    case(
        "ms.GatherBlockQuantized",
        Fixed(integers(np.uint8, 10, 16)),
        IDS,
        scales(10, 2),
        block_size=16,
    ),
    case(
        "ms.GatherBlockQuantized",
        *(Fixed(integers(np.uint8, 10, 24)), IDS, scales(10, 3), Fixed(integers(np.uint8, 10, 2))),
        block_size=16,
    ),
]


def quantized(*shape, scale=0.0213, zero=121, dtype=np.uint8):
    return integers(dtype, *shape, seed=zero % 7), Fixed(scale, "f4"), Fixed(zero, dtype)


IMAGE, OTHER = quantized(2, 3, 5, 4), quantized(2, 3, 5, 4, scale=0.01171, zero=30)
SIGNED = quantized(2, 7, zero=-3, dtype=np.int8)
OUT, UNIT = (Fixed(0.03137, "f4"), Fixed(101, "u1")), (Fixed(1 / 256, "f4"), Fixed(0, "u1"))
MATRIX = Fixed(integers(np.int8, 16, 6, low=-63, high=63))
PER_COLUMN = scales(6, around=0.002), Fixed([0] * 6, "i1")
SUMS = Fixed(integers(np.int32, 6, low=-9000, high=9000))

QUANTIZED = [
    case("ms.QuantizeLinear", X, Fixed(0.001, "f4"), Fixed(-7, "i2")),
    case("ms.DequantizeLinear", *quantized(3, 4, dtype=np.uint16)),
    case("ms.QLinearAdd", *IMAGE, *OTHER, *OUT),
    case("ms.QLinearAdd", *SIGNED, *SIGNED, OUT[0], Fixed(5, "i1")),
    case("ms.QLinearMul", *IMAGE, *quantized(3, 1, 1, zero=9), *OUT),
    case("ms.QLinearSigmoid", *IMAGE, *UNIT),
    case("ms.QLinearLeakyRelu", *IMAGE, *OUT, alpha=0.2),
    case("ms.QLinearSoftmax", *IMAGE, *UNIT, opset=13, axis=1),
    case("ms.QLinearSoftmax", *IMAGE, *UNIT, opset=11, axis=2),
    case("ms.QLinearGlobalAveragePool", *IMAGE, *OUT),
    case("ms.QLinearGlobalAveragePool", *IMAGE, *OUT, channels_last=1),
    case("ms.QLinearAveragePool", *IMAGE, *OUT, kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    case("ms.QLinearAveragePool", *IMAGE, *OUT, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    case(
        "ms.QLinearAveragePool",
        *(*IMAGE, *OUT),
        kernel_shape=[3, 3],
        pads=[1] * 4,
        channels_last=1,
        count_include_pad=1,
    ),
    case("ms.QLinearConcat", *OUT, *IMAGE, *OTHER, axis=1),
    case("ms.QLinearWhere", floats(2, 3, 5, 4) > 0, *IMAGE, *OTHER, *OUT),
    case("ms.QGemm", *quantized(5, 16), MATRIX, *PER_COLUMN, SUMS, *OUT),
    case(
        "ms.QGemm",
        *(*quantized(16, 5), Fixed(MATRIX.array.T), *PER_COLUMN, Fixed([SUMS.array])),
        transA=1,
        transB=1,
        alpha=0.5,
    ),
    case(
        "ms.MatMulIntegerToFloat",
        *(integers(np.uint8, 2, 5, 16), MATRIX, OUT[0], PER_COLUMN[0], OUT[1], None, weights(6)),
    ),
    case(
        "ms.QEmbedLayerNormalization",
        *(IDS, SEGMENTS, *(Fixed(integers(np.uint8, rows, 16)) for rows in (10, 7, 2))),
        *(*(Fixed(integers(np.uint8, 16, seed=seed)) for seed in (1, 2)), MASK),
        *(Fixed(0.01 * index, "f4") for index in range(1, 6)),
        *(Fixed(zero, "u1") for zero in range(100, 150, 10)),
        epsilon=0.1,
        outputs=2,
    ),
    case("ms.DynamicQuantizeMatMul", X, MATRIX, *PER_COLUMN, weights(6)),
]


def build(op_type, inputs, settings):
    # QLinearSoftmax has an attribute of the same name as the helper's keyword.
    settings = dict(settings)
    version = settings.pop("opset", None)
    model, feeds = node_model(op_type, *inputs, **settings)
    if version:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", version))
    return model, feeds


@pytest.mark.parametrize(
    ("op_type", "inputs", "settings"), LAYERS + ATTENTION + WEIGHTS + QUANTIZED
)
@quick_on_ir
def test_an_operator_matches_onnxruntime(op_type, inputs, settings, target, tmp_path):
    assert_converts(*build(op_type, inputs, settings), tmp_path, target)


@pytest.mark.parametrize(("op_type", "inputs", "settings"), LAYERS[-4:] + ATTENTION + WEIGHTS[:3])
@quick_on_ir
def test_dynamic_sizes(op_type, inputs, settings, target, tmp_path):
    assert_converts(*node_model(op_type, *inputs, all_dynamic=True, **settings), tmp_path, target)


@pytest.mark.parametrize(
    ("op_type", "inputs", "settings", "cause"),
    [
        (*item.values, cause)
        for item, cause in [
            (case("ms.Attention", *QKV, num_heads=2, do_rotary=1), "do_rotary"),
            (case("ms.Attention", *QKV, num_heads=2, past_present_share_buffer=1), "share_buffer"),
            (case("ms.Attention", *QKV, np.ones(8, "i4"), num_heads=2), r"mask of i32\[8\]"),
            (case("ms.Attention", *QKV, np.ones((2, 1, 9, 9), "i4"), num_heads=2), "mask of"),
            (case("ms.Attention", *QKV, num_heads=3), "cannot form 3 heads"),
            (case("ms.MultiHeadAttention", floats(2, 5, 2, 3, 8), num_heads=2), "packed"),
            (case("ms.MultiHeadAttention", *NEW, num_heads=2, outputs=4), "output 3"),
            (case("ms.RotaryEmbedding", X, PLACES, COS, SIN, scale=2.0), "scale 2"),
            (case("ms.RotaryEmbedding", X, PLACES, COS, SIN, is_packed_batching=1), "packed"),
            (grouped(1, 6, [7], smooth_softmax=1), "smooth_softmax"),
            (grouped(1, 6, [7], None, None, None, None, weights(4)), "head_sink"),
            (n_bits(64, K=96), "weights are u8"),
            (n_bits(64, weight_prepacked=1), "weight_prepacked"),
        ]
    ],
)
def test_what_is_not_translated_is_refused(op_type, inputs, settings, cause, tmp_path):
    model, _ = node_model(op_type, *inputs, **settings)
    with pytest.raises(graphport.Error, match=cause) as raised:
        convert(write(tmp_path, model), tmp_path, "ir11")
    assert "subject" in str(raised.value)


def test_a_lower_accuracy_level_is_reported(tmp_path):
    op_type, inputs, settings = n_bits(64, accuracy_level=4).values
    source = write(tmp_path, node_model(op_type, *inputs, **settings)[0])
    (warning,) = graphport.convert(source, tmp_path / "model.xml").warnings
    assert "accuracy_level 4" in warning
