"""Branches and loops. The reader has given them their bodies: see `control_flow.bodies`."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import (
    Builder,
    Extraction,
    Graph,
    OutPort,
    Parameter,
    ShapeError,
    SourceGraph,
    extractor,
)
from graphport_tf.control_flow import lists
from graphport_tf.control_flow.loops import LoopBuilder, truth


@extractor("While", "StatelessWhile")
def while_(
    b: Builder,
    *initial: OutPort,
    node: Extraction,
    cond: SourceGraph,
    body: SourceGraph,
    joined: Sequence[int] = (),
    uniform: Sequence[int] = (),
) -> list[OutPort]:
    return LoopBuilder(node, cond, body, initial, joined, uniform).build()


@extractor("If", "StatelessIf")
def if_(
    b: Builder,
    condition: OutPort,
    *,
    node: Extraction,
    then_branch: SourceGraph,
    else_branch: SourceGraph,
) -> list[OutPort]:
    return _first_that_holds(b, node, [truth(b, condition)], [then_branch, else_branch])


@extractor("Case", "StatelessCase")
def case(b: Builder, index: OutPort, *, node: Extraction, **branches: SourceGraph) -> list[OutPort]:
    """An index that is out of range takes the last branch."""
    tests = [b.add(ops.Equal(), index, number) for number in range(len(branches) - 1)]
    return _first_that_holds(b, node, tests, list(branches.values()))


def _first_that_holds(
    b: Builder, node: Extraction, tests: Sequence[OutPort], branches: Sequence[SourceGraph]
) -> list[OutPort]:
    """The results of the first branch whose test holds, or else of the last, which has none."""
    used = [index for index in range(len(node.source.outputs)) if node.uses_output(index)]
    possible: list[tuple[OutPort | None, SourceGraph]] = []
    for test, branch in zip([*tests, None], branches, strict=True):
        known = True if test is None else test.value
        if known is None or known:
            outputs = [branch.outputs[index] for index in used]
            possible.append(
                (test, SourceGraph([], outputs, branch.needed(outputs), name=branch.name))
            )
        if known:
            break
    if len(possible) == 1:
        ports = node.inline(possible[0][1])
    else:
        ports = _choose(b, _runnable(node, possible), node.captured)
    results = dict(zip(used, ports, strict=True))
    return [results.get(index) or b.constant(0) for index in range(len(node.source.outputs))]


def _runnable(
    node: Extraction, branches: Sequence[tuple[OutPort | None, SourceGraph]]
) -> list[tuple[OutPort | None, Graph]]:
    """Translate the branches, leaving out those in which TensorFlow would fail at these shapes."""
    bodies, failures = [], []
    for test, branch in branches:
        try:
            bodies.append((test, node.body(branch)))
        except ShapeError as error:
            failures.append(error)
    if not bodies:
        raise failures[0]
    for failure in failures:
        node.warn(
            "a branch cannot run at these input shapes, so another is now taken in its place "
            f"({failure.node}: {failure.cause})"
        )
    _agree_on_lists([body for _, body in bodies])
    return bodies


def _agree_on_lists(bodies: Sequence[Graph]) -> None:
    """Where one branch writes a list's first item, the others must give a list of that rank."""
    for results in zip(*(body.outputs for body in bodies), strict=True):
        ports = [result.in_port().source for result in results]
        written = next((port for port in ports if not lists.is_unwritten(port.type)), None)
        for result, port in zip(results, ports, strict=True):
            if written and lists.is_unwritten(port.type):
                b = result.builder()
                result.in_port().connect(lists.blank(b, lists.length(b, port), written.type))


def _choose(
    b: Builder, branches: Sequence[tuple[OutPort | None, Graph]], values: Sequence[OutPort]
) -> list[OutPort]:
    """Halve the branches until one is left, so that many of them do not nest deeply."""
    if len(branches) == 1:
        return b.inline(branches[0][1], values)
    halves = branches[: len(branches) // 2], branches[len(branches) // 2 :]
    condition, *others = (test for test, _ in halves[0] if test)
    for test in others:
        condition = b.add(ops.LogicalOr(), condition, test)
    tests = [test for half in halves for test, _ in half[:-1] if test]
    bodies = []
    for half in halves:
        inner = Builder(Graph(half[0][1].name, resizable=b.graph.resizable), b.name, b.origin)
        given = [inner.add(Parameter(type=port.type)) for port in (*values, *tests)]
        twins = dict(zip(tests, given[len(values) :], strict=True))
        part = [(twins.get(test) if test else None, body) for test, body in half]
        for index, port in enumerate(_choose(inner, part, given[: len(values)])):
            inner.result(f"{inner.graph.name}/{index}", port)
        inner.graph.prune()
        bodies.append(inner.graph)
    op = ops.If(then_body=bodies[0], else_body=bodies[1])
    return b.add_node(op, condition, *values, *tests).out_ports
