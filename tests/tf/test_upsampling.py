"""The replacement `nearest-neighbor-upsampling`, and the graphs that only resemble its pattern."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.support.random_graphs import activation_transposes
from tests.tf.tf_graphs import Case, floats, ints, tf, weights

PASS = "nearest-neighbor-upsampling"
IMAGE = floats("N H W 3")


def sizes(x):
    """Numbers where TensorFlow knows them, and else Shape and StridedSlice, as the API has it."""
    return [size or tf.shape(x)[axis] for axis, size in enumerate(x.shape)]


def upsample(x, h=2, w=3, factor=None):
    n, height, width, c = sizes(x)
    factor = tf.ones([1, 1, h, 1, w, 1], x.dtype) if factor is None else factor
    repeated = tf.reshape(x, [n, height, 1, width, 1, c]) * factor
    return tf.reshape(repeated, [n, height * h, width * w, c], name="up")


def channels_first(x):
    n, c, height, width = sizes(x)
    repeated = tf.ones([1, 1, 1, 3, 1, 2]) * tf.reshape(x, [n, c, height, 1, width, 1])
    return tf.reshape(repeated, [n, c, height * 3, width * 2], name="up")


def tiled(x):
    n, height, width, c = sizes(x)
    repeated = tf.tile(tf.reshape(x, [n, height, 1, width, 1, c]), [1, 1, 2, 1, 3, 1])
    return tf.reshape(repeated, [n, height * 2, width * 3, c], name="up")


def inferred_batch(x):
    _, height, width, c = sizes(x)
    repeated = tf.reshape(x, [-1, height, 1, width, 1, c]) * tf.ones([2, 1, 2, 1])
    return tf.reshape(repeated, [-1, height * 2, width * 2, c], name="up")


def also_read_inside(x):
    n, height, width, c = sizes(x)
    repeated = tf.reshape(x, [n, height, 1, width, 1, c]) * tf.ones([1, 1, 2, 1, 2, 1])
    return tf.reshape(repeated, [n, height * 2, width * 2, c], name="up"), -repeated


MATCHES = {
    "equal scales": (Case("", lambda x: upsample(x, 2, 2), IMAGE), (1, 2), [2, 2]),
    "unequal scales": (Case("", lambda x: upsample(x, 7, 3), IMAGE), (1, 2), [7, 3]),
    "height only": (Case("", lambda x: upsample(x, 3, 1), IMAGE), (1, 2), [3, 1]),
    "width only": (Case("", lambda x: upsample(x, 1, 2), IMAGE), (1, 2), [1, 2]),
    "channels first": (Case("", channels_first, floats("N 3 H W")), (2, 3), [3, 2]),
    "tiled": (Case("", tiled, IMAGE), (1, 2), [2, 3]),
    "inferred batch": (Case("", inferred_batch, IMAGE), (1, 2), [2, 2]),
    "also read inside": (Case("", also_read_inside, IMAGE), (1, 2), [2, 2]),
}


def swapped_at_the_end(x):
    n, height, width, c = sizes(x)
    repeated = tf.reshape(x, [n, height, 1, width, 1, c]) * tf.ones([1, 1, 2, 1, 2, 1])
    return tf.reshape(repeated, [n, width * 2, height * 2, c], name="up")


def swapped_throughout(x):
    n, height, width, c = sizes(x)
    repeated = tf.reshape(x, [n, width, 1, height, 1, c]) * tf.ones([1, 1, 2, 1, 2, 1])
    return tf.reshape(repeated, [n, width * 2, height * 2, c], name="up")


def whole_image_repeated(x):
    n, height, width, c = sizes(x)
    repeated = tf.reshape(x, [n, 1, height, 1, width, c]) * tf.ones([1, 2, 1, 2, 1, 1])
    return tf.reshape(repeated, [n, height * 2, width * 2, c])


def with_factor(values):
    factor = np.array(values, np.float32).reshape(1, 1, 2, 1, 2, 1)
    return Case("", lambda x: upsample(x, 2, 2, factor), IMAGE)


NEAR_MISSES = {
    "twos": with_factor([2, 2, 2, 2]),
    "one zero": with_factor([1, 1, 1, 0]),
    "nearly one": with_factor([1, 1, 1 + 2**-23, 1]),
    "fed factor": Case("", lambda x, f: upsample(x, 2, 3, f), IMAGE, floats("1 1 2 1 3 1")),
    "swapped at the end": Case("", swapped_at_the_end, IMAGE),
    "swapped throughout": Case("", swapped_throughout, IMAGE),
    "whole image repeated": Case("", whole_image_repeated, IMAGE),
    "large integers": Case("", upsample, ints("N H W 3", 2**24, 2**30)),
}


def load(case, folder, dynamic=False, **options):
    return graphport.load(case.write(folder, dynamic), outputs=case.build(dynamic)[2], **options)


def interpolations(graph):
    return list(graph.nodes(ops.Interpolate))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("case", "axes", "scales"), MATCHES.values(), ids=MATCHES)
def test_the_pattern_becomes_one_interpolate(case, axes, scales, dynamic, tmp_path, target):
    graph = load(case, tmp_path, dynamic)
    (node,) = interpolations(graph)
    assert (node.name, node.op.mode, node.op.axes) == ("up", "nearest", axes)
    assert node.sources[0].node in graph.inputs
    assert node.sources[1].value.tolist() == scales
    assert graph.warnings == []
    if len(graph.outputs) == 1:
        assert len(graph) == 4
    case.check(tmp_path, target, dynamic)


@pytest.mark.parametrize("name", ["unequal scales", "channels first", "inferred batch"])
def test_the_interpolate_follows_a_reshape(name, tmp_path):
    MATCHES[name][0].check_reshaped(tmp_path)
    assert ET.parse(tmp_path / "converted.xml").find(".//layer[@type='Interpolate']") is not None


def test_the_ir_layer_has_sizes_scales_and_axes(tmp_path):
    converted = MATCHES["unequal scales"][0].convert(tmp_path, "ir11")
    root, data = ET.parse(converted), converted.with_suffix(".bin").read_bytes()
    (layer,) = root.findall(".//layer[@type='Interpolate']")

    def constant(port, dtype):
        edge = root.find(f".//edge[@to-layer='{layer.get('id')}'][@to-port='{port}']")
        span = root.find(f".//layer[@id='{edge.get('from-layer')}']/data")
        return np.frombuffer(data, dtype, 2, int(span.get("offset"))).tolist()

    assert layer.get("name") == "up"
    assert [constant(1, "i8"), constant(2, "f4"), constant(3, "i8")] == [[35, 21], [7, 3], [1, 2]]


@pytest.mark.parametrize("case", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_a_near_miss_is_left_alone_without_a_warning(case, tmp_path, target):
    graph = load(case, tmp_path)
    assert interpolations(graph) == []
    assert len(graph) == len(load(case, tmp_path, disable=[PASS]))
    assert graph.warnings == []
    case.check(tmp_path, target)


@pytest.mark.parametrize("name", ["swapped at the end", "swapped throughout"])
def test_sizes_that_are_only_equal_today_do_not_match_in_a_resizable_model(name, tmp_path):
    square = {"inputs": ["x0[2,5,5,3]"], "dynamic": True}
    assert len(interpolations(load(NEAR_MISSES[name], tmp_path, **square))) == 1
    assert interpolations(load(NEAR_MISSES[name], tmp_path, keep_shape_ops=True, **square)) == []


def test_scales_that_are_only_known_at_run_time_give_a_warning(tmp_path, target):
    case = Case("", lambda x, other: upsample(x, tf.shape(other)[0], 2), IMAGE, floats("D"))
    graph = load(case, tmp_path, dynamic=True)
    assert interpolations(graph) == []
    (warning,) = graph.warnings
    assert "'up'" in warning
    assert "scales" in warning
    case.check(tmp_path, target, dynamic=True)


def test_no_transpose_stays_around_an_upsampling_between_convolutions(tmp_path, target):
    def pyramid(x):
        fine = tf.nn.conv2d(x, weights(3, 3, 3, 4), 1, "SAME")
        merged = upsample(fine, 2, 2) + upsample(tf.nn.relu(fine), 2, 2)
        return tf.nn.conv2d(merged, weights(3, 3, 4, 2), 1, "SAME")

    case = Case("", pyramid, IMAGE)
    graph = load(case, tmp_path)
    graphport.optimize(graph)
    assert [node.op.axes for node in interpolations(graph)] == [(2, 3), (2, 3)]
    assert len(activation_transposes(graph)) == 2
    case.check(tmp_path, target)
