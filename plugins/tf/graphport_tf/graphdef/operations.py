"""Source nodes that still know their control edges, and their traversal."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from graphport import ModelError, SourceGraph, SourceNode

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
PASSING = frozenset({"Identity", "IdentityN", "Snapshot", "StopGradient", *CALLS})
"""Once calls are inlined, each node of these types passes one value on."""

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Operation(SourceNode):
    after: Sequence[str] = ()
    """The names of the nodes that must run first."""
    changes: Sequence[str] = ()
    """The variables that a body of it assigns to."""
    handed: Sequence[str] = ()
    """The tensors that a body of it changes, if they turn out to be the handles of variables."""
    proto: Any = None


def split_name(tensor: str) -> tuple[str, int]:
    """The node and the output that `node` or `node:1` refers to."""
    node, colon, index = tensor.rpartition(":")
    if colon and index.isdecimal() and len(index) < 6:
        return node, int(index)
    return tensor, 0


def input_nodes(node: Any) -> list[str]:
    """The names of the nodes that a NodeDef has data or control edges from."""
    return [split_name(text.lstrip("^"))[0] for text in node.input]


def tensor_name(tensor: str) -> str:
    return "{}:{}".format(*split_name(tensor))


def identity(name: str, source: str, output: str, after: Sequence[str] = ()) -> Operation:
    return Operation(name, "Identity", [source], [output], after=after)


def reachable(roots: Iterable[T], neighbors: Callable[[T], Iterable[T]]) -> list[T]:
    """The roots and all that they lead to, depth first."""
    found: dict[T, None] = {}
    pending = list(roots)
    while pending:
        if (item := pending.pop()) not in found:
            found[item] = None
            pending += neighbors(item)
    return list(found)


class Origins:
    """Looks through the nodes that only pass a value on."""

    def __init__(self, nodes: Iterable[SourceNode]) -> None:
        self.producers = {name: node for node in nodes for name in node.outputs}
        self._found: dict[str, str] = {}

    def __call__(self, tensor: str) -> str:
        passed: dict[str, None] = {}
        while tensor not in self._found and tensor not in passed:
            passed[tensor] = None
            node = self.producers.get(tensor)
            if node and node.op_type in PASSING and len(node.inputs) == 1:
                tensor = node.inputs[0]
        origin = self._found.get(tensor, tensor)
        self._found.update(dict.fromkeys(passed, origin))
        return origin

    def producer(self, tensor: str, *op_types: str) -> SourceNode | None:
        """The node that computes a tensor, if it is of one of these types."""
        node = self.producers.get(self(tensor))
        return node if node and node.op_type in op_types else None


class Scope:
    """The operations of one graph or body. Names that none of them defines belong outside it."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations
        self.producers = {name: op for op in operations for name in op.outputs}
        self.origin = Origins(operations)
        self._named = {op.name: op for op in operations}

    def producers_of(self, tensors: Iterable[str]) -> list[Operation]:
        return [self.producers[name] for name in tensors if name in self.producers]

    def needs(self, op: Operation) -> list[Operation]:
        """What must run before an operation, for its data or by a control edge."""
        return self.producers_of(op.reads) + [self._named[n] for n in op.after if n in self._named]

    def closure(
        self, tensors: Iterable[str], *, control: bool = False, cut: Collection[str] = ()
    ) -> list[Operation]:
        """The operations that compute the tensors from `cut` or, with `control`, all that run."""

        def producers(names: Iterable[str]) -> list[Operation]:
            return self.producers_of(name for name in names if name not in cut)

        needs = self.needs if control else lambda op: producers(op.reads)
        return reachable(producers(tensors), needs)[::-1]

    def graph(self, name: str, inputs: Sequence[str], outputs: Sequence[str]) -> SourceGraph:
        return SourceGraph(inputs, outputs, self.closure(outputs), name=name)


def in_order(needs: dict[Operation, list[Operation]]) -> list[Operation]:
    """Each operation after those that it needs."""
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as cycle:
        names = " -> ".join(op.name for op in cycle.args[1][:20])
        raise ModelError(f"the graph has a cycle: {names}") from None
