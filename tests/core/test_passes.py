import random

import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, IfPresent, Pass
from graphport._passes.pass_order import resolve_order
from graphport._plugins import registry
from tests.support.plugins import offering


def idle(name, **settings):
    return Pass(name, lambda graph, context: None, **settings)


def names(groups):
    return [item.name for group in groups for item in group]


def relu_graph():
    b = Builder(Graph())
    b.result("y", b.add(ops.Relu(), b.parameter("x", DType.f32, [2])))
    return b.graph


def test_order_follows_phases_then_constraints_then_names():
    passes = [
        idle("a-late", phase="back"),
        idle("b", run_after=["d"]),
        idle("c"),
        idle("d"),
        idle("e", run_before=["c"]),
        idle("tidy", phase="front", group=graphport.CLEANUP),
        idle("front", phase="front"),
        idle("untidy", phase="front", run_before=["tidy"]),
        idle("g2", group="g", run_before=["g1"]),
        idle("g1", group="g"),
        idle("h", run_before=["g1"]),
    ]
    expected = ["untidy", "tidy", "front", "d", "b", "e", "c", "h", "g2", "g1", "a-late"]
    for seed in range(20):
        random.Random(seed).shuffle(passes)
        assert names(resolve_order(passes)) == expected


def test_order_does_not_depend_on_discovery(monkeypatch):
    extras = [offering(name, passes=[idle(f"{name}-pass")]) for name in "xyz"]
    found, expected = list(registry.entry_points(group="graphport")), None
    monkeypatch.setattr(registry, "entry_points", lambda group: found)
    for seed in range(10):
        random.Random(seed).shuffle(found)
        random.Random(seed).shuffle(extras)
        order = names(registry.Registry(extras).pass_order)
        assert order == (expected := expected or order)
    assert {"constant-folding", "x-pass"} < set(expected)


def test_a_cycle_is_reported_by_name():
    cycle = [idle("a", run_before=["b"]), idle("b", run_before=["c"]), idle("c", run_before=["a"])]
    with pytest.raises(graphport.PluginError, match="cycle: a -> b -> c -> a"):
        graphport.optimize(relu_graph(), plugins=[offering(passes=[idle("bystander"), *cycle])])


def test_constraints_on_unknown_passes_and_across_phases():
    with pytest.raises(graphport.PluginError, match="'a' is ordered against 'nowhere'"):
        resolve_order([idle("a", run_after=["nowhere"])])
    assert names(resolve_order([idle("a", run_after=[IfPresent("nowhere")])])) == ["a"]
    with pytest.raises(graphport.PluginError, match="back pass 'a' cannot run before the middle"):
        resolve_order([idle("a", phase="back", run_before=["b"]), idle("b")])


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, ["on", "true"]), ({"enable": ["off"], "disable": "on"}, ["off", "true"])],
)
def test_enabled_and_graph_condition(options, expected):
    ran = []

    def noting(name, **settings):
        return Pass(name, lambda graph, context: ran.append(name), **settings)

    passes = [noting("on"), noting("off", enabled=False)]
    passes.append(noting("true", graph_condition=lambda graph, _: any(graph.nodes(ops.Relu))))
    passes.append(noting("false", graph_condition=lambda graph, _: any(graph.nodes(ops.Exp))))
    graphport.optimize(relu_graph(), plugins=[offering(passes=passes)], **options)
    assert ran == expected


def test_clean_up_follows_a_pass_that_changes_the_graph():
    def litter(graph, context):
        graph.outputs[0].in_port().insert(ops.Multiply(), 1)

    sizes = []
    passes = [Pass("a", litter), Pass("b", lambda graph, context: sizes.append(len(graph)))]
    graphport.optimize(relu_graph(), plugins=[offering(passes=passes)])
    assert sizes == [3]


def test_a_group_that_never_settles_is_stopped_with_a_warning():
    def grow(graph, context):
        graph.outputs[0].in_port().insert(ops.Sin())

    graph = relu_graph()
    graphport.optimize(graph, plugins=[offering(passes=[Pass("grow", grow, group="g")])])
    (warning,) = graph.warnings
    assert warning.startswith("stopped repeating grow after 20 rounds")


def test_a_lowering_that_never_settles_writes_nothing(tmp_path):
    def grow(graph, context):
        graph.outputs[0].in_port().insert(ops.Sin())

    plugin = offering(passes=[Pass("grow", grow, phase="back", group=graphport.LOWERING)])
    with pytest.raises(graphport.PluginError, match="grow still changed the graph after 100"):
        graphport.save(relu_graph(), tmp_path / "m.onnx", plugins=[plugin])
    assert list(tmp_path.iterdir()) == []


def test_a_crashing_pass_is_named():
    crashing = offering(passes=[Pass("crash", lambda graph, context: 1 / 0)])
    with pytest.raises(graphport.PluginError, match=r"(?s)'crash' failed.*--disable crash"):
        graphport.optimize(relu_graph(), plugins=[crashing])


def test_a_name_claimed_twice_names_both_owners_unless_one_overrides():
    with pytest.raises(graphport.PluginError, match=r"pass 'no-ops'.*'rival' and 'transforms'"):
        graphport.optimize(relu_graph(), plugins=[offering("rival", passes=[idle("no-ops")])])
    graph = relu_graph()
    graph.outputs[0].in_port().insert(ops.Identity())
    override = idle("no-ops", phase="front", group=graphport.CLEANUP, overrides=True)
    graphport.optimize(graph, plugins=[offering(passes=[override])])
    assert any(graph.nodes(ops.Identity))
