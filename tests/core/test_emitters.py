"""A plugin's own operator stays one layer, on every target."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import graphport
import graphport_ops as ops
from graphport import testing
from graphport_onnx.emitter import CustomOp
from graphport_openvino.layer import Layer
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import assert_same, run


class Shift(ops.Elementwise):
    by: float

    def decompose(self, b, x):
        return b.add(ops.Add(), x, self.by)


def plugin(function, operator=Shift, overrides=False):
    class Emitting:
        @graphport.hookimpl
        def graphport_emitters(self):
            return [graphport.Emitter(operator, function, overrides)]

    return [Emitting()]


def two_shifts(first=1.5, second=2.0):
    return testing.build(lambda b, x: b.add(Shift(by=second), b.add(Shift(by=first), x)), "x[2,3]")


@pytest.mark.parametrize("to", ["ir11", "ir10", "ir7"])
def test_a_layer_of_ones_own_in_every_version_of_ir(to, tmp_path):
    plugins = plugin(lambda op, x: Layer("Shift", "a<b", {"by": op.by, "mode": 'say "hi"'}))
    report = graphport.save(two_shifts(), tmp_path / "m.xml", to=to, plugins=plugins)
    first, second = ElementTree.parse(tmp_path / "m.xml").findall(".//layer[@type='Shift']")
    assert first.find("data").attrib == {"by": "1.5", "mode": 'say "hi"'}
    assert second.get("version") == (None if to == "ir7" else "a<b")
    assert "OpenVINO needs an extension for the layer Shift" in report.notes


def test_a_node_that_its_emitter_objects_to_is_decomposed(tmp_path):
    plugins = plugin(lambda op, x: "too far" if op.by > 1.7 else Layer("Shift", "extension"))
    report = graphport.save(two_shifts(), tmp_path / "m.xml", plugins=plugins)
    assert report.after.operators == {"Shift": 1, "Add": 1}


def test_an_operator_without_a_function_has_its_domain_and_types(tmp_path):
    plugins = plugin(lambda e, op, x: e.node(CustomOp("com.acme", "Shift", 3), x, by=op.by))
    report = graphport.save(two_shifts(), tmp_path / "m.onnx", plugins=plugins)
    model = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {item.domain: item.version for item in model.opset_import}["com.acme"] == 3
    assert [info.name for info in model.graph.value_info] == list(model.graph.node[0].output)
    assert report.notes == ["a runtime needs a kernel for the operator com.acme.Shift"]


def test_a_function_may_call_another(tmp_path):
    def add(e, x, *, by):
        return e.node(
            "Add", e.node("Mul", x, np.ones(1, np.float32)), e.node("Constant", value_float=by)
        )

    inner = CustomOp("com.acme.inner", "Plus", 2, add)
    outer = CustomOp("com.acme", "Shift", 1, lambda e, x, *, by: e.node(inner, x, by=by))
    plugins = plugin(lambda e, op, x: e.node(outer, x, by=op.by))
    path, x = tmp_path / "m.onnx", floats(2, 3)
    graphport.save(two_shifts(), path, plugins=plugins)
    onnx.checker.check_model(path, full_check=True)
    assert_same(run(path, {"x": x}), {"y": x + 3.5})
    with pytest.raises(graphport.PluginError, match="differ in their inputs or attributes"):
        graphport.save(two_shifts(1, 2.5), path, plugins=plugins)


def test_a_built_in_emitter_can_be_overridden(tmp_path):
    graph = testing.build(lambda b, x: b.add(ops.Relu(), x), "x[3]")
    plugins = plugin(lambda op, x: Layer("MyRelu", "extension"), ops.Relu, overrides=True)
    graphport.save(graph, tmp_path / "m.xml", plugins=plugins)
    assert 'type="MyRelu"' in (tmp_path / "m.xml").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("name", ["kernel.so", "kernel.py"])
def test_an_extension_that_cannot_be_loaded(runtime, name, tmp_path):
    source = write(tmp_path, parse("(float[2] x) => (y) { y = Abs(x) }"))
    options = {f"{runtime}_extensions": tmp_path / name, "verify": True}
    for _ in ("missing", "no extension"):
        with pytest.raises(graphport.UsageError, match=f"--{runtime}-extension") as caught:
            graphport.convert(source, tmp_path / "m.xml", **options)
        assert caught.value.file.endswith(name)
        (tmp_path / name).write_text("pass")
