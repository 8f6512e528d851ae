"""Functions: those of a model, and those that define ONNX's operators."""

import sys

import numpy as np
import onnx.parser
import pytest

import graphport
from tests.onnx.onnx_models import assert_converts, floats, single_node, write

IMPORTS = 'opset_import: ["" : 18, "local" : 1]'


def with_functions(graph, *functions):
    defined = "".join(f'<domain: "local", {IMPORTS}> {function}\n' for function in functions)
    return onnx.parser.parse_model(f"<ir_version: 10, {IMPORTS}> model {graph}\n{defined}")


def calling(*functions):
    return with_functions("(float[3] x) => (float[3] y) { y = local.F0(x) }", *functions)


def test_calls_pass_attributes_defaults_and_omitted_inputs(target, tmp_path):
    model = with_functions(
        """(float[N,3] x, float low) => (float[N,3] y, float[N,3] z) {
            t = local.Outer<slope=0.25>(x, low)
            y, z = local.Inner(t)
        }""",
        """Outer <slope> (x, low) => (y) {
            t, u = local.Inner<alpha: float=@slope>(x, low)
            y = Add(t, u)
        }""",
        """Inner <alpha: float=0.5> (x, low) => (y, t) {
            t = LeakyRelu<alpha: float=@alpha>(x)
            y = Clip(t, low)
        }""",
    )
    assert_converts(model, {"x": floats(4, 3), "low": np.array(-0.1, "f4")}, tmp_path, target)


@pytest.mark.parametrize("condition", [False, True])
def test_a_branch_in_a_function_reads_its_inputs(condition, target, tmp_path):
    model = with_functions(
        "(float[3] x, bool c) => (float[3] y) { t = local.Pick(c, x) y = local.Pick(c, t) }",
        """Pick (go, v) => (out) {
            x = Exp(v)
            out = If(go) <
                then_branch = a () => (float[3] p) { p = Mul(v, x) },
                else_branch = b () => (float[3] q) { q = Neg(x) }>
        }""",
    )
    assert_converts(model, {"x": floats(3), "c": np.array(condition)}, tmp_path, target)


def branch(name, node):
    return f"{name} () => (float[3] {name}_out) {{ {name}_out = {node} }}"


def nested_branches(depth, node):
    for level in range(depth):
        branches = f"then_branch = {branch(f'a{level}', node)}"
        node = f"If(c) <{branches}, else_branch = {branch(f'b{level}', 'Neg(x)')}>"
    return node


def chain(count, body):
    """Functions of which each calls the next in the place of `{}`."""
    functions = [
        f"F{i} (x) => (y) {{ {body.replace('{}', f'local.F{i + 1}')} }}" for i in range(count)
    ]
    return [*functions, f"F{count} (x) => (y) {{ y = Neg(x) }}"]


def doubling_by_attribute(depth):
    """Few calls, but each puts the graph that it is given in two places."""
    node = "Neg(x)"
    for level in range(depth):
        node = f"local.Twice<g = {branch(f'g{level}', node)}>(c)"
    return with_functions(
        f"(float[3] x, bool c) => (float[3] y) {{ y = {node} }}",
        "Twice <g> (c) => (y) { y = If(c) <then_branch: graph=@g, else_branch: graph=@g> }",
    )


TRUE = "c = Constant<value = bool {1}>()"
ENDLESS = {
    "itself": (lambda: calling("F0 (x) => (y) { y = local.F0(x) }"), "'F0' calls itself"),
    "each other": (
        lambda: calling(*chain(1, "y = {}(x)")[:1], "F1 (x) => (y) { y = local.F0(x) }"),
        "calls itself",
    ),
    "in a branch": (
        lambda: calling(f"F0 (x) => (y) {{ {TRUE} y = {nested_branches(1, 'local.F0(x)')} }}"),
        "calls itself",
    ),
    "long chain": (lambda: calling(*chain(2000, "y = {}(x)")), "more than 32 deep"),
    "doubling": (lambda: calling(*chain(30, "t = {}(x) y = {}(t)")), "more than 300,000 nodes"),
    "doubling by attribute": (lambda: doubling_by_attribute(24), "more than 300,000 nodes"),
    "branches in calls": (
        lambda: calling(*chain(25, f"{TRUE} y = {nested_branches(20, '{}(x)')}")),
        "more than 32 deep",
    ),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_expansion_without_bounds_is_refused(kind, tmp_path):
    make, message = ENDLESS[kind]
    with pytest.raises(graphport.UnsupportedError, match=message):
        graphport.load(write(tmp_path, make()))


HEADS = floats(2, 4, 3, 8)
DEFINED = {
    "Attention": ((HEADS, floats(2, 2, 5, 8), floats(2, 2, 5, 6)), {"is_causal": 1}),
    "Celu": ((HEADS,), {"alpha": 2.0}),
    "CenterCropPad": ((HEADS, np.array([5, 5])), {"axes": [2, 3]}),
    "RMSNormalization": ((HEADS, floats(3, 8)), {"axis": -2}),
    "RotaryEmbedding": ((HEADS, floats(2, 3, 4), floats(2, 3, 4, seed=1)), {"interleaved": 1}),
    "SoftmaxCrossEntropyLoss": ((floats(3, 5), np.array([4, 0, 2])), {"ignore_index": 0}),
}


@pytest.mark.parametrize("op_type", DEFINED)
def test_defined_operators_suit_dynamic_sizes(op_type, target, tmp_path):
    inputs, attributes = DEFINED[op_type]
    model, feeds = single_node(op_type, *inputs, opset=23, dynamic=True, **attributes)
    assert_converts(model, feeds, tmp_path, target)


def test_without_the_onnx_package_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    source = write(tmp_path, single_node("Celu", HEADS)[0])
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(graphport.UnsupportedError, match=r"(?s)'subject'.*pip install .*onnx"):
        graphport.load(source)


def test_an_unknown_attribute_of_a_defined_operator_is_refused(tmp_path):
    with pytest.raises(graphport.UnsupportedError, match="the attribute 'beta'"):
        graphport.load(write(tmp_path, single_node("Celu", HEADS, beta=1.0)[0]))
