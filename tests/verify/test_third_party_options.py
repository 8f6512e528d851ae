"""A third party's option that changes the model's interface says how to verify it."""

import re
from pathlib import Path

import pytest

import graphport
import graphport_ops as ops
import graphport_verify.plugin
from tests.onnx.onnx_models import parse, write
from tests.support.commands import graphport_command
from tests.support.plugins import offering
from tests.verify.faults import wrong_pass

MODEL = "(float[2,3] x) => (float[2,3] y) { [squash] t = Tanh(x) [end] y = Exp(t) }"

# The option shifts the input, and puts the output's negative in its place under another name.
PLUGIN = """
import graphport
import graphport_ops as ops

@graphport.graph_pass(
    "shift",
    phase="front",
    run_after=["preprocessing"],
    graph_condition=lambda graph, context: context.options["shift"] is not None,
)
def shift(graph, context):
    (x,), (y,) = graph.inputs, graph.outputs
    x.out_port().insert(ops.{on_input}(), context.options["shift"])
    y.in_port().insert(ops.{on_output}())
    y.name = "minus_y"

class Shift(graphport.Adapter):
    def run(self, feeds, run_source):
        feeds["x"] += self.context.options["shift"]
        values = run_source(feeds)
        values["minus_y"] = -values.pop("y")
        return values

    def source_interface(self, inputs, outputs):
        return inputs, ["y" if name == "minus_y" else name for name in outputs]

@graphport.hookimpl
def graphport_passes():
    return [shift]

@graphport.hookimpl
def graphport_options():
    settings = dict(commands=("convert", "verify"), needs=("shift",), adapter=Shift)
    return [graphport.Option("shift", "Add this to the input.", "N", float, **settings)]
"""


def plugin(folder, on_input="Add", on_output="Negative"):
    path = folder / "shifting.py"
    path.write_text(PLUGIN.format(on_input=on_input, on_output=on_output))
    return path


def verified(folder, *plugins, **options):
    source = write(folder, parse(MODEL))
    report = graphport.convert(source, folder / "m.onnx", verify=True, plugins=plugins, **options)
    return [(output.name, output.status) for output in report.findings["verify"].outputs]


@pytest.mark.parametrize(
    "options",
    [{"shift": 0.5}, {"shift": 0}, {"shift": 0.5, "scale": 4, "batch": 3, "layout": "x=nc"}],
    ids=["alone", "with a false value", "after built-in options"],
)
def test_a_right_pass_is_verified(options, tmp_path):
    assert verified(tmp_path, plugin(tmp_path), **options) == [("minus_y", "matches")]


@pytest.mark.parametrize("fault", [{"on_input": "Subtract"}, {"on_output": "Abs"}], ids=str)
@pytest.mark.slow
def test_a_wrong_pass_is_caught_and_blamed(fault, tmp_path):
    with pytest.raises(graphport.MismatchError, match="differs") as caught:
        verified(tmp_path, plugin(tmp_path, **fault), shift=0.5, blame=True)
    steps = caught.value.report.findings["verify"].blame.steps
    assert (steps[-1].name, steps[-1].plugin) == ("shift", "shifting.py")


def test_another_fault_is_not_blamed_on_the_option(tmp_path):
    fault = wrong_pass(ops.Tanh, lambda b, x: x)
    with pytest.raises(graphport.MismatchError) as caught:
        verified(tmp_path, plugin(tmp_path), fault, shift=0.5, blame=True)
    assert [step.name for step in caught.value.report.findings["verify"].blame.steps] == ["planted"]


@pytest.mark.slow
def test_the_verify_command_uses_the_adapter(tmp_path):
    source, path = write(tmp_path, parse(MODEL)), plugin(tmp_path)
    graphport.convert(source, tmp_path / "m.onnx", plugins=[path], shift=0.5)
    command = ("verify", source, tmp_path / "m.onnx", "--plugin", path, "--shift")
    done = graphport_command(*command, 0.5)
    assert (done.returncode, "lacks" in done.stdout) == (0, False), done.stderr
    done = graphport_command(*command, 1.5)
    assert done.returncode == 3
    assert re.search("--shift.* the same flags", done.stdout)


def test_an_option_whose_output_cannot_be_verified_is_refused(tmp_path):
    option = graphport.Option("decode", "Add a decoder.", unverifiable_outputs=("text",))
    with pytest.raises(graphport.UsageError, match="--verify cannot be used with --decode"):
        verified(tmp_path, offering(options=[option]), decode=True)


def test_the_verify_plugin_names_no_option_or_pass_of_another_plugin():
    plugins = graphport.Context().plugins
    own = {option.name for option in graphport_verify.plugin.graphport_options()}
    core = {"inputs", "outputs", "enable", "disable"}
    others = [option for name, option in plugins.options.items() if name not in own | core]
    words = [f'"{name}"' for name in plugins.passes if name != "batch"]  # Also a dimension's name.
    words += [w for o in others for w in (o.spelling, f'["{o.name}"]', f'get("{o.name}")')]
    code = "".join(p.read_text("utf-8") for p in Path(graphport_verify.__path__[0]).rglob("*.py"))
    code = code.replace('"state": [', "")  # The page lists the model's state, whatever made it.
    assert [word for word in words if word in code] == []
