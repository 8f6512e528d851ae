"""Running a graph from the middle of a conversion with NumPy, against the source's values."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from graphport import Array, Constant, Graph, Node, Op, OutPort, Parameter, UnsupportedError
from graphport_ops import VariableInput
from graphport_verify.comparing.inner_tensors import TensorDiffs, Trace, named_ports
from graphport_verify.running.adaptation import Sample


@dataclass
class Evaluation:
    diffs: TensorDiffs = field(default_factory=dict)
    """A tensor that could not be computed has none."""
    obstacle: str = ""
    """The first node that NumPy could not run, and why."""


Compute = Callable[[Node, Sequence[Array]], Sequence[Array]]


def evaluate_up_to(
    tensor: str,
    graph: Graph,
    trace: Trace,
    sample: Sample,
    substitute: bool,
    compute: Compute = Node.evaluate,
) -> Evaluation:
    """Measure a tensor and those that it depends on.

    With `substitute`, the source's values stand in for those that NumPy cannot compute.
    """
    ports, found = named_ports(graph), Evaluation()
    if tensor not in ports:
        if tensor in trace.reference.adaptation.graph.output_types and tensor in sample.values:
            found.diffs[tensor] = trace.failure(tensor, "the output is missing")
        return found
    names: dict[OutPort, list[str]] = {}
    for name, port in ports.items():
        if trace.is_comparable(name, sample):
            names.setdefault(port, []).append(name)
    fed = [name for name in trace.cut_points if name in ports and name in sample.values]
    given = {ports[name]: sample.values[name] for name in fed}
    needed = _upstream(ports[tensor], given)
    consumers = Counter(source for node in needed for source in node.sources)
    values = dict(given)
    for node in filter(needed.__contains__, graph.nodes()):
        arrays: Sequence[Array] = ()
        try:
            arrays = _outputs(node, values, sample, compute)
        except Exception as error:  # An operator of any plugin may raise anything.
            reason = f"{node.label} cannot be computed with NumPy: {_cause(error)}"
            if trace.crashed and not isinstance(error, UnsupportedError):
                stopped = {node}
                for later in filter(needed.__contains__, graph.nodes()):
                    if any(source.node in stopped for source in later.sources):
                        stopped.add(later)
                lost = (name for name, port in ports.items() if port.node in stopped)
                found.diffs |= {name: trace.failure(name, reason) for name in lost}
                break
            found.obstacle = found.obstacle or reason
        for port, array in zip(node.out_ports, arrays, strict=False):
            values.setdefault(port, array)
            found.diffs |= {n: trace.diff(n, array, sample) for n in names.get(port, ())}
        for port in node.out_ports if substitute and not arrays else ():
            if port in names:
                values[port] = sample.values[names[port][0]].astype(port.dtype.numpy)
        for source in node.sources:
            consumers[source] -= 1
            if not consumers[source]:
                values.pop(source, None)
    found.diffs = {name: found.diffs[name] for name in trace.ports if name in found.diffs}
    return found


def _outputs(
    node: Node, values: dict[OutPort, Array], sample: Sample, compute: Compute
) -> Sequence[Array]:
    """Nothing, if an input is unknown."""
    if isinstance(node.op, Constant):
        return [node.op.tensor.array()]
    if isinstance(node.op, VariableInput):
        return [node.op.variable.initial.array()]
    if isinstance(node.op, Parameter):
        return [sample.feeds[node.name]]
    if node.op.random or any(source not in values for source in node.sources):
        return ()
    return compute(node, [values[source] for source in node.sources])


def _cause(error: Exception) -> str:
    return " ".join(str(getattr(error, "cause", error)).split())


def _upstream(port: OutPort, given: Container[OutPort]) -> set[Node]:
    """The nodes that compute a port from the `given` ones."""
    found, pending = {port.node}, [port.node]
    while pending:
        for source in pending.pop().sources:
            if source not in given and source.node not in found:
                found.add(source.node)
                pending.append(source.node)
    return found


def ops_before(tensor: str, graph: Graph) -> Counter[Op] | None:
    """The operators and weights that lead to a tensor from the named tensors before it."""
    ports = named_ports(graph)
    if tensor not in ports:
        return None
    given = {port for port in ports.values() if not isinstance(port.node.op, Constant)}
    return Counter(node.op for node in _upstream(ports[tensor], given))
