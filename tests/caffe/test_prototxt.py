"""The text of a prototxt, as people and tools write it."""

import math
import re

import numpy as np
import pytest

import graphport
from graphport import text_format
from tests.caffe.caffe_models import assert_computes, floats, recorded, single_layer, write
from tests.support.runtimes import convert

CLEAN = """\
name: "net"  # Says "hello" to { nobody.
input: "x"
input_shape {
  dim: 1
  dim: 2
  dim: 5
  dim: 5
}
layer {
  name: "conv"
  type: "Convolution"
  bottom: "x"
  top: "y"
  convolution_param {
    num_output: 3
    kernel_size: 3
    bias_term: false
  }
}
layer {
  name: "leak"
  type: "ReLU"
  bottom: "y"
  top: "y"
  relu_param {
    negative_slope: 0.25
  }
}
"""
WEIGHTS = {"conv": [floats(3, 2, 3, 3)]}
BARE = re.sub("  #.*", "", CLEAN)
SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN + "# The end",
    "blank lines": CLEAN.replace("\n", " \t\n\n"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "one line": BARE.replace("\n", " "),
    "no spaces": re.sub(r"\s*([:{}])\s*", r"\1", BARE),
    "a token on each line": re.sub(r"\s*([:{}])\s*", r"\n\1\n", BARE),
    "colons before blocks": BARE.replace(" {", ": {"),
    "angle brackets": BARE.replace("{", "<").replace("}", ">"),
    "single quotes": CLEAN.replace('"', "'"),
    "separators": BARE.replace('"\n', '";\n').replace("3\n", "3,\n"),
    "a list": re.sub(r"dim: 1[^}]*", "dim: [1, 2, 5, 5]", CLEAN),
    "input_dim": re.sub(r"input_shape \{([^}]*)\}", r"\1", CLEAN).replace("dim", "input_dim"),
    "pieces and escapes": CLEAN.replace('"conv"', r""""c\157" 'n\x76' """),
    "other numbers": CLEAN.replace("0.25", "25.e-2f").replace(": 3", ": 0x3"),
    "other booleans": CLEAN.replace("false", "False"),
    "a number for a boolean": CLEAN.replace("false", "0"),
    "a comment in GBK": "# 卷积层\n".encode("gbk") + CLEAN.encode(),
}


def written(folder, text):
    folder.mkdir()
    xml = convert(write(folder, text, WEIGHTS), folder, "ir11")
    return xml.read_bytes(), xml.with_suffix(".bin").read_bytes()


@pytest.mark.parametrize("form", SAVED)
def test_every_way_to_save_it_gives_the_same_files(tmp_path, form):
    assert SAVED[form] != CLEAN
    assert written(tmp_path / "Mödel (1)", SAVED[form]) == written(tmp_path / "clean", CLEAN)


@pytest.mark.parametrize("name", ["V0", "V1"])
def test_older_syntax_from_windows_matches_caffe(tmp_path, name):
    case = recorded()[name]
    text = "\ufeff" + case.prototxt.replace("\n", "\r\n").replace('"', "'").replace(" {", ": {")
    assert_computes(write(tmp_path, text, case.caffemodel), "onnx", case.feeds, case.outputs)


def test_values():
    text = r"a: [1, -2, 010, 1e3, .5, -inf] b { c: WORD c: 'é\n#' } b <> d: []"
    assert text_format.parse(text) == {
        "a": [1, -2, 8, 1000, 0.5, -math.inf],
        "b": [{"c": ["WORD", "é\n#"]}, {}],
        "d": [],
    }


def test_infinity_without_a_sign_is_a_number(tmp_path, target):
    feeds = {"x": floats(2, 3)}
    path = write(tmp_path, single_layer("Clip", "clip_param { min: 0.5 max: inf }", feeds))
    assert_computes(path, target, feeds, {"y": np.maximum(feeds["x"], 0.5)})


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dim: 2", "dim: $CHANNELS", "line 5, column 8: $CHANNELS is a placeholder"),
        ("dim: 2", "dim: ${C}", "line 5, column 8: ${C} is a placeholder"),
        ("dim: 2", "dim 2", "line 5, column 7: expected ':' or '{' after 'dim'"),
        ("0.25", "0,25", "line 26, column 23: expected a field's name, not '25'"),
        ("0.25", "0.2.5", "line 26, column 21: 0.2.5 is malformed"),
        ('"leak"', '"leak', "line 21, column 9: expected a value, not a quote that is not closed"),
        ('"leak"', "“leak”", "line 21, column 9: expected a value, not '“'"),
        ("false\n  }", "false", "line 9, column 7: this block has no closing '}'"),
        ("false\n", "false }\n", "line 19, column 1: expected a field's name, not '}'"),
    ],
)
def test_a_mistake_gets_its_line_and_column(tmp_path, ending, old, new, words):
    path = write(tmp_path, "\ufeff" + CLEAN.replace(old, new).replace("\n", ending))
    with pytest.raises(graphport.ModelError, match=re.escape(f"{path}: {words}")):
        graphport.load(path)


def test_a_dollar_in_a_comment_or_a_name_is_no_placeholder(tmp_path):
    text = "# Run $CAFFE_ROOT/tools.\n" + CLEAN.replace('"y"', '"$y"')
    assert list(graphport.load(write(tmp_path, text, WEIGHTS)).output_types) == ["$y"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(CLEAN.encode("utf-16"), "save it as UTF-8", id="UTF-16"),
        pytest.param("a {" * 10_000, "nested more than 32 deep", id="deep"),
        pytest.param(" " * (text_format.MAX_BYTES + 1), "at most 8 MiB", id="large"),
        ('net: "train_val.prototxt" base_lr: 0.01', "this is a solver"),
        ("# Nothing yet.", "has no layers"),
        ("layer { type: 'ReLU' } layers { type: RELU }", "mixes 'layer' with the older 'layers'"),
        ("layer { name: 'a' top: 'y' }", "layer 'a': it has no type"),
        ("layer { type: 'ReLU' top: 3 }", "layer number 1: the field 'top' is 3"),
        ("input: 'x' input_dim: 1 layer { type: 'ReLU' }", "four input_dim"),
        ("speed: 3 layer { type: 'ReLU' }", "unknown field 'speed'"),
        ("layer { name: 'a' type: 'ReLU' bottom: 'x' top: 'y' }", "bottom 'x' is neither"),
    ],
)
def test_what_is_not_a_network_is_refused(tmp_path, text, words):
    path = write(tmp_path, text)
    with pytest.raises(graphport.ModelError, match=words) as raised:
        graphport.load(path)
    assert raised.value.file == str(path)


@pytest.mark.filterwarnings("error")
def test_a_backslash_that_starts_no_escape_stands_for_itself():
    parsed = text_format.parse(r'source: "C:\data\xyz\\\101\x42"')
    assert parsed == {"source": [r"C:\data\xyz\AB"]}
