"""Caffemodels of every age and fork, and weights that do not suit the prototxt."""

import re
import tracemalloc

import numpy as np
import pytest

import graphport
from graphport import Context, SourceFile
from graphport_caffe.runner import OpenCVSession
from tests.caffe.caffe_models import (
    assert_computes,
    blob,
    field,
    floats,
    number_field,
    single_layer,
    stored_layer,
    write,
)
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import assert_same, convert

# The matrix is large enough to be left in the file, and the bias is not. Both are exact in f16.
X = floats(2, 40)
W, B = (floats(*shape).astype(np.float16).astype(np.float32) for shape in ((20, 40), (20,)))
NET = single_layer("InnerProduct", "inner_product_param { num_output: 20 }", {"x": X})
PLAIN = stored_layer("it", [W, B])


def blobs(number, encode):
    return b"".join(field(number, encode(array)) for array in (W, B))


def present(encode):
    return field(100, field(1, "it"), blobs(7, encode))


def old(array):
    return blob(array, old=True)


def shape_of(array):
    return field(7, *(number_field(1, size) for size in array.shape))


STORED = {
    "V1": field(2, field(4, "it"), number_field(5, 14), blobs(6, old)),
    "V1 with a fork's type": field(2, field(4, "it"), number_field(5, 9001), blobs(6, old)),
    "V0": field(2, field(1, field(1, "it"), field(2, "innerproduct"), blobs(50, old))),
    "four axes": present(old),
    "doubles": present(lambda a: blob(a.astype(np.float64))),
    "gradients": present(lambda a: blob(a) + field(6, (-a).tobytes())),
    "unpacked": present(lambda a: shape_of(a) + b"".join(b"\x2d" + v.tobytes() for v in a.flat)),
    "raw halves": present(
        lambda a: shape_of(a) + number_field(10, 2) + field(12, a.astype(np.float16).tobytes())
    ),
    "a fork's fields": field(100, field(1, "it"), field(149, b"\xff" * 5000), blobs(7, blob)),
    "training layers": stored_layer("data", [], "Data")
    + PLAIN
    + stored_layer("aux", [floats(3, 3)], "InnerProduct")
    + field(100, field(1, "centers"), field(7, shape_of(W))),
}


@pytest.mark.parametrize("form", STORED)
def test_every_form_of_caffemodel_is_read(tmp_path, form):
    assert_computes(write(tmp_path, NET, STORED[form]), "onnx", {"x": X}, {"y": X @ W.T + B})


@pytest.mark.parametrize(
    ("weights", "has"),
    [
        ({"it": [W.T, B]}, "[40,20] and [20]"),
        ({"it": [W[:, :30], B]}, "[20,30] and [20]"),
        ({"it": [W, B[:1]]}, "[20,40] and [1]"),
        ({"it": [W]}, "[20,40]"),
        ({"it": [W, B, B]}, "[20,40] and [20] and [20]"),
        ({"It": [W, B]}, "none under this layer's name"),
    ],
)
def test_weights_that_do_not_fit_name_the_layer_and_both_shapes(tmp_path, weights, has):
    words = (
        f"'it' (InnerProduct): it needs weights [20,40] and [20], but net.caffemodel has {has}\n"
    )
    with pytest.raises(graphport.ModelError, match=re.escape(words)):
        graphport.load(write(tmp_path, NET, weights))


def test_a_misfit_leaves_earlier_output_alone(tmp_path):
    path = write(tmp_path, NET, PLAIN)
    output = convert(path, tmp_path, "onnx")
    before = output.read_bytes()
    done = graphport_command("convert", path, "-o", output, "--input", "x[2,41]")
    assert_clean_failure(done, path.name, "'it'", "[20,41]", "[20,40]", "input shapes")
    assert output.read_bytes() == before


def test_weights_that_are_cut_off_may_be_missing(tmp_path):
    more = 'layer { name: "new" type: "PReLU" bottom: "y" top: "z" }'
    path = write(tmp_path, NET + more, PLAIN)
    assert_computes(path, "onnx", {"x": X}, {"y": X @ W.T + B}, outputs=["y"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        pytest.param(PLAIN[:2000], "truncated", id="truncated"),
        pytest.param(NET.encode(), "not a caffemodel", id="prototxt"),
        (b"<!DOCTYPE html><title>Sign in</title>", "not a caffemodel"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        pytest.param(present(shape_of), r"the shape \[20, 40\], but 0 values", id="no values"),
    ],
)
def test_a_damaged_caffemodel_is_named(tmp_path, data, words):
    path = write(tmp_path, NET, data)
    with pytest.raises(graphport.ModelError, match=words) as raised:
        graphport.load(path)
    assert raised.value.file == str(path.with_suffix(".caffemodel"))


def test_weights_in_the_prototxt(tmp_path):
    fields = "blobs { shape { dim: 3 } data: [1, -2, 0.5] }"
    x = floats(2, 3)
    path = write(tmp_path, single_layer("Scale", fields, {"x": x}))
    assert_computes(path, "onnx", {"x": x}, {"y": x * np.float32([1, -2, 0.5])})


def chain(*layers):
    """Square InnerProducts without a bias, each given as its name and more fields."""
    lines = [
        f'layer {{ name: "{name}" type: "InnerProduct" bottom: "t{index}" top: "t{index + 1}" '
        f"inner_product_param {{ num_output: 40 bias_term: false }} {fields} }}"
        for index, (name, fields) in enumerate(layers)
    ]
    return "\n".join(['input: "t0" input_shape { dim: 2 dim: 40 }', *lines])


FIRST, SECOND = floats(40, 40), floats(40, 40, seed=1)


def test_layers_of_one_name_get_their_weights_in_order(tmp_path, target):
    text = (
        chain(("fc", ""), ("fc", "")) + 'layer { name: "fc" type: "ReLU" bottom: "t2" top: "t2" }'
    )
    stored = b"".join(stored_layer("fc", [w], "InnerProduct") for w in (FIRST, SECOND))
    path = write(tmp_path, text, stored + stored_layer("fc", [], "ReLU"))
    expected = {"t2": (X @ FIRST.T @ SECOND.T).clip(0)}
    assert_computes(path, target, {"t0": X}, expected)
    assert_same({"t2": OpenCVSession(path, None, Context()).run({"t0": X})[0]}, expected)


def test_a_nameless_layer_does_not_get_the_weights_under_its_tops_name(tmp_path):
    path = write(tmp_path, chain(("", "")), {"t1": [FIRST]})
    with pytest.raises(graphport.ModelError, match=r"'t1'.*needs weights \[40,40\]"):
        graphport.load(path)


@pytest.mark.parametrize("name", ["fc", ""])
def test_more_stored_namesakes_than_layers_are_an_error(tmp_path, name):
    stored = stored_layer(name, [FIRST], "InnerProduct") * 3
    with pytest.raises(graphport.Error, match="its weights are not clear"):
        graphport.load(write(tmp_path, chain((name, ""), (name, "")), stored))


def test_a_namesake_without_weights_is_an_error(tmp_path):
    path = write(
        tmp_path, chain(("fc", ""), ("fc", "")), stored_layer("fc", [FIRST], "InnerProduct")
    )
    with pytest.raises(graphport.ModelError, match=r"'fc'.*needs weights \[40,40\]"):
        graphport.load(path)


@pytest.mark.parametrize(
    "weights", [{"a": [FIRST]}, {"b": [FIRST]}, {"a": [SECOND], "b": [FIRST]}], ids=" ".join
)
def test_shared_weights_are_the_last_that_are_stored(tmp_path, weights):
    text = chain(("a", "param { name: 'w' }"), ("b", "param { name: 'w' }"))
    assert_computes(
        write(tmp_path, text, weights), "onnx", {"t0": X}, {"t2": X @ FIRST.T @ FIRST.T}
    )


def test_only_permissive_sharing_reshapes(tmp_path):
    text = NET.replace("20 }", "20 bias_term: false } param { name: 'w' }")
    text += """layer { name: "back" type: "InnerProduct" bottom: "y" top: "z"
        param { name: 'w' MODE } inner_product_param { num_output: 40 bias_term: false } }"""
    path = write(tmp_path, text.replace("MODE", "share_mode: PERMISSIVE"), {"it": [W]})
    assert_computes(path, "onnx", {"x": X}, {"z": X @ W.T @ W.reshape(40, 20).T})
    with pytest.raises(graphport.ModelError, match=r"'back'.*\[40,20\].*\[20,40\]"):
        graphport.load(write(tmp_path, text.replace("MODE", "")))


def test_weights_stay_in_the_file(tmp_path, target, monkeypatch):
    size, count = 256, 16
    text = f"input: 't-1' input_shape {{ dim: [1, {size}, 4, 4] }}"
    weights = {}
    for n in range(count):
        text += f"""
            layer {{ name: "c{n}" type: "Convolution" bottom: "t{n - 1}" top: "t{n}"
                convolution_param {{ num_output: {size} kernel_size: 3 pad: 1 bias_term: 0 }} }}
            layer {{ name: "s{n}" type: "Scale" bottom: "t{n}" top: "t{n}" }}"""
        weights |= {f"c{n}": [floats(size, size, 3, 3, seed=n)], f"s{n}": [floats(size, seed=n)]}
    path = write(tmp_path, text, weights)
    total = path.with_suffix(".caffemodel").stat().st_size
    convert(path, tmp_path, target, outputs=["t0"])  # So that nothing is left to import.

    lengths, read = [], SourceFile.read

    def counting(*arguments):
        lengths.append(len(data := read(*arguments)))
        return data

    with monkeypatch.context() as patch:
        patch.setattr(SourceFile, "read", counting)
        graphport.load(path)
    assert sum(lengths) < total / 20

    tracemalloc.start()
    try:
        convert(path, tmp_path, target)
        assert tracemalloc.get_traced_memory()[1] < total / 3
    finally:
        tracemalloc.stop()
