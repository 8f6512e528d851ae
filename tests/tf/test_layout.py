"""Data formats: the ways in which a change of layout goes wrong, and what it leaves behind."""

import pytest

import graphport
import graphport_ops as ops
from tests.support.random_graphs import activation_transposes
from tests.support.runtimes import assert_same, run
from tests.tf.tf_files import placeholder, write_graph
from tests.tf.tf_graphs import Case, floats, tf, weights


def conv(x, channels, kernel=3, padding="SAME"):
    return tf.nn.conv2d(x, weights(kernel, kernel, x.shape[-1], channels), 1, padding)


def test_flattening_keeps_tensorflows_order(tmp_path, target):
    def network(x):
        y = conv(x, 5, padding="VALID")
        assert y.shape == (1, 3, 4, 5)
        return tf.reshape(y, [1, -1]) @ weights(60, 7)

    Case("", network, floats("1 5 6 2")).check(tmp_path, target)


def test_equal_sizes_hide_no_permutation(tmp_path, target):
    case = Case("", lambda x: tf.reshape(conv(x, 20), [1, 800, 10]), floats("1 20 20 20"))
    case.check(tmp_path, target)


def test_slices_that_share_their_constants(tmp_path, target):
    def network(x):
        begin, size = tf.constant([0, 1, 0, 2]), tf.constant([-1, 2, 3, 1])
        return conv(tf.slice(conv(x, 5), begin, size), 2), tf.slice(x, begin, size)

    Case("", network, floats("2 5 5 5")).check(tmp_path, target)


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv
    LeakyRelu Log Log1p LogSoftmax Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin
    Sinh Softmax Softplus Softsign Sqrt Square Tan Tanh"""


@pytest.mark.parametrize("op_type", UNARY.split())
def test_no_transpose_stays_around_a_unary_operator(op_type, tmp_path):
    def build():
        y = conv(placeholder([2, 5, 7, 3]), 4)
        conv(y.graph.create_op(op_type, [y]).outputs[0], 2)

    graph = graphport.load(write_graph(tmp_path / "model.pb", build))
    graphport.optimize(graph)
    first, last = activation_transposes(graph)
    assert first.sources[0].node in graph.inputs
    assert last.out_port().consumers[0].node in graph.outputs


FILTERS = weights(3, 2, 8, 5)
IN_EITHER_FORMAT = {
    "Conv2D": lambda x, f: tf.nn.conv2d(x, FILTERS, [2, 3], "SAME", f),
    "Conv2D, dilated": lambda x, f: tf.nn.conv2d(x, FILTERS, 1, "SAME", f, [1, 2]),
    "Conv2DBackpropInput": lambda x, f: tf.nn.conv2d_transpose(
        x, weights(3, 2, 5, 8), ordered([2, 8, 18, 5], f), [2, 3], "SAME", f
    ),
    "DepthwiseConv2dNative": lambda x, f: tf.nn.depthwise_conv2d(
        x, FILTERS, ordered([1, 2, 2, 1], f), "SAME", f
    ),
    "MaxPool": lambda x, f: tf.nn.max_pool2d(x, [3, 2], [2, 3], "SAME", f),
    "AvgPool": lambda x, f: tf.nn.avg_pool2d(x, [3, 2], [2, 3], "SAME", f),
    "DepthToSpace": lambda x, f: tf.nn.depth_to_space(x, 2, f),
    "SpaceToDepth": lambda x, f: tf.nn.space_to_depth(x, 2, f),
}


def ordered(sizes, data_format):
    return [sizes["NHWC".index(axis)] for axis in data_format]


@pytest.mark.parametrize("function", IN_EITHER_FORMAT.values(), ids=IN_EITHER_FORMAT)
def test_channels_first(function, tmp_path, target):
    """On a CPU, TensorFlow only runs these with the channels last, so that is the reference."""

    def through_channels_last(x):
        return tf.transpose(function(tf.transpose(x, [0, 2, 3, 1]), "NHWC"), [0, 3, 1, 2])

    x = floats("2 8 4 6")
    feeds, expected = Case("", through_channels_last, x).reference(0)
    converted = Case("", lambda x: function(x, "NCHW"), x).convert(tmp_path, target)
    assert_same(run(converted, feeds), expected)


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_shapes_of_depth_to_space_and_back(data_format, tmp_path):
    deep, wide = (ordered(s, data_format) for s in ([1, 1024, 576, 256], [1, 2048, 1152, 64]))

    def build():
        y = tf.nn.depth_to_space(placeholder(deep), 2, data_format, "wide")
        tf.nn.space_to_depth(y, 2, data_format, "deep")

    graph = graphport.load(write_graph(tmp_path / "model.pb", build), outputs=["wide", "deep"])
    assert [list(type.shape) for type in graph.output_types.values()] == [wide, deep]
    assert [node.op.block_size for node in graph.nodes(ops.DepthToSpace)] == [2]
