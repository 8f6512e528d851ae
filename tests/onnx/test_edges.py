"""Valid models at the edges of ONNX's definition."""

import numpy as np
import onnx
import pytest
from onnx import helper

import graphport
from tests.onnx.onnx_models import Fixed, assert_converts, floats, parse, single_node, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

END = 2**63 - 1


@pytest.mark.parametrize("training", [0, 1])
def test_a_batch_normalized_vector_has_one_channel(training, target, tmp_path):
    numbers = (2.0, -1.0, 0.5, 3.0)
    parameters = [Fixed([number], np.float32) for number in numbers]
    settings = {"training_mode": training, "outputs": 1 + 2 * training}
    model, feeds = single_node("BatchNormalization", floats(7), *parameters, **settings)
    x = feeds["x0"]
    mean, variance = (x.mean(), x.var()) if training else numbers[2:]
    y = run(convert(write(tmp_path, model), tmp_path, target), feeds)["y0"]
    assert_same({"y": y}, {"y": np.float32((x - mean) / np.sqrt(variance + 1e-5) * 2 - 1)})


def test_names_need_not_be_utf8(target, tmp_path):
    model = parse("(float[rowZ] x) => (float[?] y) { [nodeZ] innerZ = Add(x, wZ) y = Abs(innerZ) }")
    model.graph.initializer.append(helper.make_tensor("wZ", onnx.TensorProto.FLOAT, [], [-2]))
    data = model.SerializeToString()
    for name in (b"row", b"node", b"inner", b"w"):
        data = data.replace(name + b"Z", name + b"\xfc")
    (source := tmp_path / "latin.onnx").write_bytes(data)
    x = floats(4)
    assert_same(run(convert(source, tmp_path, target), {"x": x}), {"y": np.abs(x - 2)})


def test_private_attributes_mean_nothing(target, tmp_path):
    assert_converts(*single_node("Elu", floats(5), alpha=0.3, __line=12), tmp_path, target)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "bounds", [(-6, -END, -1), (-9, -7, -2), (-6, 0, -1), (-5, -6, -1), (3, END, -1)], ids=str
)
def test_backward_slices(bounds, dynamic, tmp_path):
    start, stop, step = (Fixed([bound]) for bound in bounds)
    model, feeds = single_node("Slice", floats(5), start, stop, Fixed([0]), step, dynamic=dynamic)
    assert_converts(model, feeds, tmp_path, "onnx")
    (y,) = graphport.evaluate(graphport.load(write(tmp_path, model)), [feeds["x0"]])
    assert_same({"y0": y}, run_onnx(model.SerializeToString(), feeds))


def test_an_old_resize_that_shrinks_one_axis_and_barely_stretches_another(target, tmp_path):
    scales = Fixed([1, 1, 0.5, 1.2], np.float32)
    assert_converts(*single_node("Resize", floats(1, 2, 4, 4), scales, opset=10), tmp_path, target)


def described():
    model = parse("(float[2] x) => (float[2] y, float[2] z) { y = Abs(x) z = Neg(x) }")
    model.doc_string, model.domain, model.model_version = "Tells cats.", "org.example", 2**40 + 3
    model.graph.doc_string = "The graph."
    model.graph.input[0].type.denotation = "IMAGE"
    for owner in (model, model.graph, *model.graph.input, *model.graph.output):
        owner.metadata_props.add(key="kind", value=getattr(owner, "name", "whole"))
    for info in (*model.graph.input, *model.graph.output):
        info.doc_string = f"About {info.name}."
    return model


def test_the_description_is_kept(tmp_path):
    model = described()
    converted = onnx.load(convert(write(tmp_path, model), tmp_path, "onnx"))
    for field in ("doc_string", "domain", "model_version", "metadata_props"):
        assert getattr(converted, field) == getattr(model, field)
    for field in ("name", "doc_string", "metadata_props", "input", "output"):
        assert getattr(converted.graph, field) == getattr(model.graph, field)


def test_the_description_of_a_tensor_goes_with_it(tmp_path):
    converted = convert(write(tmp_path, described()), tmp_path, "onnx", outputs=["y"])
    assert b"About y" in converted.read_bytes()
    assert b"About z" not in converted.read_bytes()


@pytest.mark.parametrize("outputs", [["y"], ["y", "x"], ["few"]], ids=str)
def test_a_size_beyond_its_range_stops_the_run(outputs, tmp_path):
    model = parse(
        """(float[?,?] x) => (float[?,?] y, bool[2] few) {
            y = Slice(x, zero, nine, zero) sizes = Shape(x) few = Less(sizes, nine)
        }""",
        zero=[0],
        nine=[9],
    )
    source, output = write(tmp_path, model), tmp_path / "out.onnx"
    report = graphport.convert(source, output, inputs=["x[2..8,..4]"], outputs=outputs)
    assert not report.warnings
    for shape in [(2, 4), (8, 0)]:
        x = floats(*shape)
        expected = run_onnx(source, {"x": x}) | {"x": x}
        assert_same(run(output, {"x": x}), {name: expected[name] for name in outputs})
    for shape in [(1, 4), (12, 1), (9, 0), (3, 5)]:
        with pytest.raises(Exception, match=r"the shape of x must be within \[2..8,..4\]"):
            run(output, {"x": floats(*shape)})


def test_verification_is_not_misled_by_the_optimizer(tmp_path):
    """With it, onnxruntime would merge the source's two quantizers."""
    model = parse(
        """(float[64] x) => (float[64] y) {
            a = QuantizeLinear(x, coarse, zero) b = DequantizeLinear(a, coarse, zero)
            c = QuantizeLinear(b, fine, zero) y = DequantizeLinear(c, fine, zero)
        }""",
        coarse=np.float32(2),
        fine=np.float32(0.125),
        zero=np.uint8(128),
    )
    assert convert(write(tmp_path, model), tmp_path, "onnx", verify=True).exists()


def test_the_open_size_of_an_empty_reshape(target, tmp_path):
    """onnxruntime takes such a shape only as an input."""
    x, shape = floats(0, 6, 4), np.array([0, 3, -1])
    given, feeds = single_node("Reshape", x, shape, allowzero=1)
    fixed, _ = single_node("Reshape", x, Fixed(shape), allowzero=1)
    got = run(convert(write(tmp_path, fixed), tmp_path, target), {"x0": x})
    assert_same(got, run_onnx(given.SerializeToString(), feeds))


@pytest.mark.parametrize("axes", [[1], [-1, 0]])
def test_an_empty_slice_keeps_its_other_sizes(axes, target, tmp_path):
    text = "(float[?,3,?] x) => (float[] y) { t = Slice(x, a, b) u = Unsqueeze(t, c) y = Neg(u) }"
    assert_converts(parse(text, a=[2], b=[1], c=axes), {"x": floats(4, 3, 5)}, tmp_path, target)


@pytest.mark.parametrize(
    "case",
    [
        single_node("Transpose", floats(1, 0, 3), perm=[1, 2, 0]),
        single_node("Expand", floats(1, 3), Fixed([0, 1])),
    ],
)
def test_an_empty_result_that_may_be_resized(case, target, tmp_path):
    assert_converts(*case, tmp_path, target, keep_shape_ops=True)
