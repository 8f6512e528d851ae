"""What the tests of a plugin need: small graphs, one pass at a time, and comparisons.

These use the operators' NumPy evaluations, so they need no runtime.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphport._conversion.pipeline import Pipeline
from graphport._errors import UsageError
from graphport._graph.builder import Builder
from graphport._graph.evaluation import evaluate
from graphport._graph.graph import Graph
from graphport._graph.op import Constant, Parameter, Result
from graphport._graph.ports import OutPort, Ports
from graphport._graph.types import Array, DType, TensorType
from graphport._passes.missed_matches import explain_misses
from graphport._passes.passes import Pass
from graphport._plugins.context import Context
from graphport._plugins.registry import Registry
from graphport._reading.extractors import NODE_KEYWORD, Signature
from graphport._reading.input_specs import parse_input
from graphport._reading.source_graph import SourceNode

__all__ = [
    "assert_same_outputs",
    "assert_same_structure",
    "build",
    "explain",
    "operators",
    "random_inputs",
    "run_pass",
]


def build(function: Callable[..., Ports], *inputs: str, **attributes: Any) -> Graph:
    """The graph that `function(b, *ports, **attributes)` builds. An extractor is such a function.

    Inputs are written as for `--input`, like "x[N,3]{f32}", and are f32 by default. The outputs
    are called "y", or "y0", "y1" and so on.
    """
    b = Builder(Graph())
    specs = [parse_input(text) for text in inputs]
    ports = [b.parameter(spec.name, spec.dtype or DType.f32, spec.shape) for spec in specs]
    checked = {name: value for name, value in attributes.items() if name != NODE_KEYWORD}
    Signature(function).bind(SourceNode("", "", (), (), checked), ports)
    outputs = b.finish(function(b, *ports, **attributes))
    for index, port in enumerate(outputs):
        b.result("y" if len(outputs) == 1 else f"y{index}", port)
    return b.graph


def run_pass(
    graph: Graph, item: Pass | str, *, plugins: Iterable[object] = (), **options: Any
) -> Graph:
    """A copy of the graph after one pass, given itself or by name. No clean-up follows it."""
    return _run(graph, item, plugins, options)[0]


def explain(
    graph: Graph, item: Pass | str, *, plugins: Iterable[object] = (), **options: Any
) -> list[str]:
    """Why a replacement does not apply, for each node at which its pattern could end."""
    result, applied, context = _run(graph, item, plugins, options)
    return explain_misses(result, applied, context._declined)


def _run(
    graph: Graph, item: Pass | str, plugins: Iterable[object], options: Mapping[str, Any]
) -> tuple[Graph, Pass, Context]:
    context = Context(options, Registry(plugins))
    item = context.plugins.pass_named(item) if isinstance(item, str) else item
    copy = graph.copy()
    Pipeline(copy, context).apply(item)
    return copy, item, context


def operators(graph: Graph) -> list[str]:
    """The operator of each node, in order, without inputs, constants and outputs."""
    ends = Constant | Parameter | Result
    return [node.op.type_name for node in graph.walk() if not isinstance(node.op, ends)]


def assert_same_structure(graph: Graph, expected: Graph) -> None:
    """The same operators, attributes, constants and connections. Inner names do not count."""
    if not _same_structure(graph, expected):
        lines = difflib.ndiff(str(expected).splitlines(), str(graph).splitlines())
        raise AssertionError("\n".join(["the graphs differ (- expected, + found):", *lines]))


def _same_structure(one: Graph, other: Graph) -> bool:
    if len(one.inputs) != len(other.inputs) or len(one.outputs) != len(other.outputs):
        return False
    if list(map(str, one.input_types.values())) != list(map(str, other.input_types.values())):
        return False
    matched = dict(zip(one.inputs, other.inputs, strict=True))
    taken = set(other.inputs)
    ends = zip(one.outputs, other.outputs, strict=True)
    pending = [(ours.sources[0], theirs.sources[0]) for ours, theirs in ends]
    while pending:
        port, counterpart = pending.pop()
        ours, theirs = port.node, counterpart.node
        if port.index != counterpart.index or not _same_operator(port, counterpart):
            return False
        if ours in matched or theirs in taken:
            if matched.get(ours) is not theirs:
                return False
        elif not isinstance(ours.op, Constant):  # Whether equal constants are shared is no matter.
            matched[ours] = theirs
            taken.add(theirs)
            pending += zip(ours.sources, theirs.sources, strict=True)
    return True


def _same_operator(port: OutPort, counterpart: OutPort) -> bool:
    ours, theirs = port.node.op, counterpart.node.op
    if type(ours) is not type(theirs) or len(port.node.in_ports) != len(counterpart.node.in_ports):
        return False
    if isinstance(ours, Constant) and isinstance(theirs, Constant):
        return port.type == counterpart.type and (
            ours.tensor.array().tobytes() == theirs.tensor.array().tobytes()
        )
    if not all(_same_structure(body, theirs.bodies[name]) for name, body in ours.bodies.items()):
        return False
    return isinstance(ours, Parameter) or ours.replace(**theirs.bodies) == theirs


def random_inputs(graph: Graph, seed: int = 0) -> list[Array]:
    """An array for each input. Dynamic sizes are unequal and above 1, unless they share a name."""
    random = np.random.default_rng(seed)
    sizes: dict[object, int] = {}

    def array(name: str, type: TensorType) -> Array:
        if type.shape is None:
            raise UsageError(f"the rank of '{name}' is unknown", "Give the arrays as `inputs`.")
        shape = [
            dim
            if isinstance(dim, int)
            else int(
                np.clip(sizes.setdefault(dim.name or dim, len(sizes) + 2), dim.lower, dim.upper)
            )
            for dim in type.shape
        ]
        values = (
            random.standard_normal(shape) if type.dtype.is_float else random.integers(0, 2, shape)
        )
        return np.asarray(values).astype(type.dtype.numpy)

    return [array(name, type) for name, type in graph.input_types.items()]


def assert_same_outputs(
    graph: Graph,
    reference: Graph | Callable[..., Array | Sequence[Array]],
    *,
    inputs: Sequence[Array] | None = None,
    seed: int = 0,
    tolerance: float = 1e-5,
) -> None:
    """The graph computes what another graph does, or a NumPy function of its inputs.

    Floats may be off by `tolerance` times the largest expected value. Nothing else may be off.
    """
    arrays = random_inputs(graph, seed) if inputs is None else inputs
    wanted = evaluate(reference, arrays) if isinstance(reference, Graph) else reference(*arrays)
    expected = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
    if len(expected) != len(graph.outputs):
        raise AssertionError(f"{len(graph.outputs)} outputs, but {len(expected)} are expected")
    for node, got, item in zip(graph.outputs, evaluate(graph, arrays), expected, strict=True):
        want, what = np.asarray(item), f"output '{node.name}'"
        if got.shape != want.shape or (isinstance(reference, Graph) and got.dtype != want.dtype):
            raise AssertionError(f"{what} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want, what)
        else:
            largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(got, want, 0, tolerance * largest, err_msg=what)
