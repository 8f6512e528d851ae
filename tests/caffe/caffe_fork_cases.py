"""A small model for each form of each fork layer, with the values that its reference gives."""

from types import SimpleNamespace

import numpy as np

from tests.caffe import caffe_forks as forks
from tests.caffe.caffe_models import floats, recorded, single_layer, stored_layer

X = floats(2, 4, 7, 6)
CASES = {}


def text(settings):
    return " ".join(
        f"{name} {{ {text(value)} }}" if isinstance(value, dict) else f"{name}: {value}"
        for name, value in settings.items()
    )


def add(kind, block, reference, bottoms=(X,), weights=(), **settings):
    feeds = {f"in{index}": array for index, array in enumerate(bottoms)}
    number = sum(name.startswith(f"{kind}-") for name in CASES)
    CASES[f"{kind}-{number}"] = SimpleNamespace(
        prototxt=single_layer(kind, block and text({f"{block}_param": settings}), feeds),
        caffemodel=stored_layer("it", weights) if weights else None,
        feeds=feeds,
        outputs={"y": reference(*bottoms, *weights, **settings)},
    )


def vectors(count):
    return [np.abs(floats(1, 4, 1, 1, seed=seed)) + 0.1 for seed in range(count)]


def regions(count):
    """Some are tiny, inside out or beyond the edge, and half lie on whole pixels."""
    rng = np.random.default_rng(0)
    corner = rng.uniform(-40, 200, (count, 2))
    boxes = np.hstack([corner, corner + rng.uniform(-10, 1000, (count, 2))])
    boxes[::2] = boxes[::2].round()
    return np.hstack([rng.integers(0, 2, (count, 1)), boxes]).astype(np.float32)


add("Axpy", "", forks.axpy, [floats(2, 4, 1, 1), X, floats(2, 4, 7, 6, seed=1)])
add("Axpy", "", forks.axpy, [floats(2, 4), X, floats(2, 4, 7, 6, seed=1)])
add("BN", "bn", forks.bn, weights=vectors(4), eps=0.01)
add("BN", "bn", forks.bn, weights=vectors(2), bn_mode="INFERENCE")
add("BN", "bn", forks.bn, weights=vectors(2))
for order, settings in (
    ([0, 1, 4, 2, 3], {"scale_bias": True, "eps": 0}),
    ([0, 1, 4, 2, 3], {"scale_filler": {}, "use_global_stats": False}),
    ([0, 1, 2, 3, 4], {"bias_filler": {"value": 0}}),
):
    stored = [[*vectors(4), np.float32([2])][index] for index in order]
    stored[1] = stored[1] / 1000
    add("BatchNorm", "batch_norm", forks.nvidia_batch_norm, weights=stored, **settings)
add(
    "Convolution", "convolution",
    lambda x, w, **_: np.einsum("nchw,ochw->no", x[..., ::6, ::6], w)[..., None, None],
    [floats(2, 4, 7, 7)], [floats(3, 4, 2, 2)], num_output=3, kernel_size=2, hole=6, bias_term=0,
)  # fmt: skip
add("Mish", "", lambda x: x * np.tanh(np.log1p(np.exp(x))), [X * 5])
add("Clip", "clip", lambda x, min, max: x.clip(min, max), min=-0.5, max=1)
add("CropCenter", "crop_center", forks.crop_center, crop_size=[0, 1, 2, 0])
add(
    "Dropout", "dropout", lambda x, **_: x * np.float32(0.75), dropout_ratio=0.25, scale_train=False
)
add("Dropout", "dropout", lambda x, **_: x / 2, scale_train=False)
add("Eltwise", "eltwise", lambda x, coeff: x * coeff, coeff=20)
add("Interp", "interp", forks.interp, height=10, width=3)
add("Interp", "interp", forks.interp, [floats(1, 2, 1, 1)], height=4, width=4)
add("Interp", "interp", forks.interp, height=1, width=1)
add("Interp", "interp", forks.interp, zoom_factor=3)
add("Interp", "interp", forks.interp, shrink_factor=2)
add("Interp", "interp", forks.interp, shrink_factor=4, zoom_factor=3)
add("Interp", "interp", forks.interp, zoom_factor=2, pad_beg=-1, pad_end=-2)
add("Interp", "interp", forks.interp, height=5, width=4, pad_beg=-2)
add("Interp", "interp", forks.interp, [X, floats(2, 1, 9, 13)])
add("Mean", "mean", forks.mean, operation="SUBTRACT", value=[1, 2], input_scale=0.5)
add("Mean", "mean", forks.mean, operation="ADD", value=[1, 2, 3, 4], mean_scale=2, output_scale=3)
add("Normalize", "norm", forks.normalize, weights=[np.float32([3])])
add("Normalize", "norm", forks.normalize, weights=[np.float32(3)], across_spatial=False, eps=0.5)
add(
    "Normalize",
    "norm",
    forks.normalize,
    weights=[floats(4)],
    across_spatial=False,
    channel_shared=False,
)
add("Permute", "permute", lambda x, order: x.transpose(order), order=[0, 2, 3, 1])
add("Permute", "permute", lambda x, order: x.transpose(3, 1, 0, 2), order=[3, 1])
add("ReLU6", "", lambda x: x.clip(0, 6), [X * 5])
add(
    "ReLU6",
    "relu6",
    lambda x, **_: np.where(x < 0, x / 4, x.clip(0, 6)),
    [X * 5],
    negative_slope=0.25,
)
add("ShuffleChannel", "shuffle_channel", forks.shuffle_channel, [floats(2, 6, 3, 2)], group=3)
add("Swish", "swish", lambda x, beta: x / (1 + np.exp(-beta * x)), beta=2)
add("Swish", "", lambda x: x / (1 + np.exp(-x)))

for kind in ("NEAREST", "LINEAR", "CUBIC"):
    add("Resample", "resample", forks.resample, type=kind, height=14, width=12)
    add("Resample", "resample", forks.resample, type=kind, height=9, width=7)
    add("Resample", "resample", forks.resample, [floats(1, 2, 9, 6)], type=kind, height=6, width=4)
    add("Resample", "resample", forks.resample, [X, floats(2, 1, 5, 4)], type=kind, antialias=False)
add("Resample", "resample", forks.resample, height=3, width=8)
add("Resample", "resample", forks.resample, type="NEAREST", factor=3)

MASK = recorded()["Pooling-mask"].outputs["mask"]
add("Upsample", "upsample", forks.upsample, scale=3)
add("Upsample", "upsample", forks.upsample, [floats(*MASK.shape), MASK], upsample_h=7, upsample_w=6)
add("Upsample", "upsample", forks.upsample, [floats(*MASK.shape), MASK], scale=2, pad_out_h=True)

GRID = [floats(1, 2, 3, 5), floats(1, 3, 30, 44)]
add("PriorBox", "prior_box", forks.prior_box, GRID, min_size=[20])
add(
    "PriorBox", "prior_box", forks.prior_box, GRID, min_size=[8, 16], max_size=[12, 30], clip=True,
    aspect_ratio=[2, 1, 0.5, 3], variance=[0.1, 0.1, 0.2, 0.2], step=8, offset=0.25,
)  # fmt: skip
add(
    "PriorBox",
    "prior_box",
    forks.prior_box,
    GRID,
    min_size=[9],
    aspect_ratio=[2],
    flip=False,
    step_h=4,
    step_w=6,
)
add("PriorBox", "prior_box", forks.prior_box, GRID, min_size=[8.9], max_size=[15.5])
add("PriorBox", "prior_box", forks.prior_box, GRID, min_size=[8], img_size=64, offset=0)

PRIORS = forks.prior_box(*GRID, min_size=[14], aspect_ratio=[2], variance=[0.1, 0.1, 0.2, 0.2])
SSD = [floats(2, 180), np.random.default_rng(0).random((2, 135), np.float32), PRIORS]
NMS = {"num_classes": 3, "nms_param": {"nms_threshold": 0.3, "top_k": 20}}
for code in ("CORNER", "CENTER_SIZE", "CORNER_SIZE"):
    add(
        "DetectionOutput",
        "detection_output",
        forks.detection_output,
        SSD,
        code_type=code,
        keep_top_k=12,
        **NMS,
    )
for more in (
    {"keep_top_k": 100, "confidence_threshold": 0.7, "background_label_id": -1},
    {"keep_top_k": 5, "confidence_threshold": 1},
    {"keep_top_k": 30, "variance_encoded_in_target": True},
):
    add(
        "DetectionOutput",
        "detection_output",
        forks.detection_output,
        SSD,
        code_type="CENTER_SIZE",
        **NMS,
        **more,
    )

for threshold in (0.2, 1):
    add(
        "Yolov3DetectionOutput", "yolov3_detection_output", forks.yolov3_detection_output,
        [floats(1, 24, 3, 3), floats(1, 24, 6, 6)], num_classes=3, confidence_threshold=threshold,
        biases=[10, 14, 23, 27, 37, 58, 81, 82, 50, 69, 44, 19], mask=[3, 4, 5, 0, 1, 2],
        anchors_scale=[32, 16],
    )  # fmt: skip

add(
    "ROIPooling",
    "roi_pooling",
    forks.roi_pooling,
    [floats(2, 2, 70, 75), regions(150)],
    pooled_h=7,
    pooled_w=6,
    spatial_scale=0.0625,
)
add(
    "PSROIPooling",
    "psroi_pooling",
    forks.psroi_pooling,
    [floats(2, 98, 40, 45), regions(60)],
    output_dim=2,
    group_size=7,
    spatial_scale=0.0625,
)
