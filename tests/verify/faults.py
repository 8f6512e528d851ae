"""Small networks in the three source formats, and plugins that break their conversion."""

import dataclasses

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import LOWERING, Context, patterns
from tests.caffe import caffe_models
from tests.onnx import onnx_models
from tests.onnx.onnx_models import floats
from tests.support.plugins import offering
from tests.support.runtimes import convert

ONNX = """(float[N,3,8,8] x) => (float[N,5] y, float[N,3,8,8] side) {
    [aside] side = Exp(x)
    [conv] c = Conv<pads = [1, 1, 1, 1]>(x, w, bias)
    [leaky] l = LeakyRelu<alpha = 0.3>(c)
    [squash] t = Tanh(l)
    [gate] s = Sigmoid(t)
    [join] j = Sub(s, l)
    [pool] p = GlobalAveragePool(j)
    [flat] f = Flatten(p)
    [turn] d = Transpose(dense)
    [fc] m = MatMul(f, d)
    [probs] y = Softmax(m)
}"""

CAFFE = """
input: "data" input_shape { dim: [2, 3, 8, 8] }
layer { name: "conv" type: "Convolution" bottom: "data" top: "c"
        convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "leaky" type: "ReLU" bottom: "c" top: "c" relu_param { negative_slope: 0.3 } }
layer { name: "squash" type: "TanH" bottom: "c" top: "t" }
layer { name: "gate" type: "Sigmoid" bottom: "t" top: "s" }
layer { name: "fc" type: "InnerProduct" bottom: "s" top: "m" inner_product_param { num_output: 5 } }
layer { name: "probs" type: "Softmax" bottom: "m" top: "y" }
"""


def onnx_network(folder):
    weights = {"w": floats(4, 3, 3, 3) / 4, "bias": floats(4), "dense": floats(5, 4)}
    return onnx_models.write(folder, onnx_models.parse(ONNX, **weights))


def caffe_network(folder):
    weights = {"conv": [floats(4, 3, 3, 3) / 4, floats(4)], "fc": [floats(5, 144) / 8, floats(5)]}
    return caffe_models.write(folder, CAFFE, weights)


def tf_network(folder):
    from tests.tf.tf_graphs import tf

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(np.float32, [None, 8, 8, 3], "x")
        x = tf.nn.conv2d(x, floats(3, 3, 3, 4) / 4, 1, "SAME", name="conv")
        x = tf.raw_ops.LeakyRelu(features=x, alpha=0.3, name="leaky")
        x = tf.sigmoid(tf.tanh(x, "squash"), "gate")
        x = tf.matmul(tf.reduce_mean(x, [1, 2], name="pool"), floats(4, 5), name="fc")
        tf.nn.softmax(x, name="probs")
    (folder / "net.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "net.pb"


NETWORKS = {"onnx": onnx_network, "caffe": caffe_network, "tf": tf_network}


def wrong_extractor(op_type, build):
    """`build` takes a builder and the node's inputs. All attributes are ignored."""

    @graphport.extractor(op_type, overrides=True)
    def extract(b, *inputs, **attributes):
        return build(b, *inputs)

    return offering("faulty", extractors=graphport.extractors_in(extract))


def wrong_pass(kind, build, **settings):
    """The pass 'planted' replaces each node of a kind by what `build` makes of it."""

    @graphport.graph_pass("planted", **settings)
    def planted(graph, context):
        for node in graph.walk(kind):
            b = node.builder()
            b.replace(node, build(b, *node.sources))

    return offering("faulty", passes=[planted])


def wrong_lowering(kind, build):
    return wrong_pass(kind, build, phase="back", group=LOWERING)


def wrong_writer(name, kind, op):
    """It writes `op` for each node of a kind."""
    writer = Context().plugins.writers[name]

    def write(graph, path, context):
        graph = graph.copy()
        for node in graph.walk(kind):
            node.op = op
        writer.write(graph, path, context)

    return offering("faulty", writers=[dataclasses.replace(writer, write=write, overrides=True)])


def wrong_fusion():
    """It takes Sigmoid(Tanh(x)) for Sigmoid(x), so the tensor in between loses its name."""
    pattern = patterns.op(ops.Sigmoid, patterns.op(ops.Tanh, patterns.value("x")))
    fuse = graphport.replacement("planted", pattern)(lambda b, m: b.add(ops.Sigmoid(), m["x"]))
    return offering("faulty", passes=[fuse])


def applying(op, *others):
    return lambda b, x, *_: b.add(op, x, *others)


def blamed(source, *plugins, target="onnx", **options):
    with pytest.raises(graphport.MismatchError) as caught:
        convert(source, source.parent, target, verify=True, blame=True, plugins=plugins, **options)
    return caught.value.report.findings["verify"].blame


def summary(blame):
    return blame.node, *(f"{step.kind} {step.name}" for step in blame.steps)


def onnx_source(folder, text, **weights):
    return onnx_models.write(folder, onnx_models.parse(text, **weights))
