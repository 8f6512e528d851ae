"""Cases of operators on images, boxes, sound and quantized values."""

import numpy as np

from tests.tf.tf_graphs import (
    Case,
    Complex,
    Feed,
    among,
    bools,
    fed,
    floats,
    ints,
    raw,
    tf,
    weights,
)

IMAGES, COLORS = floats("N H W 3"), floats("N H W 3", 0, 1)
Z, ROW = Complex("N H W"), Complex("W")
FLAGS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
RESIZES = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"


def corners(shape):
    def draw(rng, sizes):
        centers, halves = (
            rng.uniform(0.3, 0.7, (*sizes[:-1], 2)),
            rng.uniform(0.1, 0.3, (*sizes[:-1], 2)),
        )
        return np.concatenate([centers - halves, centers + halves], -1)

    return Feed(f"{shape} 4", np.float32, draw)


def f32(*values):
    return [np.asarray(value, np.float32) for value in values]


def resized(op_type, **arguments):
    """A resize to twice the height and three times the width."""

    def function(x):
        return getattr(tf.raw_ops, op_type)(images=x, size=tf.shape(x)[1:3] * [2, 3], **arguments)

    return Case(op_type, function, IMAGES)


def dequantized(dtype, bounds, **attributes):
    def function(x):
        steps = tf.bitcast(x, dtype)
        return tf.raw_ops.Dequantize(
            input=steps, min_range=bounds[0], max_range=bounds[1], **attributes
        )

    stored = np.uint8 if dtype == tf.quint8 else np.int8
    return Case(
        "Dequantize",
        function,
        ints("N W 3", np.iinfo(stored).min, np.iinfo(stored).max + 1, stored),
    )


CANDIDATES = (corners("W"), floats("W"))
BOXES = (floats("D 4", -0.2, 1.2), ints("D", 0, 2))
RANGES = f32([-1, 0.5, -4], [2, 3, -0.5])

CASES = [
    *(raw(op, IMAGES, [9, 4], **flags) for op in RESIZES for flags in FLAGS),
    *(raw(op, floats("2 3 5 3"), [7, 8], **flags) for op in RESIZES[:2] for flags in FLAGS),
    *(resized(op, half_pixel_centers=True) for op in RESIZES),
    resized("ResizeNearestNeighbor"),
    *(
        raw(op, ints("N H W 3", 0, 256, np.uint8), fed([1, 12]), align_corners=True)
        for op in RESIZES
    ),
    *(raw("ResizeArea", IMAGES, size) for size in ([3, 4], [11, 2])),
    raw("ResizeArea", IMAGES, [3, 9], align_corners=True),
    *(
        raw("ScaleAndTranslate", IMAGES, [9, 4], *f32([1.7, 0.55], [0.3, -0.6]), kernel_type=kernel)
        for kernel in KERNELS.split()
    ),
    Case("ScaleAndTranslate", lambda x: tf.image.resize(x, [3, 11], "lanczos3"), IMAGES),
    Case("ScaleAndTranslate", lambda x: tf.image.resize(x, [3, 4], antialias=True), IMAGES),
    raw("CropAndResize", IMAGES, *BOXES, [3, 6], extrapolation_value=-7),
    raw("CropAndResize", IMAGES, *BOXES, fed([1, 4]), method="nearest"),
    raw("CropAndResize", IMAGES, fed([[0, 0, 1, 1]], np.float32), [1], [4, 6]),
    raw("NonMaxSuppression", *CANDIDATES, 5, iou_threshold=0.3),
    raw("NonMaxSuppressionV2", *CANDIDATES, fed(3), np.float32(0.4)),
    raw("NonMaxSuppressionV3", *CANDIDATES, 5, *f32(0.4, -1)),
    raw("NonMaxSuppressionV3", *CANDIDATES, 5, *f32(0.4, 9)),
    raw("NonMaxSuppressionV4", *CANDIDATES, 6, *f32(0.3, -1), pad_to_max_output_size=True),
    raw("NonMaxSuppressionV5", *CANDIDATES, 6, *f32(0.3, -1, 0)),
    raw("CombinedNonMaxSuppression", corners("N W 1"), floats("N W 3"), 2, 5, *f32(0.3, 1)),
    raw(
        "CombinedNonMaxSuppression",
        corners("N W 3"),
        floats("N W 3"),
        3,
        30,
        *f32(0.3, -1),
        clip_boxes=False,
    ),
    raw(
        "CombinedNonMaxSuppression",
        floats("N W 1 4", -1, 2),
        floats("N W 3"),
        2,
        30,
        *f32(0.3, -1),
        pad_per_class=True,
    ),
    raw("RGBToHSV", COLORS),
    raw("RGBToHSV", among("N H W 3", 0, 0.5, 1)),
    raw("HSVToRGB", COLORS),
    raw("AdjustContrastv2", IMAGES, floats("")),
    raw("Complex", floats("N H W"), floats("W")),
    *(raw(op, Z) for op in ("Real", "Imag", "ComplexAbs", "Angle", "Conj", "Exp", "Neg", "Square")),
    *(raw(op, Z, ROW) for op in ("AddV2", "Sub", "Mul", "RealDiv", "Equal")),
    raw("Mul", Z, (weights(3, 1, 1, 1) + 2j).astype(np.complex64)),
    raw("ConjugateTranspose", Z, [2, 0, 1]),
    raw("BatchMatMulV2", Z, Complex("N 3 W"), adj_y=True),
    raw("Cast", floats("N W"), DstT=tf.complex64),
    raw("Cast", Z, DstT=tf.float32),
    raw("SelectV2", bools("H 1"), Z, ROW),
    Case(
        "Pad",
        lambda z: tf.pad(tf.concat(tf.unstack(z, axis=1), 1)[:, 2:], [[0, 0], [1, 2]]),
        Complex("N 3 W"),
    ),
    *(raw(f"{i}FFT{d}", Complex("N D H W")) for i in ("", "I") for d in ("", "2D", "3D")),
    *(raw("RFFT", floats("N H 400"), [length]) for length in (400, 256, 15)),
    raw("RFFT2D", floats("N H W"), [4, 7]),
    raw("RFFT3D", floats("N D H W"), [3, 4, 6]),
    *(raw("IRFFT", Complex("N H 201"), [length]) for length in (400, 256, 15)),
    raw("IRFFT2D", Z, [4, 9]),
    raw("IRFFT3D", Complex("N D H W"), [3, 4, 6]),
    Case("RFFT", lambda x: tf.abs(tf.signal.stft(x, 40, 16, 64)), floats("N 200")),
    Case("IRFFT", lambda z: tf.signal.inverse_stft(z, 24, 8, 32), Complex("N H 17")),
    raw("AudioSpectrogram", floats("300 N"), window_size=48, stride=20),
    raw("AudioSpectrogram", floats("300 N"), window_size=64, stride=33, magnitude_squared=True),
    raw("Mfcc", floats("N H 257", 0, 9), 16000),
    raw(
        "Mfcc",
        floats("N H 65", 0, 9),
        8000,
        upper_frequency_limit=3000,
        filterbank_channel_count=12,
        dct_coefficient_count=7,
    ),
    *(
        dequantized(dtype, f32(-1.5, 4), mode=mode)
        for dtype in (tf.quint8, tf.qint8)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    ),
    dequantized(tf.qint8, RANGES, mode="SCALED", narrow_range=True, axis=2),
    raw("FakeQuantWithMinMaxArgs", IMAGES, min=-1.3, max=2.1),
    raw(
        "FakeQuantWithMinMaxArgs",
        among("N H W", -2.5, -1.5, -0.5, 0.5, 1.5, 2.5),
        min=-3,
        max=4,
        num_bits=3,
    ),
    raw("FakeQuantWithMinMaxVars", IMAGES, *f32(0.4, 2), num_bits=4, narrow_range=True),
    raw("FakeQuantWithMinMaxVars", IMAGES, *f32(0, 0)),
    raw("FakeQuantWithMinMaxVarsPerChannel", IMAGES, *RANGES, num_bits=5),
    raw("QuantizeAndDequantizeV2", IMAGES, *f32(0, 0), num_bits=4),
    raw(
        "QuantizeAndDequantizeV2",
        IMAGES,
        *f32(0, 2),
        signed_input=False,
        range_given=True,
        round_mode="HALF_UP",
    ),
    raw("QuantizeAndDequantizeV3", IMAGES, *f32(-1, 2), 5, narrow_range=True),
    raw("QuantizeAndDequantizeV3", IMAGES, *RANGES, 6, axis=3),
    raw("QuantizeAndDequantizeV4", IMAGES, *RANGES, axis=3, num_bits=3),
]
