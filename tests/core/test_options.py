"""What a caller asks for is done or refused, and never dropped."""

import dataclasses

import numpy as np
import pytest

import graphport
from graphport import Builder, Context, DType, Graph, InputSpec, Option, Pass, hookimpl
from tests.onnx.onnx_models import parse, write
from tests.support.plugins import offering

OPTIONS = Context().plugins.options


@pytest.fixture
def source(tmp_path):
    return write(tmp_path, parse("(float[N,M] x) => (float[N,M] y) { y = Relu(x) }"))


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if not option.metavar])
def test_a_switch_takes_only_a_truth_value(name):
    for value in ("false", "", [False], 2, 0.5):
        with pytest.raises(graphport.UsageError, match="True or False"):
            Context({name: value})
    for value in (False, np.False_, 0, None, True, np.True_, 1):
        assert Context({name: value}).options[name] is bool(value)


@pytest.mark.parametrize("name", OPTIONS)
def test_no_option_takes_just_anything(name):
    for value in (object(), b"x", [[None]]):
        with pytest.raises(graphport.UsageError):
            Context({name: value})


@pytest.mark.parametrize(
    "options",
    [
        {"inputs": [("x", [5, 2])]},
        {"outputs": {"y": "renamed"}},
        {"disable": {"no-ops": False}},
        {"reverse_channels_of": {"x": False}},
        {"reverse_channels_of": False},
        {"mean": {0: 1}},
        {"tolerance": True},
        {"seed": 1.5},
        {"count": 1.5},
        {"count": True},
    ],
    ids=str,
)
def test_a_value_that_would_be_misread_is_refused(options, source):
    plugin = offering(options=[Option("count", "How many.", "N", int)])
    with pytest.raises(graphport.UsageError, match="cannot take"):
        graphport.convert(source, source.with_suffix(".xml"), plugins=[plugin], **options)


@pytest.mark.parametrize(
    ("shape", "dtype", "expected"),
    [
        ([5, 2], "u8", "u8[5,2]"),
        (np.array([5, 2]), np.float16, "f16[5,2]"),
        ((None, -1), np.dtype("i4"), "i32[N,M]"),
        (("rows", 2), DType.f32, "f32[rows,2]"),
    ],
)
def test_an_input_spec_takes_the_usual_spellings(shape, dtype, expected, source):
    graph = graphport.load(source, inputs=InputSpec("x", shape, dtype))
    assert str(graph.input_types["x"]) == expected


@pytest.mark.parametrize(
    "fields",
    [(0,), ("x", "52"), ("x", 5), ("x", {5, 2}), ("x", [2.5]), ("x", [-2]), ("x", [True])],
    ids=str,
)
def test_and_no_others(fields):
    with pytest.raises(graphport.UsageError):
        InputSpec(*fields)


def test_a_parameters_sizes_are_sizes():
    b = Builder(Graph())
    assert b.parameter("x", DType.f32, list(np.array([5, 0]))).shape == (5, 0)
    for dtype, shape in [(DType.f32, [-1]), (DType.f32, [2.5]), (DType.f32, "52"), ("f32", [2])]:
        with pytest.raises((TypeError, ValueError)):
            b.parameter("x", dtype, shape)


@pytest.mark.parametrize(
    ("option", "value", "name"),
    [
        ("mean", 0, "preprocessing"),
        ("scale", 2, "preprocessing"),
        ("layout", "nc->cn", "preprocessing"),
        ("reverse_channels", True, "preprocessing"),
        ("reverse_channels_of", "x", "preprocessing"),
        ("batch", 2, "batch"),
        ("freeze", "x=1", "freeze"),
        ("fp16", True, "weight-compression"),
        ("pipeline_config", "pipeline.config", "object-detection-ssd"),
    ],
)
def test_a_flag_whose_pass_is_disabled_is_refused(option, value, name, source):
    output = source.with_suffix(".xml")
    with pytest.raises(graphport.UsageError, match=f"needs the pass '{name}'"):
        graphport.convert(source, output, disable=name, **{option: value})
    assert graphport.convert(source, output, disable=name, **{option: None}).warnings == []


def test_options_need_only_passes_that_exist():
    needed = {name for option in OPTIONS.values() for name in option.needs}
    assert needed <= Context().plugins.passes.keys()


def test_a_pass_is_no_plugin(source):
    with pytest.raises(graphport.PluginError, match="implements no hook"):
        graphport.load(source, plugins=[Pass("mine", lambda graph, context: None)])


@pytest.mark.parametrize("asked", [{"to": "mine"}, {"boost": True}])
def test_a_plugin_whose_passes_fail_is_not_half_used(asked, source):
    """Its writer would go without its work-arounds, and its option without effect."""
    writer = dataclasses.replace(Context().plugins.writers["ir11"], name="mine", default=False)
    plugin = offering(writers=[writer], options=[Option("boost", "More.")])
    plugin.graphport_passes = hookimpl(lambda: 1 / 0)
    output = source.with_suffix(".xml")
    with pytest.raises(graphport.PluginError, match="'test' is needed here, but failed"):
        graphport.convert(source, output, plugins=[plugin], **asked)
    assert not output.exists()
    assert "is skipped" in graphport.convert(source, output, plugins=[plugin]).warnings[0]
