"""Building a Loop from a function that builds one iteration."""

from collections.abc import Callable, Sequence

from graphport import Builder, DType, Graph, Operand, OutPort, Parameter
from graphport_ops.operators.control_flow import Loop

__all__ = ["loop"]

Step = Callable[..., Sequence[OutPort]]


def loop(
    b: Builder,
    trips: Operand,
    carried: Sequence[OutPort],
    fixed: Sequence[OutPort],
    step: Step,
    condition: OutPort | None = None,
) -> list[OutPort]:
    """The last carried values, and then the scan outputs, stacked.

    `step` takes the body's builder, the iteration number, the carried values and the fixed ones.
    It gives the next condition (if there is a first), the next carried values, and scan outputs.
    """
    inner = Builder(Graph("body", resizable=b.graph.resizable), b.name, b.origin)
    iteration = inner.parameter("iteration", DType.i64, ())
    given = [inner.add(Parameter(type=port.type)) for port in (*carried, *fixed)]
    for port in (*([] if condition else [inner.constant(True)]), *step(inner, iteration, *given)):
        inner.result("", port)
    inner.graph.prune()
    op = Loop(body=inner.graph, carried=len(carried))
    return b.add_node(op, trips, condition or True, *carried, *fixed).out_ports
