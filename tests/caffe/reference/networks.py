"""Small networks that cover the standard layers. Caffe's own Python, 3.6, imports this too."""

import random

IMAGE = (2, 4, 7, 6)


def layer(kind, fields="", bottoms="x", tops="y", name=None):
    ends = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in tops.split()]
    name = "make_" + tops.split()[0] if name is None else name
    named = f'name: "{name}" ' if name else ""
    return f'layer {{ {named}type: "{kind}" {" ".join(ends)} {fields} }}\n'


def net(*layers, **shapes):
    """Inputs are called x and have the shape IMAGE, unless `shapes` lists them."""
    inputs = [
        f'input: "{name}" input_shape {{ {" ".join(f"dim: {size}" for size in shape)} }}\n'
        for name, shape in sorted((shapes or {"x": IMAGE}).items())
    ]
    return "".join(inputs) + "".join(layers)


def single(kind, group="", fields="", tops="y", **shapes):
    """One layer, whose bottoms are the inputs."""
    block = f"{group}_param {{ {fields} }}" if group else ""
    return net(layer(kind, block, " ".join(shapes or "x"), tops), **shapes)


def convolution(fields, kind="Convolution", **more):
    return single(kind, "convolution", fields, **more)


def pooling(fields, **more):
    return single("Pooling", "pooling", fields, **more)


def dense(bottoms, tops, fields="", **more):
    return layer(
        "InnerProduct", "inner_product_param { num_output: 4 } " + fields, bottoms, tops, **more
    )


def overwriting(blob, kind="ReLU", fields=""):
    return layer(kind, fields, blob, blob, kind + "_" + blob)


def overwritten_view(kind, fields=""):
    """The view's bottom is read again after a layer has worked on the view in place."""
    first = layer("TanH", "", "x", "t"), layer(kind, fields, "t", "y")
    return net(*first, overwriting("y"), layer("Exp", "", "t", "z"))


def overwritten_lstm(steps):
    """With one step, its output and its last hidden state are the same memory."""
    return net(
        layer("LSTM", "recurrent_param { " + EXPOSED + " }", "x marks h c", "y h1 c1"),
        layer("Split", "", "y", "w z"),
        overwriting("w", "Exp"),
        overwriting("h1", "Sigmoid"),
        x=(steps, 2, 3),
        marks=(steps, 2),
        h=STATE,
        c=STATE,
    )


def random_sharing(seed):
    """Views, copies and layers that work in place, in any order that Caffe accepts."""
    rng = random.Random(seed)
    layers, blobs, unread = [], ["x"], ["x"]
    for number in range(12):
        name = "b" + str(number)
        if rng.random() < 0.45:  # Caffe refuses it on a blob that another layer has read.
            blob = rng.choice(unread)
            layers.append(layer(*rng.choice(IN_PLACE), blob, blob, name))
            continue
        kind, fields = rng.choice(VIEWS if rng.random() < 0.75 else IN_PLACE)
        blob, tops = rng.choice(blobs), [name, name + "_too"][: 1 + (kind == "Split")]
        layers.append(layer(kind, fields, blob, " ".join(tops), name))
        blobs += tops
        unread = [other for other in unread if other != blob] + tops
    return net(*layers, x=(2, 3, 2))


VIEWS = [(kind, "") for kind in ("Split", "Flatten", "Concat", "Slice")]
VIEWS += [("Reshape", "reshape_param { shape { dim: [3, -1] } }")]
IN_PLACE = [(kind, "") for kind in ("TanH", "Sigmoid", "Softmax", "Dropout", "Scale", "Bias")]
FOUR_AXES = (
    "kernel_size: [3, 1, 2, 2] stride: [2, 1, 1, 2] pad: [1, 0, 1, 0] num_output: 6 group: 2"
)
FIVE_AXES = "kernel_size: 2 dilation: [2, 1, 1, 1, 1] num_output: 2 bias_term: false"
SEQUENCE = {"x": (5, 2, 3, 2), "marks": (5, 2)}
STATE = (1, 2, 4)
EXPOSED = "num_output: 4 expose_hidden: true"
TEN = {"x": (1, 2, 10, 10)}

# The names of inputs choose their values: see make_values.py.
NETWORKS = {
    "AbsVal": single("AbsVal"),
    "ArgMax": single("ArgMax"),
    "ArgMax-pairs": single("ArgMax", "argmax", "top_k: 3 out_max_val: true", ties=(3, 9)),
    "ArgMax-axis": single("ArgMax", "argmax", "top_k: 2 axis: 1", ties=IMAGE),
    "ArgMax-values": single("ArgMax", "argmax", "top_k: 2 axis: -1 out_max_val: true"),
    "BNLL": net(layer("Power", "power_param { scale: 30 }", "x", "p"), layer("BNLL", "", "p")),
    "BatchNorm": single("BatchNorm", "batch_norm", "eps: 0.01 moving_average_fraction: 0.9"),
    "BatchNorm-matrix": single("BatchNorm", x=(3, 5)),
    "BatchNorm-uncounted": single("BatchNorm"),
    "BatchNorm-batch": single("BatchNorm", "batch_norm", "use_global_stats: false"),
    "BatchNorm-phase": net(layer("BatchNorm", "phase: TRAIN")),
    "BatchReindex": single("BatchReindex", x=(3, 2, 2), indices=(5,)),
    "Bias": single("Bias"),
    "Bias-tail": single("Bias", "bias", "axis: -2 num_axes: -1"),
    "Bias-bottom": single("Bias", "bias", "axis: 0", x=IMAGE, z=(2, 4)),
    "Concat": single("Concat", x=IMAGE, z=(2, 1, 7, 6)),
    "Concat-last": single("Concat", "concat", "axis: -1", x=IMAGE, z=(2, 4, 7, 1)),
    "Concat-dim": single("Concat", "concat", "concat_dim: 0", x=IMAGE, z=(1, 4, 7, 6)),
    "Convolution": convolution("num_output: 3 kernel_size: 3 pad: 1 stride: 2"),
    "Convolution-groups": convolution(
        "num_output: 6 group: 2 kernel_size: 2 dilation: 2 bias_term: false"
    ),
    "Convolution-sides": convolution(
        "num_output: 2 kernel_h: 3 kernel_w: 1 pad_h: 2 stride_h: 1 stride_w: 2"
    ),
    "Convolution-lists": convolution(
        "num_output: 2 kernel_size: [1, 3] pad: [0, 1] stride: [2, 1]"
    ),
    "Convolution-1d": convolution("num_output: 2 kernel_size: 3", x=(2, 3, 8)),
    "Convolution-3d": convolution("num_output: 2 kernel_size: 2 pad: 1", x=(1, 2, 3, 4, 5)),
    "Convolution-4d": convolution(FOUR_AXES, x=(2, 4, 5, 2, 3, 4)),
    "Convolution-5d": convolution(FIVE_AXES, x=(1, 2, 4, 3, 2, 2, 3)),
    "Convolution-axis": convolution("num_output: 2 kernel_size: 2 axis: 2", x=(2, 3, 2, 4, 5)),
    "Convolution-overhang": convolution("num_output: 2 kernel_size: 4 stride: 3", x=(1, 2, 2, 8)),
    "Convolution-pair": convolution("num_output: 2 kernel_size: 3", tops="y w", x=IMAGE, z=IMAGE),
    "Crop-more-axes": single("Crop", "crop", "axis: 1", x=(2, 5), z=(1, 3, 1, 1)),
    "Crop": single("Crop", "crop", "offset: 1", x=IMAGE, z=(1, 1, 4, 5)),
    "Crop-offsets": single("Crop", "crop", "axis: 1 offset: [1, 0, 2]", x=IMAGE, z=(1, 2, 4, 3)),
    "Crop-default": single("Crop", x=IMAGE, z=(2, 4, 3, 6)),
    "Deconvolution": convolution("num_output: 3 kernel_size: 4 stride: 2 pad: 1", "Deconvolution"),
    "Deconvolution-groups": convolution(
        "num_output: 6 group: 2 kernel_h: 2 kernel_w: 3 stride: 3", "Deconvolution"
    ),
    "Deconvolution-4d": convolution(FOUR_AXES, "Deconvolution", x=(2, 4, 3, 2, 3, 2)),
    "Deconvolution-5d": convolution(FIVE_AXES, "Deconvolution", x=(1, 2, 2, 1, 2, 2, 2)),
    "Deconvolution-dilated": convolution(
        "num_output: 2 kernel_size: 3 dilation: 2", "Deconvolution"
    ),
    "Deconvolution-unstored": convolution(
        "num_output: 4 group: 4 kernel_size: 4 stride: 2 weight_filler { type: 'bilinear' }",
        "Deconvolution",
    ),
    "Deconvolution-odd-unstored": convolution(
        "num_output: 1 kernel_size: 3 bias_term: false weight_filler { type: 'bilinear' }",
        "Deconvolution",
    ),
    "Dropout": single("Dropout", "dropout", "dropout_ratio: 0.3"),
    "DummyData": net(
        layer(
            "DummyData",
            "dummy_data_param { num: 2 channels: 3 height: 7 width: 6 data_filler { value: 2 } }",
            "",
            "z",
        ),
        layer("Concat", "", "x z"),
    ),
    "ELU": single("ELU", "elu", "alpha: 0.7"),
    "Eltwise": single("Eltwise", "eltwise", "coeff: [1, -2, 0.5]", w=IMAGE, x=IMAGE, z=IMAGE),
    "Eltwise-product": single("Eltwise", "eltwise", "operation: PROD", w=IMAGE, x=IMAGE, z=IMAGE),
    "Eltwise-maximum": single("Eltwise", "eltwise", "operation: 2", x=IMAGE, z=IMAGE),
    "Embed": single("Embed", "embed", "num_output: 4 input_dim: 3", indices=(2, 5)),
    "Exp": single("Exp"),
    "Exp-base": single("Exp", "exp", "base: 2 scale: 0.5 shift: 1"),
    "Filter": single("Filter", tops="y w", x=(6, 2, 2), z=(6, 3), marks=(6, 1)),
    "Flatten": single("Flatten"),
    "Flatten-middle": single("Flatten", "flatten", "axis: 1 end_axis: -2"),
    "Flatten-nothing": single("Flatten", "flatten", "axis: 2 end_axis: 1"),
    "Im2col": convolution("kernel_h: 3 kernel_w: 2 pad: 1 stride: 2 dilation: 2", "Im2col"),
    "Im2col-4d": convolution("kernel_size: 2", "Im2col", x=(1, 2, 3, 2, 3, 2)),
    "InnerProduct": single("InnerProduct", "inner_product", "num_output: 3"),
    "InnerProduct-axis": single("InnerProduct", "inner_product", "num_output: 3 axis: 2"),
    "InnerProduct-transposed": single(
        "InnerProduct", "inner_product", "num_output: 3 transpose: true bias_term: 0", x=(2, 5)
    ),
    "Input": layer("Input", "input_param { shape: { dim: 2 dim: 3 } }", "", "x z")
    + layer("Eltwise", "", "x z"),
    "LRN": single("LRN", "lrn", "local_size: 3 alpha: 0.5 beta: 0.6"),
    "LRN-k": single("LRN", "lrn", "k: 2"),
    "LRN-within": single("LRN", "lrn", "local_size: 3 alpha: 0.5 k: 2 norm_region: WITHIN_CHANNEL"),
    "LSTM": single("LSTM", "recurrent", "num_output: 4", **SEQUENCE),
    "LSTM-exposed": single(
        "LSTM", "recurrent", EXPOSED, "y h1 c1", **dict(SEQUENCE, static=(2, 3), h=STATE, c=STATE)
    ),
    "LSTMUnit": single("LSTMUnit", tops="c1 h1", c=(1, 4, 3), x=(1, 4, 12), marks=(1, 4)),
    "Log": single("Log", positive=IMAGE),
    "Log-base": single("Log", "log", "base: 10 scale: 2 shift: 1", positive=IMAGE),
    "MVN": single("MVN", "mvn", "eps: 0.1"),
    "MVN-across": single("MVN", "mvn", "across_channels: true"),
    "MVN-mean": single("MVN", "mvn", "normalize_variance: false"),
    "MVN-vector": single("MVN", x=(5,)),
    "MVN-matrix": single("MVN", "mvn", "across_channels: true", x=(3, 5)),
    "MVN-rows": single("MVN", x=(2, 3, 5)),
    "PReLU": single("PReLU"),
    "PReLU-shared": single("PReLU", "prelu", "channel_shared: true"),
    "PReLU-matrix": single("PReLU", x=(3, 5)),
    "Parameter": net(
        layer("Parameter", "parameter_param { shape { dim: 2 dim: 3 } }", "", "z"),
        layer("Eltwise", "", "x z"),
        x=(2, 3),
    ),
    "Pooling": pooling("kernel_size: 3 stride: 2", **TEN),
    "Pooling-average": pooling("pool: AVE kernel_size: 3 stride: 2", **TEN),
    "Pooling-padded": pooling("kernel_size: 3 stride: 2 pad: 1"),
    "Pooling-padded-average": pooling("pool: AVE kernel_size: 3 stride: 2 pad: 1", **TEN),
    "Pooling-last-in-pad": pooling("pool: AVE kernel_size: 2 stride: 2 pad: 1"),
    "Pooling-sides": pooling(
        "pool: AVE kernel_h: 4 kernel_w: 2 stride_h: 3 stride_w: 1 pad_h: 2 pad_w: 0"
    ),
    "Pooling-wide-stride": pooling("kernel_size: 1 stride: 2"),
    "Pooling-wide-stride-average": pooling("pool: AVE kernel_size: 1 stride: 3", x=(1, 2, 6, 5)),
    "Pooling-wide-stride-sides": pooling(
        "pool: AVE kernel_h: 2 kernel_w: 3 stride_h: 4 stride_w: 2"
    ),
    "Pooling-wide-stride-mask": pooling("kernel_size: 2 stride: 3", tops="y mask"),
    "Pooling-large-kernel": pooling("pool: AVE kernel_size: 8 stride: 8"),
    "Pooling-global": pooling("pool: AVE global_pooling: true"),
    "Pooling-global-mask": pooling("global_pooling: true", tops="y mask", ties=IMAGE),
    "Pooling-mask": pooling("kernel_size: 3 stride: 2 pad: 1", tops="y mask", ties=IMAGE),
    "Power": single("Power", "power", "power: 2 scale: -0.5 shift: 0.25"),
    "Power-root": single("Power", "power", "power: -0.5", positive=IMAGE),
    "Power-zero": single("Power", "power", "power: 0 scale: 0"),
    "RNN": single("RNN", "recurrent", "num_output: 4", **SEQUENCE),
    "RNN-exposed": single(
        "RNN", "recurrent", EXPOSED, "y h1", **dict(SEQUENCE, static=(2, 3), h=STATE)
    ),
    "ReLU": single("ReLU"),
    "ReLU-leaky": single("ReLU", "relu", "negative_slope: 0.1 engine: CAFFE"),
    "Reduction": single("Reduction"),
    "Reduction-absolute": single("Reduction", "reduction", "operation: ASUM axis: 1 coeff: 2"),
    "Reduction-squares": single("Reduction", "reduction", "operation: SUMSQ axis: -1"),
    "Reduction-mean": single("Reduction", "reduction", "operation: MEAN axis: 2"),
    "Reshape": single("Reshape", "reshape", "shape { dim: 0 dim: 2 dim: -1 dim: 0 }"),
    "Reshape-part": single("Reshape", "reshape", "shape { dim: 2 dim: -1 } axis: 1 num_axes: 1"),
    "Reshape-insert": single("Reshape", "reshape", "shape { dim: 1 } axis: -2 num_axes: 0"),
    "SPP": single("SPP", "spp", "pyramid_height: 3", x=(2, 2, 9, 14)),
    "SPP-average": single("SPP", "spp", "pyramid_height: 3 pool: AVE", x=(2, 2, 9, 14)),
    "SPP-flat": single("SPP", "spp", "pyramid_height: 1"),
    "Scale": single("Scale", "scale", "bias_term: true"),
    "Scale-scalar": single("Scale", "scale", "num_axes: 0"),
    "Scale-tail": single("Scale", "scale", "axis: 2 num_axes: -1"),
    "Scale-bottom": single("Scale", "scale", "axis: 0", x=IMAGE, z=(2, 4)),
    "Scale-bottom-bias": single("Scale", "scale", "bias_term: true", x=IMAGE, z=(4, 7)),
    "Sigmoid": single("Sigmoid"),
    "Silence": net(layer("Slice", "", "x", "y z"), layer("Silence", "", "z", "", "quiet")),
    "Slice": single("Slice", tops="y z"),
    "Slice-points": single("Slice", "slice", "axis: -2 slice_point: [1, 5]", tops="w y z"),
    "Slice-dim": single("Slice", "slice", "slice_dim: 3", tops="w y z"),
    "Softmax": single("Softmax"),
    "Softmax-last": single("Softmax", "softmax", "axis: -1"),
    "Split": single("Split", tops="y z"),
    "TanH": single("TanH"),
    "Threshold": single("Threshold", "threshold", "threshold: 1", ties=IMAGE),
    "Tile": single("Tile", "tile", "axis: 2 tiles: 3"),
    # The rules of whole networks.
    "in-place": net(
        dense("x", "y"), layer("ReLU", "", "y", "y", "relu"), layer("TanH", "", "y", "y", "tanh")
    ),
    "in-place-input": net(layer("ReLU", "", "x", "x"), layer("TanH")),
    "in-place-through-a-view": net(
        layer("TanH", "", "x", "t"),
        layer("Flatten", "", "t", "y"),
        layer("ReLU", "", "y", "y", "relu"),
        layer("Exp", "", "t", "z"),
    ),
    "in-place-after-a-split": net(
        layer("Split", "", "x", "y z"), layer("ReLU", "", "y", "y", "relu")
    ),
    "in-place-after-a-reshape": overwritten_view("Reshape", "reshape_param { shape { dim: -1 } }"),
    "in-place-after-a-concat": overwritten_view("Concat"),
    "in-place-after-a-slice": overwritten_view("Slice"),
    "in-place-after-a-copy": overwritten_view("Dropout"),
    "in-place-convolution": net(
        layer("TanH"),
        overwriting(
            "y", "Convolution", "convolution_param { num_output: 4 kernel_size: 3 pad: 1 }"
        ),
    ),
    "LSTM-in-place-one-step": overwritten_lstm(1),
    "LSTM-in-place-three-steps": overwritten_lstm(3),
    "nameless": net(dense("x", "h", name=""), dense("h", "y", name="h"), x=(2, 4)),
    "shared-parameters": net(
        dense("x", "h", "param { name: 'w' } param { name: 'b' }"),
        dense("h", "y", "param { name: 'w' }"),
        x=(2, 4),
    ),
    "rules": "state { level: 2 stage: 'a' }\n"
    + net(
        layer("ReLU", "include { phase: TRAIN }"),
        layer("TanH", "include { phase: TRAIN } include { phase: TEST }"),
        layer("Sigmoid", "exclude { phase: TEST }"),
        layer("Exp", "include { not_stage: 'b' min_level: 0 }", "y", "w"),
        layer("AbsVal", "include { stage: 'b' }", "y", "z"),
        layer("AbsVal", "include { min_level: 3 }", "y", "z"),
    ),
    "foreign-settings": net(layer("Softmax", "concat_param { axis: 3 }")),
    "V1": """
        input: "x" input_dim: 2 input_dim: 4 input_dim: 7 input_dim: 6
        layers { name: "c" type: CONVOLUTION bottom: "x" top: "c" blobs_lr: 1 weight_decay: 0
                 convolution_param { num_output: 3 kernel_size: 3 } }
        layers { name: "t" type: TANH bottom: "c" top: "c" }
        layers { name: "i" type: INNER_PRODUCT bottom: "c" top: "i" param: "w"
                 inner_product_param { num_output: 5 } }
        layers { name: "j" type: 14 bottom: "c" top: "j" param: "w"
                 inner_product_param { num_output: 5 } }
        layers { name: "y" type: ELTWISE bottom: "i" bottom: "j" top: "y" }
    """,
    "V0": """
        input: "x" input_dim: 2 input_dim: 4 input_dim: 7 input_dim: 6
        layers { layer { name: "p" type: "padding" pad: 2 } bottom: "x" top: "p" }
        layers { layer { name: "c" type: "conv" num_output: 4 kernelsize: 3 stride: 2 group: 2
                         biasterm: false blobs_lr: 1. } bottom: "p" top: "c" }
        layers { layer { name: "n" type: "lrn" local_size: 3 alpha: 0.1 } bottom: "c" top: "n" }
        layers { layer { name: "a" type: "pool" pool: AVE kernelsize: 2 } bottom: "n" top: "a" }
        layers { layer { name: "d" type: "dropout" dropout_ratio: 0.5 } bottom: "a" top: "a" }
        layers { layer { name: "i" type: "innerproduct" num_output: 3 } bottom: "a" top: "y" }
    """,
}
NETWORKS.update({"sharing-" + str(seed): random_sharing(seed) for seed in range(12)})
