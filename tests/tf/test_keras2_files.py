"""Files of Keras 2: loaded by Keras 2, once their configuration has been checked."""

import json
import sys
import zipfile

import numpy as np
import pytest

import graphport
from graphport import Context
from graphport_tf.keras import allowlist
from graphport_tf.runner.sessions import open_session
from tests.support.runtimes import assert_same, convert, run
from tests.support.stateful import assert_calls
from tests.tf.tf_files import X
from tests.tf.tf_graphs import tf, weights

h5py = pytest.importorskip("h5py")
keras = pytest.importorskip("tf_keras")
layers = keras.layers

each_format = pytest.mark.parametrize("name", ["model.h5", "model.keras"])


def seeded(model):
    model.set_weights([weights(*w.shape, low=0.1) for w in model.weights])
    return model


def unlike_keras_3():
    """Keras 3 has another hard_sigmoid, merges masks otherwise, and lacks TFOpLambda."""
    z, a = (keras.Input((4,), name=name) for name in "za")
    merged = layers.Add()([layers.Embedding(5, 3, mask_zero=True)(each) for each in (z, a)])
    gate = layers.Dense(2, "hard_sigmoid", name="gate", kernel_regularizer="l2")(a - 1.5)
    mean = layers.GlobalAveragePooling1D(name="mean")(merged)
    mixed = layers.ReLU(name="mixed")(tf.concat([gate[:, ::-1], mean], 1))
    model = seeded(keras.Model([z, a], [mixed, mean, gate]))
    model.compile("adam", "mse")
    feeds = {"z": np.float32([[1, 2, 0, 0], [4, 0, 0, 0]]), "a": np.float32([[3, 1, 2, 0]] * 2)}
    return model, feeds, dict(zip(model.output_names, model([*feeds.values()]), strict=True))


def outputs_of_the_runner(path, feeds):
    session = open_session(path, None, Context())
    return dict(zip(session.interface.outputs, session.run(feeds), strict=True))


@each_format
def test_the_runner_runs_keras_2(name, tmp_path):
    model, feeds, expected = unlike_keras_3()
    model.save(tmp_path / name)
    assert_same(outputs_of_the_runner(tmp_path / name, feeds), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("model.h5", "ir11"), ("model.keras", "onnx")])
def test_a_conversion_matches_keras_2(name, target, tmp_path):
    model, feeds, expected = unlike_keras_3()
    model.save(tmp_path / name)
    assert_same(run(convert(tmp_path / name, tmp_path, target), feeds), expected)


@pytest.mark.slow
def test_recurrent_layers_convert_and_verify(tmp_path):
    stack = [layers.Bidirectional(layers.LSTM(3, return_sequences=True)), layers.GRU(2, name="y")]
    model = seeded(keras.Sequential([keras.Input((None, 4), name="x"), *stack]))
    model.save(tmp_path / "model.h5")
    converted = convert(tmp_path / "model.h5", tmp_path, "onnx", verify=True)
    assert_same(run(converted, {"x": X[None]}), {"y": model(X[None])})


@pytest.mark.slow
def test_a_stateful_layer_keeps_its_state(target, tmp_path):
    given = keras.Input((3, 4), batch_size=1, name="x")
    both_ways = layers.Bidirectional(layers.GRU(3, stateful=True, return_sequences=True))
    model = keras.Model(given, layers.LSTM(2, stateful=True, name="y")(both_ways(given)))
    model.save(tmp_path / "model.h5")
    calls = [{"x": x} for x in np.random.default_rng(0).normal(size=(3, 1, 3, 4)).astype("f")]
    expected = [{"y": model(feeds["x"]).numpy()} for feeds in calls]
    assert_calls(convert(tmp_path / "model.h5", tmp_path, target, verify=True), calls, expected)


def edited(path, edit):
    """Save a Dense and a TFOpLambda, and let `edit` change the configurations of the two."""

    def changed(text):
        config = json.loads(text)
        edit(*config["config"]["layers"][1:])
        return json.dumps(config)

    x = keras.Input((4,), name="x")
    seeded(keras.Model(x, tf.abs(layers.Dense(4, name="dense")(x)))).save(path)
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file.attrs["model_config"] = changed(file.attrs["model_config"])
        return path
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, changed(data) if name == "config.json" else data)
    return path


def setting(**settings):
    return lambda dense, _: dense["config"].update(settings)


def named(class_name, config=None, **keys):
    return {"class_name": class_name, "config": config or {}, "registered_name": None, **keys}


UNLISTED = {
    "the function 'io.write_file'": lambda _, op: op["config"].update(function="io.write_file"),
    "the function 'py_function'": lambda _, op: op.update(
        named("SlicingOpLambda", {"function": "py_function"})
    ),
    "the operator 'ReadFile'": lambda _, op: op.update(
        named("TensorFlowOpLayer", {"node_def": {"op": "ReadFile"}})
    ),
    "the class 'InstanceMethod'": lambda _, op: op.update(named("InstanceMethod")),
    "the class 'StringLookup'": lambda dense, _: dense.update(class_name="StringLookup"),
    "the class 'Lambda'": lambda dense, _: dense.update(
        named("TimeDistributed", {"layer": named("Lambda")})
    ),
    "the class '__lambda__'": lambda _, op: op["inbound_nodes"].append([named("__lambda__")]),
    "the class 'function'": setting(activation=named("function", "getcwd", module="os")),
    "the class 'get_file'": setting(activation=named("Dense", registered_name="get_file")),
    "the module 'this'": setting(bias_initializer=named("Zeros", module="this")),
    "the module 'keras_cv'": setting(bias_initializer=named("Zeros", module="keras_cv")),
    "the activation 'deserialize'": setting(activation="deserialize"),
    "sparse or ragged": lambda _, op: op["inbound_nodes"].append(["_COMPOSITE_TYPE", "{}"]),
}


@each_format
def test_what_is_not_listed_never_reaches_keras(name, tmp_path, monkeypatch):
    monkeypatch.delattr(keras.models, "load_model")
    for message, edit in UNLISTED.items():
        with pytest.raises(graphport.UnsupportedError, match=rf"(?s){message}.*model\.export"):
            open_session(edited(tmp_path / name, edit), None, Context())


@each_format
def test_a_lambda_layer_does_not_run(name, tmp_path):
    mark = tmp_path / "touched"
    code = layers.Lambda(
        lambda x, mark: (open(mark, "w").close(), x)[1], name="code", arguments={"mark": str(mark)}
    )
    keras.Sequential([keras.Input((4,)), code]).save(tmp_path / name)
    mark.unlink()
    with pytest.raises(graphport.UnsupportedError, match="layer 'code' uses the class 'Lambda'"):
        open_session(tmp_path / name, None, Context())
    assert not mark.exists()


def test_the_operator_layers_of_early_files(tmp_path):
    def edit(_, op):
        node = {"name": "Neg", "op": "Neg", "input": ["x"], "attr": {"T": {"type": "DT_FLOAT"}}}
        op.update(named("TensorFlowOpLayer", {"name": "Neg", "node_def": node}))
        op["inbound_nodes"] = [op["inbound_nodes"]]

    (y,) = outputs_of_the_runner(edited(tmp_path / "model.h5", edit), {"x": X}).values()
    assert_same({"y": y}, {"y": -(X @ weights(4, 4, low=0.1) + weights(4, low=0.1))})


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_weights_in_other_files_are_refused(kind, tmp_path):
    path, other = edited(tmp_path / "model.h5", setting()), str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["bias"] = weights(4)
    with h5py.File(path, "r+") as file:
        group = file["model_weights/dense/dense"]
        del group["bias:0"]
        if kind == "link":
            group["bias:0"] = h5py.ExternalLink(other, "bias")
        elif kind == "storage":
            group.create_dataset("bias:0", (4,), "f4", external=[(other, 0, 16)])
        else:
            layout = h5py.VirtualLayout((4,), "f4")
            layout[:] = h5py.VirtualSource(other, "bias", (4,))
            group.create_virtual_dataset("bias:0", layout)
    with pytest.raises(graphport.ModelError, match=r"bias:0' is a link, or is stored in another"):
        open_session(path, None, Context())


def test_convolutions_of_theano_are_refused(tmp_path):
    keras.Sequential([keras.Input((4, 1)), layers.Conv1D(1, 3)]).save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file.attrs["backend"] = np.bytes_("theano")
    with pytest.raises(graphport.UnsupportedError, match="Theano"):
        open_session(tmp_path / "model.h5", None, Context())


def test_keras_3_does_not_stand_in(tmp_path, monkeypatch):
    path = edited(tmp_path / "model.h5", setting())
    monkeypatch.setitem(sys.modules, "tf_keras", None)
    with pytest.raises(graphport.PluginError, match="pip install tf-keras"):
        open_session(path, None, Context())


def test_the_lists_hold_the_names_that_files_do():
    from tensorflow.python.framework import op_def_registry
    from tensorflow.python.util import tf_export
    from tf_keras.src.layers.serialization import get_builtin_layer

    for name in allowlist.FUNCTIONS:
        function = tf_export.get_symbol_from_name(name)
        assert tf_export.get_canonical_name_for_symbol(function, "tensorflow", True) == name
    assert [name for name in allowlist.LAYERS if not get_builtin_layer(name)] == []
    assert [op for op in allowlist.OPERATORS if op_def_registry.get(op).is_stateful] == []
