"""SavedModels, meta graphs and checkpoints."""

import shutil
import subprocess
import sys

import pytest

import graphport
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import assert_same, convert, run
from tests.tf.tf_files import SPEC, Network, X, save_network, save_version_1
from tests.tf.tf_graphs import tf, weights


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modèle 1")
    return folder, save_network(folder)


@pytest.fixture(scope="module")
def version_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version_1")
    return folder, save_version_1(folder)


@pytest.mark.parametrize("part", ["", "saved_model.pb"])
def test_variables_calls_and_loops(network, part, tmp_path, target):
    folder, expected = network
    assert_same(run(convert(folder / part, tmp_path, target), {"x": X}), expected)


def test_converts_where_tensorflow_cannot_be_imported(network, tmp_path):
    folder, expected = network
    program = "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None; "
    program += "import graphport; graphport.convert(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", program, folder, tmp_path / "out.xml"], check=True)
    assert_same(run(tmp_path / "out.xml", {"x": X}), expected)


def test_text_form(network, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    folder = shutil.copytree(network[0], tmp_path / "text")
    binary = folder / "saved_model.pb"
    binary.with_suffix(".pbtxt").write_text(str(SavedModel.FromString(binary.read_bytes())))
    binary.unlink()
    assert_same(run(convert(folder, tmp_path, "onnx"), {"x": X}), network[1])


def test_cuts_inside_a_call(network, tmp_path, target):
    inner = "StatefulPartitionedCall/" * 3 + "project"
    with pytest.raises(graphport.Error, match=f"Did you mean '{inner}:0'"):
        graphport.load(network[0], outputs=inner[:-1])
    converted = convert(network[0], tmp_path, target, outputs=inner)
    assert_same(run(converted, {"x": X}), {f"{inner}:0": X @ weights(4, 300)})
    converted = convert(network[0], tmp_path, target, inputs=inner)
    assert_same(run(converted, {f"{inner}:0": X @ weights(4, 300)}), network[1])


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    policy = tf.train.experimental.MaxShardSizePolicy(1500)
    expected = save_network(
        folder, tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    )
    assert len(list(folder.glob("variables/*.data-*"))) > 4
    return folder, expected


def test_variables_in_slices_across_shards(sharded, tmp_path, target):
    assert_same(run(convert(sharded[0], tmp_path, target), {"x": X}), sharded[1])


@pytest.mark.parametrize(
    "pattern", ["*.data-00001-of-*", pytest.param("*.index", marks=pytest.mark.slow)]
)
def test_a_missing_file_is_named(sharded, pattern, tmp_path):
    folder = shutil.copytree(sharded[0], tmp_path / "model")
    (lost,) = (folder / "variables").glob(pattern)
    lost.unlink()
    assert_clean_failure(
        graphport_command("convert", folder, "-o", tmp_path / "o.xml"), lost, "missing"
    )
    assert "Every operator is supported" in graphport_command("inspect", folder).stdout


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/*.index", "variables/*.data-*"])
def test_damaged_files_get_a_plain_error(network, name, tmp_path):
    folder = shutil.copytree(network[0], tmp_path / "model")
    (path,) = folder.glob(name)
    whole = path.read_bytes()
    for kept in (0, 3, len(whole) // 3):
        path.write_bytes(whole[:kept])
        with pytest.raises(graphport.ModelError, match="again"):
            graphport.load(folder)


def flipped(path, positions):
    """Leaves the file with one bit flipped, for each of these bytes in turn."""
    whole = path.read_bytes()
    for position in positions:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        yield
    path.write_bytes(whole)


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_flipped_bit_in_a_value_is_found(partitioned, tmp_path):
    save_version_1(tmp_path, partitioned=partitioned)
    (shard,) = tmp_path.glob("model.ckpt.data-*")
    size = shard.stat().st_size
    for _ in flipped(shard, (0, size // 2, size - 1)):
        with pytest.raises(graphport.ModelError, match=r"(?s)node '(kernel|bias).*data-.*checksum"):
            graphport.load(tmp_path / "model.ckpt.meta")
    graphport.load(tmp_path / "model.ckpt.meta")


def test_a_flipped_bit_in_the_index_is_found_where_tensorflow_finds_it(tmp_path):
    save_version_1(tmp_path)
    index, found = tmp_path / "model.ckpt.index", 0
    for _ in flipped(index, range(0, index.stat().st_size, 5)):
        try:
            reader = tf.train.load_checkpoint(str(tmp_path / "model.ckpt"))
            reader.get_tensor("kernel"), reader.get_tensor("saved_under_another_name")
        except (tf.errors.OpError, RuntimeError, ValueError, IndexError):
            found += 1
            with pytest.raises(graphport.ModelError, match="damaged"):
                graphport.load(tmp_path / "model.ckpt.meta")
    assert found > 20


def test_several_signatures(tmp_path):
    module = Network()
    tf.saved_model.save(module, str(tmp_path), {"first": module.serve, "second": module.double})
    done = graphport_command("convert", tmp_path, "-o", tmp_path / "o.xml")
    assert_clean_failure(done, "several signatures", "--signature", "'first', 'second'")
    with pytest.raises(graphport.Error, match=r"(?s)no signature 'third'.*'first', 'second'"):
        graphport.load(tmp_path, signature="third")
    converted = convert(tmp_path, tmp_path, "ir11", signature="second")
    assert_same(run(converted, {"x": X}), {"twice": X * 2})


def save_function(folder, function, *specs):
    root = tf.Module()
    root.serve = tf.function(function, input_signature=specs)
    tf.saved_model.save(root, str(folder), root.serve)
    return folder


def test_keys_are_in_natural_order_and_unused_inputs_stay(tmp_path):
    unused = tf.TensorSpec([], tf.int32, "unused")
    graph = graphport.load(
        save_function(tmp_path, lambda x, _: [x + i for i in range(12)], SPEC, unused)
    )
    assert list(graph.input_types) == ["unused", "x"]
    assert list(graph.output_types) == [f"output_{i}" for i in range(12)]


def test_a_key_that_names_an_input_and_an_output(tmp_path):
    graph = graphport.load(save_function(tmp_path, lambda x: {"x": -x}, SPEC))
    assert list(graph.output_types) == ["x:output"]
    assert "'x:output'" in graph.warnings[0]


def test_an_unsupported_output_can_be_left_out(tmp_path):
    save_function(tmp_path, lambda x: {"text": tf.as_string(x), "y": -x}, SPEC)
    with pytest.raises(graphport.UnsupportedError, match="AsString"):
        graphport.load(tmp_path)
    assert_same(run(convert(tmp_path, tmp_path, "onnx", outputs="y"), {"x": X}), {"y": -X})


def test_no_signature(tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(graphport.ModelError, match="no signature"):
        graphport.load(tmp_path)


def test_tags(version_1, tmp_path):
    folder, y = version_1
    with pytest.raises(graphport.Error, match="--tags: 'gpu,serve' or 'eval'"):
        graphport.load(folder / "saved")
    for tags, expected in (("serve, gpu", y), (["eval"], -y)):
        converted = convert(folder / "saved", tmp_path, "onnx", tags=tags)
        assert_same(run(converted, {"in": X}), {"out": expected})


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("resources", [False, True])
def test_meta_graph_with_checkpoint(resources, partitioned, tmp_path, target):
    y = save_version_1(tmp_path, resources=resources, partitioned=partitioned)
    converted = convert(tmp_path / "model.ckpt.meta", tmp_path, target)
    assert_same(run(converted, {"x:0": X}), {"y:0": y})


def test_an_unfrozen_graph_needs_its_checkpoint(version_1, tmp_path):
    folder, y = version_1
    done = graphport_command("convert", folder / "graph.pb", "-o", tmp_path / "o.xml")
    assert_clean_failure(done, "not frozen", "--checkpoint")
    for name in ("model.ckpt", "model.ckpt.index", "model.ckpt.data-00000-of-00001", ""):
        converted = convert(folder / "graph.pb", tmp_path, "onnx", checkpoint=folder / name)
        assert_same(run(converted, {"x:0": X}), {"y:0": y})


def test_the_wrong_checkpoint(version_1, network, tmp_path):
    meta = version_1[0] / "model.ckpt.meta"
    with pytest.raises(graphport.ModelError, match="has no value for"):
        graphport.load(meta, checkpoint=network[0] / "variables")
    save_version_1(tmp_path, partitioned=True)
    with pytest.raises(graphport.ModelError, match=r"is f32\[4,3\], but .* f32\[4,20000\]"):
        graphport.load(meta, checkpoint=tmp_path)


def test_a_checkpoint_is_not_a_model(version_1):
    with pytest.raises(graphport.ModelError, match=r"(?s)no graph.*\.meta"):
        graphport.load(version_1[0] / "model.ckpt.index")
