"""The order of hooks, their wrappers, and built-in parts that yield to a plugin's."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pluggy
import pytest

import graphport
import graphport_ops as ops
from graphport import Context, PluginError, hookimpl
from graphport._plugins import hooks
from graphport._plugins.registry import Registry
from graphport_openvino.layer import Layer
from tests.onnx.onnx_models import floats, parse, write
from tests.support.plugins import offering
from tests.support.runtimes import SUFFIXES, run

X = floats(2, 3)


def plugin(name, hook, function, **settings):
    marked = staticmethod(hookimpl(**settings)(function))
    return type(name, (), {f"graphport_{hook}": marked})()


def model(folder, op_type="Softsign", opset=17):
    return write(folder, parse(f"(float[2,3] x) => (float[2,3] y) {{ y = {op_type}(x) }}", opset))


def logging_plugin(name, style, place, log):
    def plain():
        log.append(name)
        return name

    def wrapper():
        log.append(f"<{name}")
        answers = yield
        log.append(f"{name}>")
        return [*answers, name]

    def hookwrapper():
        log.append(f"<{name}")
        outcome = yield
        outcome.force_result(outcome.get_result()[::-1])

    function = {"": plain, "wrapper": wrapper, "hookwrapper": hookwrapper}[style]
    return plugin(name, "after_pass", function, **dict.fromkeys(filter(None, (style, place)), True))


def test_order_and_answers_are_those_of_pluggy():
    for seed in range(20):
        rng, log = random.Random(seed), []
        styles, places = ["", "", "wrapper", "hookwrapper"], ["", "tryfirst", "trylast"]
        plugins = [
            logging_plugin(f"p{i}", rng.choice(styles), rng.choice(places), log) for i in range(7)
        ]
        manager = pluggy.PluginManager("graphport")
        manager.add_hookspecs(hooks)
        for each in plugins:
            manager.register(each)
        arguments = {"graph": None, "run": None, "context": None}
        expected = manager.hook.graphport_after_pass(**arguments), log.copy()
        log.clear()
        assert (Registry(plugins).notify("graphport_after_pass", **arguments), log) == expected


def test_a_wrapper_sees_the_error_of_what_it_wraps(tmp_path):
    def excuse():
        with pytest.raises(graphport.UsageError, match="only applies to verification"):
            yield

    plugins = [plugin("lenient", "before_convert", excuse, wrapper=True)]
    assert graphport.convert(model(tmp_path), tmp_path / "m.xml", seed=1, plugins=plugins).files


def test_a_wrapper_cannot_lose_a_finding_by_mistake(tmp_path):
    def forgetful():
        yield

    failing = SimpleNamespace(name="check", passed=False, lines=list)
    plugins = [
        plugin("judge", "check_output", lambda: failing),
        plugin("forgetful", "check_output", forgetful, wrapper=True),
    ]
    with pytest.raises(PluginError, match=r"'forgetful' failed.*must return the list"):
        graphport.convert(model(tmp_path), tmp_path / "m.xml", plugins=plugins)


def test_what_a_wrapper_passes_on_keeps_its_owner():
    def swap():
        answers = yield
        kept = [[writer for writer in answer if writer.name != "ir7"] for answer in answers]
        return [*kept, [replace(answers[0][0], name="mine")]]

    plugins = Registry([plugin("swap", "writers", swap, wrapper=True)])
    owners = {name: plugins.owner(writer) for name, writer in plugins.writers.items()}
    assert owners == {"onnx": "onnx", "ir11": "openvino", "ir10": "openvino", "mine": "swap"}


def test_a_failing_wrapper_is_skipped_and_spares_the_others():
    def broken():
        (yield).clear()
        raise KeyError("oops")

    plugins = Registry([plugin("broken", "writers", broken, wrapper=True)])
    assert list(plugins.writers) == list(Registry().writers)
    assert plugins.failures == ["the plugin 'broken' failed and is skipped: KeyError: 'oops'"]


def negating(name, op_type="Softsign", **versions):
    extract = graphport.extractor(op_type, **versions)(lambda b, x: b.add(ops.Multiply(), x, -1))
    return offering(name, extractors=graphport.extractors_in(extract))


def converted(folder, source, *plugins, target="onnx"):
    output = folder / f"m{SUFFIXES[target]}"
    report = graphport.convert(source, output, plugins=plugins)
    return run(output, {"x": X})["y"], report.notes


@pytest.mark.parametrize("op_type", ["Softsign", "Softmax"])
def test_a_built_in_extractor_yields_whichever_version_it_starts_at(op_type, tmp_path):
    source, mine = model(tmp_path, op_type), negating("mine", op_type)
    y, notes = converted(tmp_path, source, mine)
    np.testing.assert_array_equal(y, -X)
    assert notes == [f"the plugin 'mine' takes the place of the built-in extractor for {op_type}"]
    graph = graphport.load(source, plugins=[mine])
    assert graphport.save(graph, tmp_path / "m.xml").notes == notes


def test_a_built_in_extractor_serves_the_versions_that_a_plugin_leaves(tmp_path):
    y, notes = converted(tmp_path, model(tmp_path), negating("old", until=10))
    np.testing.assert_allclose(y, X / (1 + abs(X)), rtol=1e-6)
    assert notes == []


def test_two_other_extractors_conflict_unless_one_overrides(tmp_path):
    source = model(tmp_path)
    with pytest.raises(PluginError, match="'Softsign-1' is claimed by the plugins 'a' and 'b'"):
        converted(tmp_path, source, negating("a"), negating("b"))
    assert converted(tmp_path, source, negating("a"), negating("b", overrides=True))[1] == []


def test_extractors_still_yield_when_their_frontend_is_overridden(tmp_path):
    frontend = replace(Context().plugins.frontends["onnx"], overrides=True)
    plugins = offering("reader", frontends=[frontend]), negating("mine")
    np.testing.assert_array_equal(converted(tmp_path, model(tmp_path), *plugins)[0], -X)


def tanh_as_abs(name, target):
    emit = {"onnx": lambda e, op, x: e.node("Abs", x), "ir11": lambda op, x: Layer("Abs", 1)}
    return offering(name, emitters=[graphport.Emitter(ops.Tanh, emit[target])])


def test_a_built_in_emitter_yields_too(target, tmp_path):
    mine, source = tanh_as_abs("mine", target), model(tmp_path, "Tanh")
    y, notes = converted(tmp_path, source, mine, target=target)
    np.testing.assert_array_equal(y, abs(X))
    assert notes == ["the plugin 'mine' takes the place of the built-in emitter for Tanh"]
    with pytest.raises(PluginError, match="claimed by the plugins 'mine' and 'other'"):
        converted(tmp_path, source, mine, tanh_as_abs("other", target), target=target)
    assert converted(tmp_path, model(tmp_path, "Relu"), mine, target=target)[1] == []
