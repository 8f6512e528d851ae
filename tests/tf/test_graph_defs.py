"""Frozen graphs: their forms, their interfaces, and what is wrong with some."""

from itertools import pairwise

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.plugins import offering
from tests.support.runtimes import SUFFIXES, assert_same, convert, run
from tests.tf.tf_files import X, placeholder, write_graph
from tests.tf.tf_graphs import tf, weights

TEXT = """# Größe
node { name: "x" op: "Placeholder" device: "/cpu:0"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { dim { size: -1 name: "batch" } dim { size: 4 } } } } }
node { name: "two" op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_content: "\\000\\000\\000@" } } } }
node { name: "y" op: "Mul" input: "x" input: "two:0" input: "^two" }
versions { producer: 1000 min_consumer: 12 }
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("model.pbtxt", TEXT),
        ("cr.pbtxt", TEXT.replace("\n", "\r")),
        ("model.pb", TEXT.partition("\n")[2]),
        ("MODÈLE 1.PBTXT", "\ufeff" + TEXT.replace("\n", "\r\n")),
    ],
)
def test_text_as_people_save_it(name, text, tmp_path, target):
    (tmp_path / name).write_bytes(text.encode())
    assert_same(run(convert(tmp_path / name, tmp_path, target), {"x:0": X}), {"y:0": X * 2})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('input: "x"', 'input: "z"', "'y' reads 'z', which does not exist"),
        ('name: "two"', 'name: "x"', "two nodes are named 'x'"),
        ('input: "x"', 'input: "y"', "no outputs"),
        (
            'op: "Const"',
            'op: "Const" input: "^loop" } node { name: "loop" op: "Exit"',
            "lacks an input",
        ),
        ("DT_FLOAT tensor_content", "DT_DOUBLE tensor_content", "needs 8 bytes"),
        (
            'tensor_content: "\\000\\000\\000@"',
            "tensor_shape { dim { size: 99999999999 } dim { size: 1 } }",
            "256 MiB",
        ),
        ('op: "Mul"', 'op: "Mul" attr { key: "novel" value { i: 1 } }', "attribute 'novel'"),
        (
            'op: "Mul"',
            'op: "PartitionedCall" attr { key: "f" value { func { name: "g" } } }',
            "'g'",
        ),
        ("versions {", "versions ", "damaged"),
        ("node {", "item {", "it has no nodes"),
    ],
)
def test_malformed_graphs(old, new, message, tmp_path):
    (tmp_path / "model.pbtxt").write_text(TEXT.replace(old, new))
    with pytest.raises(graphport.Error, match=message) as caught:
        convert(tmp_path / "model.pbtxt", tmp_path, "ir11")
    assert not isinstance(caught.value, graphport.PluginError)


def calling(folder, callees):
    """A graph that calls f0, where function i calls each of `callees(i)`."""
    text = TEXT.replace('op: "Mul" input: "x" input: "two:0"', 'op: "f0" input: "x"') + "library {"
    for index, called in enumerate(callees):
        text += f"""function {{ ret {{ key: "b" value: "a" }}
            signature {{ name: "f{index}" input_arg {{ name: "a" }} output_arg {{ name: "b" }} }}"""
        for number, callee in enumerate(called):
            text += f'node_def {{ name: "n{number}" op: "f{callee}" input: "a" }}'
        text += "}"
    (folder / "model.pbtxt").write_text(text + "}")
    return folder / "model.pbtxt"


def test_calls_have_limits(tmp_path):
    converted = convert(calling(tmp_path, [[1, 1], []]), tmp_path, "onnx")
    assert_same(run(converted, {"x:0": X}), {"y:0": X})
    with pytest.raises(graphport.UnsupportedError, match="recursive"):
        graphport.load(calling(tmp_path, [[1], [0]]))
    with pytest.raises(graphport.UnsupportedError, match="more than 300,000 nodes"):
        graphport.load(calling(tmp_path, [*([i + 1, i + 1] for i in range(50)), []]))


def test_a_long_chain_needs_no_recursion(tmp_path):
    names = ["y", *(f"n{index}" for index in range(5000))]
    chain = (f'node {{ name: "{b}" op: "Identity" input: "{a}" }}' for a, b in pairwise(names))
    (tmp_path / "model.pbtxt").write_text(TEXT + "\n".join(chain))
    assert list(graphport.load(tmp_path / "model.pbtxt").output_types) == ["n4999:0"]


def test_outputs_are_what_nothing_reads(tmp_path):
    def build():
        x = placeholder()
        tf.split(x, 2, 1, name="halves")
        tf.math.top_k(x, name="top")
        tf.raw_ops.Assert(condition=True, data=[x])
        tf.constant(3.0)

    graph = graphport.load(write_graph(tmp_path / "saved_model.pb", build))
    assert list(graph.output_types) == ["halves:0", "halves:1", "top:0", "top:1"]


def test_a_cut_takes_its_type_from_the_node_that_reads_it(tmp_path, target):
    def build():
        decoded = tf.io.decode_raw(placeholder([], "bytes", tf.string), tf.int32, name="decoded")
        tf.reshape(decoded, [2, -1], name="y")

    path, values = write_graph(tmp_path / "model.pb", build), np.arange(6, dtype=np.int32)
    with pytest.raises(graphport.UnsupportedError, match="DecodeRaw"):
        graphport.load(path)
    converted = convert(path, tmp_path, target, inputs="decoded[6]")
    assert_same(run(converted, {"decoded:0": values}), {"y:0": values.reshape(2, 3)})


def test_an_unknown_operator_is_named_and_can_be_cut_off_or_supplied(tmp_path, target):
    path, text = tmp_path / "model.pbtxt", TEXT.replace('op: "Mul"', 'op: "Mystery"')
    path.write_text(text + 'node { name: "z" op: "Relu" input: "y" }')
    with pytest.raises(graphport.UnsupportedError, match="Mystery: node 'y'"):
        graphport.load(path)
    converted = convert(path, tmp_path, target, inputs="y[2,4]{f32}")
    assert_same(run(converted, {"y:0": X}), {"z:0": X.clip(0)})

    @graphport.extractor("Mystery")
    def mystery(b, x, y):
        return b.add(ops.Multiply(), x, y)

    plugin = offering(extractors=graphport.extractors_in(mystery))
    converted = convert(path, tmp_path, target, plugins=[plugin])
    assert_same(run(converted, {"x:0": X}), {"z:0": X.clip(0) * 2})


def test_a_default_holds_unless_the_placeholder_is_named(tmp_path, target):
    def build():
        tf.multiply(placeholder(), tf.compat.v1.placeholder_with_default(3.0, [], "k"), name="y")

    path = write_graph(tmp_path / "model.pb", build)
    assert_same(run(convert(path, tmp_path, target), {"x:0": X}), {"y:0": X * 3})
    feeds = {"x:0": X, "k:0": np.array(5, np.float32)}
    assert_same(run(convert(path, tmp_path, target, inputs="k"), feeds), {"y:0": X * 5})


def test_an_input_of_unknown_rank(tmp_path, target):
    path = write_graph(tmp_path / "model.pb", lambda: tf.abs(placeholder(None), name="y"))
    done = graphport_command("convert", path, "-o", tmp_path / f"out{SUFFIXES[target]}")
    assert_clean_failure(done, "rank", "--input 'x:0[")
    assert_same(run(convert(path, tmp_path, target, inputs="x[2,4]"), {"x:0": X}), {"y:0": abs(X)})


def test_old_graphs_write_an_unknown_shape_as_a_scalar(tmp_path):
    text = TEXT.replace('dim { size: -1 name: "batch" } dim { size: 4 }', "")
    (tmp_path / "new.pbtxt").write_text(text)
    (tmp_path / "old.pbtxt").write_text(text.replace("producer: 1000", "producer: 21"))
    old = graphport.load(tmp_path / "old.pbtxt", inputs="x[2,4]")
    assert old.output_types["y:0"].shape == (2, 4)
    with pytest.raises(graphport.Error, match="0 dimensions"):
        graphport.load(tmp_path / "new.pbtxt", inputs="x[2,4]")


def test_a_convolution_on_the_wrong_rank_names_the_node_the_shapes_and_the_flag(tmp_path):
    def build():
        tf.nn.conv2d(placeholder(None), weights(3, 3, 2, 5), 1, "SAME", name="conv")

    path = write_graph(tmp_path / "model.pb", build)
    assert len(graphport.load(path).input_types["x:0"].shape) == 4
    done = graphport_command("convert", path, "-o", tmp_path / "out.xml", "--input", "x[7,6,2]")
    assert_clean_failure(done, "'conv' (Conv2D)", "[7,6,2]", "--input")


def test_options_for_other_kinds_of_file_are_refused(tmp_path):
    (tmp_path / "model.pbtxt").write_text(TEXT)
    for option in ("tags", "signature"):
        with pytest.raises(graphport.Error, match=f"--{option}"):
            graphport.load(tmp_path / "model.pbtxt", **{option: "serve"})
