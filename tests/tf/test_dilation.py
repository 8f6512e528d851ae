"""The replacement `dilated-convolution`, and the graphs that only resemble its pattern."""

import pytest

import graphport
import graphport_ops as ops
from graphport_ops import SpaceToBatch
from tests.tf.tf_graphs import Case, floats, tf, weights

IMAGE, FILTERS = floats("N H W 3"), weights(3, 2, 3, 4)


def in_blocks(between, block=(2, 3), pads=((2, 3), (1, 1)), crops=((0, 1), (0, 0))):
    def function(x):
        return tf.batch_to_space(between(tf.space_to_batch(x, block, pads)), block, crops)

    return Case("", function, floats("N 5 7 3"))


def dilated(filters, padding, rates, x):
    def function(x):
        return tf.compat.v1.nn.convolution(x, filters, padding, dilation_rate=rates)

    return Case("", function, x)


def depthwise(x):
    return tf.nn.depthwise_conv2d(x, FILTERS, [1] * 4, "SAME", dilations=[2, 3])


MATCHES = {
    "same": (dilated(FILTERS, "SAME", [2, 3], IMAGE), (2, 3)),
    "valid": (Case("", lambda x: tf.nn.atrous_conv2d(x, FILTERS, 2, "VALID"), IMAGE), (2, 2)),
    "depthwise": (Case("", depthwise, IMAGE), (2, 3)),
    "sequence": (dilated(weights(3, 3, 4), "SAME", [4], floats("N W 3")), (1, 4)),
    "cropped further": (
        in_blocks(lambda x: tf.nn.conv2d(x, FILTERS, 1, "VALID"), crops=((3, 0), (2, 1))),
        (2, 3),
    ),
}
NEAR_MISSES = {
    "padded": in_blocks(lambda x: tf.nn.conv2d(x, FILTERS, 1, "SAME")),
    "strided": in_blocks(lambda x: tf.nn.conv2d(x, FILTERS, 2, "VALID")),
    "axes swapped": in_blocks(
        lambda x: tf.transpose(tf.nn.conv2d(x, FILTERS, 1, "VALID"), [0, 2, 1, 3])
    ),
    "pooled": in_blocks(lambda x: tf.nn.max_pool2d(x, 2, 1, "VALID")),
}


def load(case, folder, dynamic):
    graph, _, outputs = case.build(dynamic)
    assert "SpaceToBatchND" in {operation.type for operation in graph.get_operations()}
    return graphport.load(case.write(folder, dynamic), outputs=outputs)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("case", "rates"), MATCHES.values(), ids=MATCHES)
def test_the_pattern_becomes_one_convolution(case, rates, dynamic, tmp_path, target):
    graph = load(case, tmp_path, dynamic)
    assert not list(graph.nodes(SpaceToBatch))
    assert [node.op.dilations for node in graph.nodes(ops.Convolution)] == [rates]
    case.check(tmp_path, target, dynamic)


@pytest.mark.parametrize("case", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_a_near_miss_is_left_alone(case, tmp_path, target):
    assert len(list(load(case, tmp_path, dynamic=False).nodes(SpaceToBatch))) == 1
    case.check(tmp_path, target)
