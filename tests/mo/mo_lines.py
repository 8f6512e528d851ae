"""Command lines for `mo`, on the models of `mo_models`, with what each must give.

The tests check them against the source frameworks. `benchmarks/against_mo.py` checks them against
mo 2024.6, which is where the names and shapes come from.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.onnx.onnx_models import floats

OPEN_SIZE = 7
_TYPES = {"f32": np.float32, "i32": np.int32, "boolean": np.bool_}


@dataclass(frozen=True)
class Line:
    text: str
    written: str
    """The XML file, and then the inputs and outputs, as `describe` gives them."""
    wanted: str
    """The source's names for the outputs."""
    feeds: Callable
    """From the converted model's inputs to the source's, by name."""
    finish: Callable = lambda *outputs: outputs
    peer_flags: tuple = ()
    """What mo 2024.6 needs besides, to convert the model at all."""

    @property
    def arguments(self):
        return shlex.split(self.text)

    @property
    def file(self):
        return self.written.partition(": ")[0]

    @property
    def interface(self):
        return self.written.partition(": ")[2]

    @property
    def compressed(self):
        return not re.search(r"--compress_to_fp16[= ]False", self.text)

    @property
    def tolerance(self):
        """As a fraction of an output's largest value. f16 rounds each weight by up to 5e-4."""
        return 5e-3 if self.compressed else 1e-5


def describe(model):
    """The interface of a model that OpenVINO has read. Bounds count only on inputs."""
    return f"{' '.join(map(_port, model.inputs))} -> {' '.join(_port(p, 0) for p in model.outputs)}"


def _port(port, bounds=True):
    return port.any_name + type_of(port, bounds)


def type_of(port, bounds=True):
    sizes = (str(n) if bounds or n.is_static else "?" for n in port.partial_shape)
    dtype = port.element_type.get_type_name()
    return f"[{','.join(sizes)}]" + ("" if dtype == "f32" else f"{{{dtype}}}")


def made_up_inputs(model):
    arrays = []
    for seed, port in enumerate(model.inputs):
        shape = [size.get_length() if size.is_static else OPEN_SIZE for size in port.partial_shape]
        dtype = _TYPES[port.element_type.get_type_name()]
        arrays.append(
            floats(*shape, seed=seed) if dtype is np.float32 else np.full(shape, 2, dtype)
        )
    return arrays


def named(*names, **constants):
    return lambda *arrays: dict(zip(names, arrays, strict=True)) | constants


def planes(*values):
    """One value for each channel of an NCHW image."""
    return np.float32(values).reshape(-1, 1, 1)


def last(x):
    return x.transpose(0, 2, 3, 1)


def first(x):
    return x.transpose(0, 3, 1, 2)


_NET = "scores[1,5] maps[1,4,6,6]"
_SWITCHED = {"training": False, "size": np.int64([2, 2]), "rate": np.float32(0.5)}

ONNX = [
    Line(
        "--input_model net.onnx",
        f"net.xml: image[1,3,8,8] -> {_NET}",
        "scores maps",
        named("image"),
    ),
    Line(
        "-m net.onnx --framework onnx -n v1.5 --compress_to_fp16=False --output relu,pool",
        "v1.5.xml: image[1,3,8,8] -> maps[1,4,6,6] pooled[1,4,1,1]",
        "maps pooled",
        named("image"),
    ),
    Line(
        "-w net.onnx --output maps,scores --model_name FP16/net --compress_to_fp16",
        f"FP16/net.xml: image[1,3,8,8] -> {_NET}",
        "scores maps",
        named("image"),
    ),
    Line(
        "-m net.onnx --input conv:0[1,4,3,3] --output 0:flatten --silent False --progress "
        "--compress_to_fp16=False",
        "net.xml: conv:0[1,4,3,3] -> pooled[1,4,1,1]",
        "pooled",
        named("features"),
    ),
    Line(
        "-m net.onnx --input relu --scale 4 --log_level WARNING",
        f"net.xml: relu[1,4,6,6] -> {_NET}",
        "scores maps",
        lambda x: {"features": x / 4},
    ),
    Line(
        "-m net.onnx --mean_values [1,2,3] --scale_values (2,4,0.5) --reverse_input_channels "
        "--compress_to_fp16 False",
        f"net.xml: image[1,3,8,8] -> {_NET}",
        "scores maps",
        lambda x: {"image": (x[:, ::-1] - planes(1, 2, 3)) / planes(2, 4, 0.5)},
    ),
    Line(
        "-m net.onnx --batch 3",
        "net.xml: image[3,3,8,8] -> scores[3,5] maps[3,4,6,6]",
        "scores maps",
        named("image"),
    ),
    Line(
        "-m net.onnx --layout 'image(nchw->nhwc),maps([n,c,h,w]->[n,h,w,c])' "
        "--input 'image[2 3 9 10]{f32}' --mean_values image[1,2,3]",
        "net.xml: image[2,9,10,3] -> scores[2,5] maps[2,7,8,4]",
        "scores maps",
        lambda x: {"image": first(x) - planes(1, 2, 3)},
        lambda scores, maps: (scores, last(maps)),
    ),
    Line(
        "-m net.onnx --source_layout nchw --target_layout nhwc -b 2",
        "net.xml: image[2,8,8,3] -> scores[2,5] maps[2,4,6,6]",
        "scores maps",
        lambda x: {"image": first(x)},
    ),
    Line(
        "-m open.onnx --input_shape [?,3,4..16,..20]",
        "open.xml: image[?,3,4..16,..20] -> rows[?,4,?]",
        "rows",
        named("image"),
    ),
    Line(
        "-m open.onnx --input_shape (2,3,5,6) --static_shape",
        "open.xml: image[2,3,5,6] -> rows[2,4,12]",
        "rows",
        named("image"),
    ),
    Line(
        "-m pair.onnx --input_shape [2,3,5,5],[1,3,5,5] -s 2 "
        "--mean_values left[1,2,3],right[-1,0,1]",
        "pair.xml: left[2,3,5,5] right[1,3,5,5] -> y[2,2,3,3]",
        "y",
        lambda a, b: {"left": (a - planes(1, 2, 3)) / 2, "right": (b - planes(-1, 0, 1)) / 2},
    ),
    Line(
        "-m pair.onnx --input right,left --input_shape [1,3,4,4],[2,3,4,4] "
        "--mean_values [1,2,3],[1,2,3] --layout 'nchw->nhwc,nchw'",
        "pair.xml: left[2,4,4,3] right[1,3,4,4] -> y[2,2,2,2]",
        "y",
        lambda a, b: {"left": first(a) - planes(1, 2, 3), "right": b - planes(1, 2, 3)},
    ),
    Line(
        "-m pair.onnx --input 1:difference,left --output halve:1 --reverse_input_channels",
        "pair.xml: left[1,3,4,4] 1:difference[1,3,4,4] -> high[1,2,2,2]",
        "high",
        lambda a, b: {"left": a[:, ::-1], "bent": b[:, ::-1]},
    ),
    Line(
        "-m switch.onnx --input 'x,training->False,size[2]{i64}->[2,2],rate->0.5' "
        "--compress_to_fp16=False",
        "switch.xml: x[1,4] -> y[2,2]",
        "y",
        named("x", **_SWITCHED),
    ),
    Line(
        "-m switch.onnx --freeze_placeholder_with_value 'training->False,size->[2 2]' "
        "--compress_to_fp16=False",
        "switch.xml: x[1,4] rate[] -> y[2,2]",
        "y",
        lambda x, rate: _SWITCHED | {"x": x, "rate": rate},
    ),
    Line(
        "-m switch.onnx --input size{i32} --compress_to_fp16=False",
        "switch.xml: x[1,4] training[]{boolean} size[2]{i32} rate[] -> y[?,?]",
        "y",
        lambda x, on, size, rate: {"x": x, "training": on, "size": np.int64(size), "rate": rate},
    ),
]

# OpenCV is asked for layers, as mo is.
CAFFE = [
    Line("-m net.caffemodel", "net.xml: data[1,3,8,8] -> prob[1,2,2,2]", "softmax", named("data")),
    Line(
        "--input_model iter_5000.caffemodel --input_proto deploy.prototxt --output conv1",
        "iter_5000.xml: data[1,3,8,8] -> conv1[1,4,8,8]",
        "conv1",
        named("data"),
    ),
    Line(
        "-m iter_5000.caffemodel -d deploy.prototxt --framework caffe --output relu1 -b 2 "
        "--mean_values (1,2,3) --scale 0.5 --reverse_input_channels",
        "iter_5000.xml: data[2,3,8,8] -> conv1[2,4,8,8]",
        "relu1",
        lambda x: {"data": (x[:, ::-1] - planes(1, 2, 3)) * 2},
    ),
    Line(
        "-m net.caffemodel --input conv2 --input_shape [1,4,5,5] --scale 2",
        "net.xml: 0:conv2[1,4,5,5] -> prob[1,2,3,3]",
        "softmax",
        lambda x: {"pooled": x / 2},
    ),
    Line(
        "-m net.caffemodel --input relu1:0 --output pool1 --compress_to_fp16=False",
        "net.xml: relu1:0[1,4,8,8] -> pooled[1,4,4,4]",
        "pool1",
        named("conv1"),
    ),
    Line(
        "-m net.caffemodel --input_shape [1,3,10,12] --layout 'nchw->nhwc' --scale_values [1,2,4]",
        "net.xml: data[1,10,12,3] -> prob[1,2,3,4]",
        "softmax",
        lambda x: {"data": first(x) / planes(1, 2, 4)},
    ),
    Line(
        "-m net.caffemodel --input input[2,3,6,6] --mean_values input[1,2,3] --static_shape",
        "net.xml: data[2,3,6,6] -> prob[2,2,1,1]",
        "softmax",
        lambda x: {"data": x - planes(1, 2, 3)},
    ),
]

_GRAPH = "image:0[?,8,8,3] -> scores:0[?,4]"

TF = [
    Line(
        "-m frozen.pb -b 2 --output pool,relu",
        "frozen.xml: image:0[2,8,8,3] -> pool:0[2,4] relu:0[2,6,6,4]",
        "pool relu",
        named("image"),
    ),
    Line(
        "-m frozen.pb --framework tf --input image --input_shape [1,9,10,3] --output 0:relu "
        "--layout 'image(nhwc->nchw)' --mean_values [1,2,3] --reverse_input_channels",
        "frozen.xml: image[1,3,9,10] -> biased:0[1,7,8,4]",
        "biased",
        lambda x: {"image": last(x[:, ::-1] - planes(1, 2, 3))},
    ),
    Line(
        "-m frozen.pb --input relu[1,2,2,4] --scale 2 --compress_to_fp16=False",
        "frozen.xml: relu[1,2,2,4] -> scores:0[1,4]",
        "scores",
        lambda x: {"relu": x / 2},
    ),
    Line(
        "-m frozen.pb --input 0:relu[1,2,2,4]{f32} --compress_to_fp16=False",
        "frozen.xml: 0:relu[1,2,2,4] -> scores:0[1,4]",
        "scores",
        named("biased"),
    ),
    Line(
        "-m frozen.pbtxt --input_model_is_text", f"frozen.xml: {_GRAPH}", "scores", named("image")
    ),
    Line(
        "-m gain.pb --freeze_placeholder_with_value 'gain->3.0'",
        f"gain.xml: {_GRAPH}",
        "scores",
        named("image", gain=3.0),
    ),
    Line(
        "-m gain.pb --input gain,image",
        "gain.xml: gain[] image[?,8,8,3] -> scores:0[?,4]",
        "scores",
        named("gain", "image"),
    ),
    Line(
        "-m unfrozen.pb --input_checkpoint model.ckpt --output scores",
        f"unfrozen.xml: {_GRAPH}",
        "scores",
        named("image"),
        peer_flags=("--use_legacy_frontend",),
    ),
    Line(
        "--input_meta_graph model.ckpt.meta --output scores",
        f"model.ckpt.xml: {_GRAPH}",
        "scores",
        named("image"),
    ),
    Line(
        "--saved_model_dir saved --input image[1,8,8,3] --scale_values image[1,2,4]",
        "saved_model.xml: image[1,8,8,3] -> scores[1,4]",
        "scores",
        lambda x: {"image": x / np.float32([1, 2, 4])},
    ),
    Line(
        "-m heads.pb --compress_to_fp16=False",
        "heads.xml: m:0[1,1] z:0[1,2] a:0[1,3] -> apex:0[1,1] middle:0[1,2] zenith:0[1,3]",
        "apex middle zenith",
        named("m", "z", "a"),
    ),
    Line("-m saved", "saved.xml: image[?,8,8,3] -> scores[?,4]", "scores", named("image")),
    Line(
        "--saved_model_dir tagged --saved_model_tags eval,cpu",
        "saved_model.xml: image[?,8,8,3] -> negated[?,4]",
        "negated",
        named("image"),
    ),
]

_SSD = (
    "-m frozen_inference_graph.pb --compress_to_fp16=False "
    "--tensorflow_object_detection_api_pipeline_config pipeline.config --transformations_config"
)
_TABLE = "[1,300,300,3]{u8} -> detection_boxes:0[1,1,100,7]"

SSD = [
    Line(
        f"{_SSD} front/tf/ssd_v2_support.json",
        f"frozen_inference_graph.xml: image_tensor:0{_TABLE}",
        "",
        lambda image: image,
    ),
    Line(
        f"{_SSD} front/tf/ssd_v2_support.json --reverse_input_channels --input image_tensor "
        "--input_shape [1,300,300,3] --output detection_scores,detection_boxes,num_detections",
        f"frozen_inference_graph.xml: image_tensor{_TABLE}",
        "",
        lambda image: image[..., ::-1],
    ),
]

LINES = {"onnx": ONNX, "caffe": CAFFE, "tf": TF}
