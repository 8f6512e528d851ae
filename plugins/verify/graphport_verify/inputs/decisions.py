"""The places at which a model goes one way or another: branches, loops, clips and comparisons."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import graphport_ops as ops
from graphport import Array, Constant, DType, Graph, Node, OutPort, Parameter
from graphport_verify.inputs.uses import small_constant

Outcome: TypeAlias = tuple[Node, str]
"""A node, and the name of a body that it ran or of a side that its values were on."""

_NO_BOUND = 1e12
"""A bound as large as this stands for none."""


@dataclass(frozen=True, eq=False)
class Decision:
    node: Node
    reads: Sequence[OutPort]
    outcomes: Sequence[str]
    test: Callable[..., Sequence[object]]
    """Given the values that it reads: for each outcome, where it holds."""
    bounds: Sequence[float] = ()

    @property
    def is_branch(self) -> bool:
        return bool(self.node.op.bodies)

    def taken(self, *values: Array) -> set[Outcome]:
        pairs = zip(self.outcomes, self.test(*values), strict=True)
        return {(self.node, name) for name, where in pairs if np.any(where)}  # type: ignore[call-overload]


def find_decisions(graph: Graph) -> dict[Node, Decision]:
    from_values = following_values(graph)
    found = (_decision(node) for node in graph.walk())
    return {
        item.node: item
        for item in found
        if item and (item.is_branch or _is_open(item, from_values))
    }


def _decision(node: Node) -> Decision | None:
    op, sources = node.op, node.sources
    if isinstance(op, ops.If):
        return Decision(node, sources[:1], list(op.bodies), lambda flag: (flag, ~flag))
    if isinstance(op, ops.Loop):
        return Decision(node, sources[:2], ["body"], lambda trips, flag: [flag & (trips != 0)])
    if isinstance(op, ops.Clamp):
        low, high = op.min, op.max
        sides = {f"below {low:g}": lambda x: x < low} if abs(low) < _NO_BOUND else {}
        sides |= {f"above {high:g}": lambda x: x > high} if abs(high) < _NO_BOUND else {}
        sides["unclipped"] = lambda x: (x >= low) & (x <= high)
        bounds = [bound for bound in (low, high) if abs(bound) < _NO_BOUND]
        tests = list(sides.values())
        return Decision(node, sources, list(sides), lambda x: [t(x) for t in tests], bounds)  # type: ignore[no-untyped-call]
    if not isinstance(op, ops.Comparison | ops.Maximum | ops.Minimum) or len(set(sources)) < 2:
        return None
    constants = [values for port in sources if (values := small_constant(port)) is not None]
    bounds = [float(values[np.abs(values).argmax()]) for values in constants]
    if any(abs(bound) >= _NO_BOUND for bound in bounds):
        return None
    if isinstance(op, ops.Comparison):
        return Decision(node, node.out_ports, ["true", "false"], lambda x: (x, ~x), bounds)
    names = ["first operand", "second operand"]
    if bounds:
        sources.sort(key=lambda port: port.constant is not None)
        names = [f"{side} {bounds[0]:g}" for side in ("at least", "at most")]
    return Decision(node, sources, names, lambda a, b: (a >= b, a <= b), bounds)


def _is_open(decision: Decision, from_values: set[OutPort]) -> bool:
    """Whether inputs can sway it. Exporters leave many tests of sizes that never fail."""
    if all(port.constant is not None for port in decision.reads):
        return False
    if from_values.intersection(decision.reads):
        return True
    return any(bound > 1 for bound in decision.bounds) and not isinstance(
        decision.node.op, ops.Equal | ops.NotEqual
    )


def following_values(graph: Graph) -> set[OutPort]:
    """The ports that depend on the values of the inputs, and not only on their shapes."""
    return _following_values(graph, {node.out_port() for node in graph.inputs})


def _following_values(graph: Graph, found: set[OutPort]) -> set[OutPort]:
    for node in graph.nodes():
        follows = [port in found for port in node.sources]
        for body in node.op.bodies.values():
            pairs = zip(reversed(body.inputs), reversed(follows), strict=False)
            found.update(inner.out_port() for inner, does in pairs if does)
            _following_values(body, found)
        if (any(follows) and not node.op.reads_shape) or node.effects.reads or node.op.random:
            found.update(node.out_ports)
    return found


def upstream(ports: Iterable[OutPort], known: Callable[[OutPort], bool]) -> set[Node]:
    """The nodes that compute some ports from the known ones."""
    found: set[Node] = set()
    pending = list(ports)
    while pending:
        port = pending.pop()
        if port.node not in found and not known(port):
            found.add(port.node)
            pending += port.node.sources
    return found


def is_flag(node: Node) -> bool:
    port = node.out_port()
    return port.dtype is DType.boolean and (port.type.size or 9) <= 4


def source_names(nodes: Iterable[Node]) -> dict[str, None]:
    """The source's nodes for which these stand, in order."""
    computing = (node for node in nodes if not isinstance(node.op, Constant | Parameter))
    return {name: None for node in computing if node.out_ports for name in node.origin}
