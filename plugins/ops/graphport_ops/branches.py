"""Building an If, or any nested graph, from Python functions."""

from collections.abc import Callable, Sequence

from graphport import Builder, Extraction, Graph, OutPort, Parameter, ShapeError, SourceGraph
from graphport_ops.operators.control_flow import If

__all__ = ["body", "branch", "runnable_bodies"]

Body = Callable[..., Sequence[OutPort]]


def body(b: Builder, inputs: Sequence[OutPort], function: Body, name: str = "") -> Graph:
    """A nested graph. `function` takes its builder and inputs like these, and gives its outputs."""
    inner = Builder(Graph(name or "body", resizable=b.graph.resizable), b.name, b.origin)
    parameters = [inner.add(Parameter(type=port.type)) for port in inputs]
    for index, port in enumerate(function(inner, *parameters)):
        inner.result(name and f"{name}/{index}", port)
    inner.graph.prune()
    return inner.graph


def branch(
    b: Builder, condition: OutPort, inputs: Sequence[OutPort], then: Body, otherwise: Body
) -> list[OutPort]:
    """The outputs of an If on a boolean scalar. Each function builds a `body` on `inputs`."""
    op = If(then_body=body(b, inputs, then), else_body=body(b, inputs, otherwise))
    return b.add_node(op, condition, *inputs).out_ports


def runnable_bodies(node: Extraction, branches: Sequence[SourceGraph]) -> dict[int, Graph]:
    """Translate a source node's branches, by position, except those whose shapes do not fit.

    The source fails whenever it takes such a branch, and runtimes would refuse to load it at all.
    """
    bodies, failures = {}, []
    for index, source in enumerate(branches):
        try:
            bodies[index] = node.body(source)
        except ShapeError as error:
            failures.append(error)
    if not bodies:
        raise failures[0]
    for failure in failures:
        node.warn(
            "a branch cannot run at these input shapes, so another is now always taken instead "
            f"({failure.node}: {failure.cause})"
        )
    return bodies
