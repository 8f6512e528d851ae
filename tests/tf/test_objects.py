"""TensorFlow's and Keras's objects as sources."""

import os
import tempfile

import numpy as np
import pytest

import graphport
from graphport import DType, InputSpec, ModelError, UnsupportedError, UsageError
from graphport_mo import convert_model
from tests.support.runtimes import assert_same, run_in_memory, run_ir
from tests.tf.tf_graphs import tf, weights

X, W = weights(2, 4), weights(4, 3)


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return pytest.importorskip(request.param)


def assert_converts(source, feeds, expected, target="onnx", **options):
    report = graphport.convert(source, to=target, **options)
    assert (list(report.inputs), list(report.outputs)) == (list(feeds), list(expected))
    assert_same(run_in_memory(report, feeds), {k: np.asarray(v) for k, v in expected.items()})
    return report


def frozen_graph():
    with tf.Graph().as_default() as graph:
        tf.nn.relu(tf.compat.v1.placeholder(np.float32, [None, 4], "x") @ W, "y")
    return graph


@pytest.mark.parametrize("form", ["graph", "proto", "bytes", "text"])
def test_a_graph(form):
    proto = (graph := frozen_graph()).as_graph_def()
    forms = {"proto": proto, "bytes": proto.SerializeToString(), "text": str(proto).encode()}
    assert_converts(forms.get(form, graph), {"x:0": X}, {"y:0": np.maximum(X @ W, 0)})


def scaled():
    w = tf.Variable(W)

    def function(z, a, gain=2.0):
        return {"sum": z @ w + a * gain, "abs": tf.abs(a)}

    return function


FEEDS = {"z": X, "a": weights(3)}
EXPECTED = {"abs": abs(FEEDS["a"]), "sum": X @ W + FEEDS["a"] * 2}
SPECS = [tf.TensorSpec([None, 4]), tf.TensorSpec([3])]


def test_a_function_with_a_signature(target):
    assert_converts(tf.function(scaled(), input_signature=SPECS), FEEDS, EXPECTED, target)


def test_a_concrete_function_keeps_its_python_arguments():
    function = tf.function(scaled())
    assert_converts(
        function.get_concrete_function(*SPECS, gain=0.0), FEEDS, EXPECTED | {"sum": X @ W}
    )


def test_a_function_without_a_signature_is_traced_with_the_given_inputs():
    function = tf.function(scaled())
    assert_converts(function, FEEDS, EXPECTED, inputs={"a": [3], "z": [None, 4]})
    with pytest.raises(UsageError, match=r"(?s)^<tf.function>: .*argument 'a'.*inputs=\{'z'"):
        graphport.load(function, inputs={"z": [2, 4]})
    with pytest.raises(ModelError, match=r"^<tf.function>: TensorFlow cannot trace it: Dimensions"):
        graphport.load(function, inputs={"z": [2, 5], "a": [3]})


def test_nested_arguments_and_results():
    function = tf.function(lambda pair: (pair["u"] - pair["v"], [pair["v"] * 2]))
    specs = {key: tf.TensorSpec([2], tf.int32, key) for key in "vu"}
    u, v = np.int32([5, 9]), np.int32([1, 2])
    expected = {"output_0": u - v, "output_1": v * 2}
    assert_converts(function.get_concrete_function(specs), {"u": u, "v": v}, expected)
    inputs = [InputSpec("n", [2], DType.i32)]
    assert_converts(tf.function(lambda n: n // 2), {"n": u}, {"output_0": u // 2}, inputs=inputs)


def test_a_loaded_signature(tmp_path):
    root = tf.Module()
    root.w = tf.Variable(W)
    serve = tf.function(lambda x: {"y": x @ root.w}, input_signature=SPECS[:1])
    tf.saved_model.save(root, str(tmp_path), serve)
    loaded = tf.saved_model.load(str(tmp_path))
    assert_converts(loaded.signatures["serving_default"], {"x": X}, {"y": X @ W})


def test_converting_leaves_a_function_s_variables_alone():
    total = tf.Variable([1.0, 2.0])
    function = tf.function(lambda x: total.assign_add(x), input_signature=[tf.TensorSpec([2])])
    assert len(graphport.convert(function, to="ir11").state) == 1
    assert total.numpy().tolist() == [1, 2]


def test_what_a_function_cannot_be():
    ragged = tf.function(lambda x: x.values, input_signature=[tf.RaggedTensorSpec([2, None])])
    with pytest.raises(UnsupportedError, match="takes a RaggedTensorSpec"):
        graphport.load(ragged)
    with pytest.raises(ModelError, match="returns no tensor"):
        graphport.load(tf.function(lambda x: None), inputs={"x": [1]})
    with pytest.raises(UsageError, match="--signature is not for a function"):
        graphport.load(tf.function(lambda x: x + 1), inputs={"x": [1]}, signature="a")


def two_headed(keras):
    class Cube(keras.layers.Layer):
        def call(self, x):
            return x * x * x

    z, a = keras.Input((4,), name="z"), keras.Input((4,), name="a")
    hidden = keras.layers.Dropout(0.5)(keras.layers.Dense(3)(z))
    return keras.Model([z, a], [Cube(name="cube")(hidden), keras.layers.ReLU(name="a_relu")(a)])


def test_a_keras_model_with_a_layer_of_its_own(keras):
    model, feeds = two_headed(keras), {"z": X, "a": -X}
    environment = dict(os.environ)
    assert_converts(model, feeds, dict(zip(["cube", "a_relu"], model([X, -X]), strict=True)))
    assert os.environ == environment


def test_a_subclassed_model_is_traced_with_the_given_inputs(keras):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(3)

        def call(self, x, shift, training=None):
            return self.dense(x) + shift

    model, feeds = Net(), {"x": X, "shift": weights(3)}
    inputs = {"x": [None, 4], "shift": [3]}
    with pytest.raises(ModelError, match=r"^<Keras model>: it has no weights yet"):
        graphport.load(model, inputs=inputs)
    expected = {"output_0": model(X, shift=tf.constant(feeds["shift"]))}
    assert_converts(model, feeds, expected, inputs=inputs)


def test_convert_model_takes_objects_and_mo_s_shapes():
    model = convert_model(tf.function(scaled()), input_shape=[[2, 4], [3]])
    assert_same(run_ir(model, FEEDS), EXPECTED)
    model = convert_model(frozen_graph().as_graph_def(), input="x[2,4]")
    assert_same(run_ir(model, {"x": X}), {"y:0": np.maximum(X @ W, 0)})


@pytest.mark.slow
def test_a_keras_model_is_verified_and_named_as_its_file_is(tmp_path, monkeypatch):
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3)])
    model.save(tmp_path / "m.keras")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    report = graphport.convert(model, to="ir11", verify=True, batch=2, fp16=True)
    assert report.findings["verify"].passed
    filed = graphport.convert((tmp_path / "m.keras").read_bytes(), to="ir11", batch=2)
    assert (filed.inputs, filed.outputs) == (report.inputs, report.outputs)
    assert [path for path in scratch.iterdir() if "graphport" in path.name] == []


@pytest.mark.slow
def test_a_keras_model_on_another_backend_goes_through_a_keras_file(monkeypatch):
    keras = pytest.importorskip("keras")
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    model = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3, name="y")])
    assert_converts(model, {"x": X}, {"y": X @ model.get_weights()[0]})
    with pytest.raises(ModelError, match=r"^<Keras model>: Keras cannot load it.*Cube"):
        graphport.load(two_headed(keras))
