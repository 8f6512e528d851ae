"""`.keras` and `.h5` files: their names, their interfaces, and safe mode."""

import sys

import numpy as np
import pytest

import graphport
from graphport import Context, Interface
from graphport_tf.runner.sessions import open_session
from tests.support.runtimes import assert_same, convert, run
from tests.tf.tf_files import X
from tests.tf.tf_keras_networks import keras, layers, seeded


def two_dense_layers():
    hidden, last = layers.Dense(5, activation="relu"), layers.Dense(3, name="y")
    return seeded(keras.Sequential([keras.Input((4,), name="x"), hidden, last]))


def two_ends():
    """Neither its inputs nor its outputs are in the order of their names."""
    z, a = keras.Input((4,), name="z"), keras.Input((2,), name="a")
    joined = layers.Concatenate()([z, a])
    outputs = [layers.Dense(3, name="second")(joined), layers.Dense(1, name="first")(a)]
    model, feeds = seeded(keras.Model([z, a], outputs)), {"z": X, "a": X[:, 2:]}
    return model, feeds, dict(zip(model.output_names, model([*feeds.values()]), strict=True))


def test_the_variables_of_an_export_are_resolved(tmp_path, target):
    model = two_dense_layers()
    model.export(tmp_path / "saved", verbose=False)
    converted = convert(tmp_path / "saved", tmp_path, target)
    assert_same(run(converted, {"x": X}), {"output_0": model(X)})


@pytest.mark.slow
def test_an_h5_file_keeps_the_names_and_the_order_of_its_ends(tmp_path):
    model, feeds, expected = two_ends()
    model.save(tmp_path / "model.h5")
    graph = graphport.load((tmp_path / "model.h5").rename(tmp_path / "MODÈLE 1.H5"))
    assert list(graph.input_types) == ["z", "a"]
    assert_same(run(graphport.save(graph, tmp_path / "out.xml").files[0], feeds), expected)


def test_the_runner_runs_the_keras_model_itself(tmp_path):
    model, feeds, expected = two_ends()
    model.save(tmp_path / "model.keras")
    session = open_session(tmp_path / "model.keras", None, Context())
    assert_same(dict(zip(session.interface.outputs, session.run(feeds), strict=True)), expected)
    wanted = Interface(session.interface.inputs, ["first"])
    (first,) = open_session(tmp_path / "model.keras", wanted, Context()).run(feeds)
    np.testing.assert_array_equal(first, expected["first"])


def test_a_sequential_model_may_end_in_several_outputs(tmp_path):
    last = layers.GRU(3, return_sequences=True, return_state=True, name="y")
    model = seeded(keras.Sequential([keras.Input((2, 4), name="x"), last]))
    model.save(tmp_path / "model.keras")
    session = open_session(tmp_path / "model.keras", None, Context())
    results = dict(zip(session.interface.outputs, session.run({"x": X[None, :2]}), strict=True))
    assert_same(results, dict(zip(["y", "y_1"], model(X[None, :2]), strict=True)))


def with_code(path):
    """Save a model whose Lambda layer leaves a file when it runs, and return that file's path."""
    mark = str(path.with_name("touched"))
    code = layers.Lambda(
        lambda x, mark: (open(mark, "w").close(), x)[1],
        output_shape=(4,),
        arguments={"mark": mark},
    )
    keras.Sequential([keras.Input((4,)), code]).save(path)
    path.with_name("touched").unlink(missing_ok=True)
    return path.with_name("touched")


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_the_runner_does_not_run_code_in_a_file(name, tmp_path):
    mark = with_code(tmp_path / name)
    with pytest.raises(graphport.ModelError, match=r"(?s)safe mode.*model\.export"):
        open_session(tmp_path / name, None, Context())
    assert not mark.exists()


@pytest.mark.slow
def test_a_conversion_does_not_run_code_in_a_file(tmp_path):
    mark = with_code(tmp_path / "model.keras")
    with pytest.raises(graphport.ModelError, match=r"(?s)model\.keras.*safe mode.*model\.export"):
        graphport.load(tmp_path / "model.keras")
    assert not mark.exists()


def test_weights_alone_and_damaged_files_get_a_plain_error(tmp_path):
    two_dense_layers().save_weights(tmp_path / "model.weights.h5")
    (tmp_path / "model.keras").write_bytes(b"PK\3\4 and no more")
    for name, message in (("model.weights.h5", "only weights"), ("model.keras", "damaged")):
        with pytest.raises(graphport.ModelError, match=message):
            open_session(tmp_path / name, None, Context())


def test_what_is_needed_and_what_is_not(tmp_path, monkeypatch):
    two_dense_layers().save(tmp_path / "model.keras")
    with pytest.raises(graphport.UsageError, match="--signature"):
        graphport.load(tmp_path / "model.keras", signature="serve")
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(graphport.PluginError, match="pip install tensorflow"):
        graphport.load(tmp_path / "model.keras")
