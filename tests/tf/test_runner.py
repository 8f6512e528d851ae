"""Running source models on TensorFlow."""

import numpy as np
import pytest

import graphport
from graphport import Context, DType, Interface, TensorType
from graphport_tf.runner import open_session
from support.commands import graphport_command
from support.runtimes import assert_same
from support.tf_files import (
    SPEC,
    Accumulator,
    X,
    placeholder,
    save_network,
    save_version_1,
    write_graph,
)
from support.tf_graphs import tf, weights


def outputs_of(path, feeds, outputs=None, **options):
    types = {name: TensorType(DType.of(x.dtype), x.shape) for name, x in feeds.items()}
    session = open_session(path, outputs and Interface(types, outputs), Context(options))
    assert list(session.interface.inputs) == list(feeds)
    session.run(feeds)
    return dict(zip(session.interface.outputs, session.run(feeds), strict=True))


def test_a_saved_model_whole_and_cut_inside_a_call(tmp_path):
    expected = save_network(tmp_path)
    assert_same(outputs_of(tmp_path, {"x": X}), expected)
    inner = {"StatefulPartitionedCall/StatefulPartitionedCall/project:0": X @ weights(4, 300)}
    assert_same(outputs_of(tmp_path, {"x": X}, list(inner)), inner)
    assert_same(outputs_of(tmp_path, inner, list(expected)), expected)


@pytest.mark.parametrize("resources", [False, True])
def test_version_1_files(resources, tmp_path):
    y = save_version_1(tmp_path, resources=resources)
    assert_same(outputs_of(tmp_path / "model.ckpt.meta", {"x:0": X}), {"y:0": y})
    assert_same(outputs_of(tmp_path / "saved", {"in": X}, tags="eval"), {"out": -y})
    assert_same(
        outputs_of(tmp_path / "model.ckpt.meta", {"product:0": X}, ["y:0"]), {"y:0": X + 0.5}
    )


def test_every_run_starts_from_the_saved_or_the_given_state(tmp_path):
    module = Accumulator()
    tf.saved_model.save(module, str(tmp_path), module.serve)
    assert_same(outputs_of(tmp_path, {"x": X}), {"y": module.serve(X)["y"]})
    feeds = {"x": X, "total:0": np.zeros(4, np.float32)}
    assert_same(outputs_of(tmp_path, feeds, ["y"]), {"y": X.sum(0) * 2})


def test_an_input_takes_another_size_and_type(tmp_path):
    path = write_graph(tmp_path / "model.pb", lambda: tf.negative(placeholder([1, 3]), "y"))
    ones = np.ones((5, 2), np.uint8)
    assert_same(outputs_of(path, {"x:0": ones}, ["y:0"]), {"y:0": -ones.astype(np.float32)})


EFFECTS = {
    "WriteFile": lambda path: tf.io.write_file(path, "text"),
    "ReadFile": tf.io.read_file,
    "PrintV2": lambda path: tf.print("text", output_stream=f"file://{path}"),
    "SaveV2": lambda path: tf.raw_ops.SaveV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]
    ),
    "PyFunc": lambda path: tf.numpy_function(len, [path], tf.int64),
    "PyFuncStateless": lambda path: tf.numpy_function(len, [path], tf.int64, stateful=False),
    "EagerPyFunc": lambda path: tf.py_function(print, [path], tf.int64),
    "MatchingFiles": tf.io.matching_files,
}


@pytest.mark.parametrize("in_branch", [False, True])
@pytest.mark.parametrize("op_type", EFFECTS)
def test_side_effects_are_refused(op_type, in_branch, tmp_path):
    def with_effect(x):
        with tf.control_dependencies([EFFECTS[op_type](str(tmp_path / "touched"))]):
            return tf.negative(x)

    def build():
        x = placeholder()
        y = tf.cond(x[0, 0] < 9, lambda: with_effect(x), lambda: x) if in_branch else with_effect(x)
        tf.abs(tf.identity(y, "cut"), "y")

    path = write_graph(tmp_path / "model.pb", build)
    with pytest.raises(graphport.Error, match=rf"\({op_type}\) could have side effects"):
        outputs_of(path, {"x:0": X}, ["y:0"])
    assert_same(outputs_of(path, {"cut:0": X}, ["y:0"]), {"y:0": abs(X)})
    assert not list(tmp_path.glob("touched*"))


def test_side_effects_of_the_restore_step_are_refused(tmp_path):
    save_version_1(tmp_path)
    path = tmp_path / "model.ckpt.meta"
    meta = tf.compat.v1.MetaGraphDef.FromString(path.read_bytes())
    nodes = {node.name: node for node in meta.graph_def.node}
    meta.graph_def.node.add(name="write", op="WriteFile", input=["save/Const", "save/Const"])
    nodes[meta.saver_def.restore_op_name].input.append("^write")
    path.write_bytes(meta.SerializeToString())
    with pytest.raises(graphport.Error, match="WriteFile"):
        outputs_of(path, {"x:0": X})

    nodes["save/RestoreV2"].input[0] = "save/RestoreV2/tensor_names"
    path.write_bytes(meta.SerializeToString())
    with pytest.raises(graphport.Error, match="could read other files"):
        outputs_of(path, {"x:0": X})


def test_verify_from_the_command_line(tmp_path):
    root = tf.Module()
    root.first, root.second = (tf.function(f, input_signature=[SPEC]) for f in (tf.sin, tf.cos))
    tf.saved_model.save(root, str(tmp_path), {"sine": root.first, "cosine": root.second})
    output = tmp_path / "out.onnx"
    done = graphport_command("convert", tmp_path, "-o", output, "--signature", "sine", "--verify")
    assert done.returncode == 0, done.stderr
    assert graphport_command("verify", tmp_path, output, "--signature", "cosine").returncode == 3
