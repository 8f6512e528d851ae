"""What the old targets refuse, and how they say so."""

import subprocess
import sys

import pytest

import graphport
import graphport_ops as ops
from graphport import testing
from tests.old.old_runtimes import convert, save
from tests.onnx.onnx_models import parse, write
from tests.support.commands import assert_clean_failure, graphport_command

RELU = "(float[1,3,4,4] x) => (y) { y = Relu(x) }"


def refusal(text, folder, dialect, **options):
    with pytest.raises(graphport.UnsupportedError) as caught:
        convert(write(folder, parse(text)), folder, dialect, **options)
    assert not (folder / "old.xml").exists()
    return str(caught.value)


def test_dynamic_shapes_ask_for_input(tmp_path, dialect):
    message = refusal("(float[N,3,?,8] image) => (y) { y = Relu(image) }", tmp_path, dialect)
    assert "--input 'image[N,3,N,8]'" in message


def test_the_command_names_the_node_the_reason_and_a_target(tmp_path):
    source = write(tmp_path, parse("(float[2,3] x) => (y) { [nearest] y = Round(x) }"))
    done = graphport_command("convert", source, "-o", tmp_path / "m.xml", "--to", "ir7")
    assert_clean_failure(done, source.name, "'nearest'", "IR 7 has no Round", "is --to ir10.")


def test_the_target_that_is_named_may_be_ir11(tmp_path, dialect):
    message = refusal("(float[2,3] x) => (y) { [found] y = NonZero(x) }", tmp_path, dialect)
    assert "'found'" in message and "is --to ir11." in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[2] x, float[2] idle) => (y) { y = Abs(x) }", "the input 'idle'"),
        ("(double[2] x) => (y) { y = Abs(x) }", "the input 'x' is f64"),
        ("(float[2] x) => (y, s) { y = Abs(x) s = Shape(x) }", "the output 's'"),
    ],
)
def test_an_interface_that_cannot_be_kept(tmp_path, dialect, text, words):
    assert words in refusal(text, tmp_path, dialect)


def test_keeping_shape_operators_is_named_as_a_cause(tmp_path, dialect):
    text = """(float[1,2,4,4] x) => (y) <int64[1] a = {-1}, int64[1] z = {-9}, int64[1] k = {3}>
              { y = Slice(x, a, z, k, a) }"""
    assert "--keep-shape-ops" in refusal(text, tmp_path, dialect, keep_shape_ops=True)
    assert convert(tmp_path / "source.onnx", tmp_path, dialect).exists()


class Unheard(ops.Exp):
    """Another plugin's operator, which only shares its base class with one that is known."""


def test_an_unknown_operator_is_not_taken_for_its_base(tmp_path, dialect):
    graph = testing.build(lambda b, x: b.add(Unheard(), x), "x[2,3]")
    with pytest.raises(graphport.UnsupportedError, match="has no Unheard"):
        save(graph, tmp_path, dialect)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"to": "ir11", "ir_opset": 1}, "--ir-opset only applies to ir10"),
        ({"to": "ir10", "ir_cubic_area": True}, "--ir-cubic-area only applies to ir7"),
        ({"to": "ir10", "ir_opset": 3}, "--ir-opset"),
        ({"to": "ir7", "verify": True}, "--verify cannot run IR 7"),
    ],
)
def test_options_that_do_not_suit_the_target(tmp_path, options, words):
    with pytest.raises(graphport.UsageError, match=words):
        graphport.convert(write(tmp_path, parse(RELU)), tmp_path / "m.xml", **options)


def test_resizing_runs_before_shapes_are_renamed():
    order = graphport_command("passes").stdout
    assert order.index("interpolate-to-interp-or-resample") < order.index("shapeof-to-shape")


def test_other_targets_import_nothing_of_the_old_ones(tmp_path):
    program = """if True:
        import sys, graphport
        for output in ("m.xml", "m.onnx"):
            graphport.convert("source.onnx", output)
        print("graphport_openvino.old.dialects" in sys.modules)
    """
    write(tmp_path, parse(RELU))
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"False\n"
