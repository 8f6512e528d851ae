"""A plugin that a program hands in serves the runtime's process too, or the error says why not."""

import importlib.util
import subprocess
import sys

import pytest

import graphport
from graphport import PluginError

# A format whose file holds one factor. Only this plugin can run it.
PLUGIN = """
import graphport
import graphport_ops as ops

TYPES = {"x": graphport.TensorType(graphport.DType.f32, (4, 8))}

class Session:
    interface = graphport.Interface(TYPES, ["y"])

    def __init__(self, path, wanted, context):
        self.factor = float(path.read_text())

    def run(self, feeds):
        return [feeds["x"] * self.factor]

def read(path, context):
    node = graphport.SourceNode("n", "Scale", ["x"], ["y"], {"factor": float(path.read_text())})
    return graphport.SourceGraph(["x"], ["y"], [node], types=TYPES)

def is_ours(path):
    return path.suffix == ".factor"

@graphport.extractor("Scale")
def scale(b, x, *, factor: float):
    return b.add(ops.Multiply(), x, factor)

@graphport.hookimpl
def graphport_frontends():
    return [graphport.Frontend("factor", is_ours, read)]

@graphport.hookimpl
def graphport_extractors(frontend):
    return graphport.extractors_in(scale)

@graphport.hookimpl
def graphport_runners():
    return [graphport.Runner("numpy", is_ours, Session, "numpy", "numpy")]
"""
CONVERT = """
import sys
report = graphport.convert("m.factor", "m.onnx", verify=True, plugins=[sys.modules[__name__]])
print(report.findings["verify"].passed)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports code as a module that is not on the import path."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.factor").write_text("3")

    def load(code, name="factors", registered=True):
        (tmp_path / f"{name}.py").write_text(code)
        spec = importlib.util.spec_from_file_location(name, tmp_path / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        if registered:
            monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


def verified(*plugins):
    return graphport.convert("m.factor", "m.onnx", verify=True, plugins=plugins)


def test_a_module_is_there_with_what_it_imports(load, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/factors_helper.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "lib")
    assert verified(load(f"import factors_helper\n{PLUGIN}")).findings["verify"].passed


@pytest.mark.slow
def test_a_script_can_be_its_own_plugin(load, tmp_path):
    (tmp_path / "script.py").write_text(PLUGIN + CONVERT)
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "True\n"


def test_a_runner_that_cannot_be_sent_is_an_error_and_no_mismatch(load):
    code = f"{PLUGIN}\nimport threading\nSession.lock = threading.Lock()"
    with pytest.raises(PluginError, match=r"plugin 'factors' cannot reach .*cannot pickle"):
        verified(load(code, registered=False))


@pytest.mark.slow
def test_a_module_that_fails_there_is_an_error_only_if_it_has_the_runner(load, tmp_path):
    idle = load("import graphport\ngraphport_passes = graphport.hookimpl(lambda: [])", "idle")
    factors = load(PLUGIN)
    (tmp_path / "idle.py").write_text("1 / 0")
    (warning,) = verified(factors, idle).warnings
    assert "'idle' cannot reach the runtime's process: ZeroDivisionError" in warning
    (tmp_path / "factors.py").unlink()
    with pytest.raises(PluginError, match=r"'factors' cannot reach .*No module named"):
        verified(factors)


@pytest.mark.slow
def test_a_module_that_verifies_on_import_starts_no_chain_of_processes(load):
    with pytest.raises(PluginError, match="importing it starts a verification"):
        load(PLUGIN + CONVERT)
