"""How weights are stored, found and written."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphport
from tests.onnx.onnx_models import assert_converts, floats, parse, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

FEEDS = {"x": floats(2, 40)}


def matmul():
    return parse("(float[2,40] x) => (float[2,50] y) { y = MatMul(x, w) }", w=floats(40, 50))


def external(folder):
    folder.mkdir()
    onnx.save(matmul(), folder / "m.onnx", save_as_external_data=True, location="wéights 1.data")
    return folder / "m.onnx"


def relocated(path, location):
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("size", [3, 3000])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"])
def test_every_way_to_store_a_tensor(dtype, raw, size, tmp_path):
    array = np.random.default_rng(0).integers(-100, 100, size).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    model = parse("() => (float[?] y) { y = Identity(w) }")
    tensor = helper.make_tensor("w", code, [size], array.tobytes() if raw else array, raw)
    model.graph.initializer.append(tensor)
    (got,) = graphport.evaluate(graphport.load(write(tmp_path, model)), [])
    np.testing.assert_array_equal(got, array, strict=True)


def test_sparse_initializer(target, tmp_path):
    model = parse("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    values, where = (
        numpy_helper.from_array(floats(2), "w"),
        numpy_helper.from_array(np.array([1, 5])),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [2, 3]))
    assert_converts(model, {"x": floats(2, 3)}, tmp_path, target)


def test_external_data_is_found_from_another_folder(target, tmp_path, monkeypatch):
    external(tmp_path / "módels here")
    monkeypatch.chdir(tmp_path)
    converted = convert("módels here/m.onnx", tmp_path, target, verify=True, outputs="y")
    assert_same(run(converted, FEEDS), run_onnx(matmul().SerializeToString(), FEEDS))


def test_missing_or_short_external_data_names_the_file(tmp_path):
    source, data = external(tmp_path / "in"), tmp_path / "in" / "wéights 1.data"
    data.write_bytes(data.read_bytes()[:-4])
    with pytest.raises(graphport.ModelError, match=r"wéights 1\.data.*truncated"):
        graphport.load(source)
    data.unlink()
    with pytest.raises(
        graphport.ModelError, match=r"tensor 'w'.*wéights 1\.data', which is missing"
    ):
        graphport.load(source)


@pytest.mark.parametrize("location", ["../secret", "sub/../../secret", "{root}/secret", "link", ""])
def test_external_data_cannot_leave_the_folder(location, tmp_path):
    source = relocated(external(tmp_path / "in"), location.format(root=tmp_path))
    (tmp_path / "secret").write_bytes(bytes(8000))
    (tmp_path / "in" / "link").symlink_to(tmp_path / "secret")
    with pytest.raises(graphport.ModelError, match="outside its folder"):
        graphport.load(source)


def test_a_cache_of_links_into_one_folder_works(tmp_path):
    blobs, snapshot = external(tmp_path / "blobs").parent, tmp_path / "snapshot"
    snapshot.mkdir()
    for index, file in enumerate(sorted(blobs.iterdir())):
        (snapshot / file.name).symlink_to(file.rename(blobs / str(index)))
    converted = convert(snapshot / "m.onnx", tmp_path, "onnx")
    assert_same(run(converted, FEEDS), run_onnx(matmul().SerializeToString(), FEEDS))


def test_a_source_that_changes_before_saving_is_noticed(tmp_path):
    source = write(tmp_path, matmul())
    graph = graphport.load(source)
    with source.open("ab") as file:
        file.write(b"more")
    with pytest.raises(graphport.ModelError, match="changed while it was being converted"):
        graphport.save(graph, tmp_path / "m.xml")
    assert os.listdir(tmp_path) == [source.name]


@pytest.mark.parametrize("name", ["MODEL.ONNX", "model.bin", "model"])
def test_the_format_is_recognized_under_any_name(name, tmp_path):
    (tmp_path / name).write_bytes(matmul().SerializeToString())
    assert list(graphport.load(tmp_path / name).output_types) == ["y"]


def test_the_written_model_passes_the_checker_and_keeps_its_metadata(tmp_path):
    model = matmul()
    helper.set_model_props(model, {"labels": "cat,dög"})
    converted = onnx.load(convert(write(tmp_path, model), tmp_path, "onnx"))
    onnx.checker.check_model(converted, full_check=True)
    assert [(entry.domain, entry.version) for entry in converted.opset_import] == [("", 21)]
    assert converted.metadata_props == model.metadata_props


def test_converting_imports_no_heavy_package(target, tmp_path):
    script = f"""import sys, graphport
graphport.convert(*sys.argv[1:], to="{target}")
heavy = "onnx onnxruntime openvino ml_dtypes rich tensorflow cv2".split()
sys.exit(" ".join(name for name in heavy if name in sys.modules) or 0)"""
    output = tmp_path / ("m.xml" if target == "ir11" else "m.onnx")
    subprocess.run([sys.executable, "-c", script, write(tmp_path, matmul()), output], check=True)


def test_our_messages_agree_with_onnx():
    from graphport_onnx.messages import SCHEMA

    pending, seen = [(SCHEMA.new("Model").DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)], set()
    while pending:
        ours, theirs = pending.pop()
        seen.add(ours.name)
        for field in (field for field in ours.fields if not field.name.endswith("_span")):
            twin = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (twin.number, twin.is_repeated)
            if field.message_type and field.message_type.name not in seen:
                pending.append((field.message_type, twin.message_type))
    assert len(seen) == 14


@pytest.mark.slow
def test_three_weights_of_800_megabytes(target, tmp_path):
    rows, columns = 200_000, 1000
    model = parse(
        """(int64[2] i) => (float[2,1000] y) {
            p = Gather(a, i) q = Gather(b, i) r = Gather(c, i) y = Sum(p, q, r)
        }"""
    )
    last_rows, size = floats(3, columns), rows * columns * 4
    with (tmp_path / "weights").open("wb") as file:
        for index, name in enumerate("abc"):
            file.seek((index + 1) * size - columns * 4)
            file.write(last_rows[index].tobytes())
            tensor = model.graph.initializer.add(name=name, data_type=1, dims=[rows, columns])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {
                "location": "weights",
                "offset": index * size,
                "length": size,
            }.items():
                tensor.external_data.add(key=key, value=str(value))
    (tmp_path / "big.onnx").write_bytes(model.SerializeToString())
    converted = convert(tmp_path / "big.onnx", tmp_path, target)
    expected = np.stack([np.zeros(columns, np.float32), last_rows.sum(0)])
    assert_same(run(converted, {"i": np.array([7, rows - 1])}), {"y": expected})
    assert (tmp_path / "converted.onnx.data").exists() == (target == "onnx")
    for file in tmp_path.iterdir():
        file.unlink()
