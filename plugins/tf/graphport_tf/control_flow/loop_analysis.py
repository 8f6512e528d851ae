"""What a While really does: how often it runs, which lists it fills, which values matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphport import OutPort, SourceGraph
from graphport_tf.graphdef.operations import Origins, reachable

# Where each operator that writes one item has its list, its index and the item.
_WRITES = {
    "TensorListSetItem": (0, 1, 2),
    "TensorArrayWriteV3": (2, 0, 1),
    "TensorListPushBack": (0, None, 1),
}


@dataclass(frozen=True)
class ScanOutput:
    """A list that gets one item in each iteration, in order, and that the loop never reads."""

    item: str
    appends: bool


class LoopAnalysis:
    """Values are referred to by their position among the loop's inputs."""

    def __init__(
        self,
        cond: SourceGraph,
        body: SourceGraph,
        initial: Sequence[OutPort],
        used: Sequence[int],
        stackable: Sequence[int],
    ) -> None:
        self._cond, self._body = cond, body
        self._origin = Origins([*cond.nodes, *body.nodes])
        self._positions = {name: index for index, name in enumerate(body.inputs)}
        self._counters = {
            name: initial[index] for name, index in self._positions.items() if self._counts(index)
        }
        self.bounds = self._bounds()
        """If the loop only counts: each counter's first value, and the name of its limit."""
        scans = {index: scan for index in stackable if (scan := self._scan_output(index))}
        roots = [scans[i].item if i in scans else body.inputs[i] for i in used]
        if self.bounds is None:
            roots += cond.outputs
        self.carried = sorted(self._read_by(roots, following=True))
        """The values that one iteration must hand to the next."""
        self.scans = {i: scan for i, scan in scans.items() if i not in self.carried}

    def _counts(self, index: int) -> bool:
        """Whether the body adds 1 to this value."""
        add = self._origin.producer(self._body.outputs[index], "Add", "AddV2")
        terms = [self._origin(name) for name in add.inputs] if add else []
        if self._body.inputs[index] not in terms:
            return False
        terms.remove(self._body.inputs[index])
        constant = self._origin.producer(terms[0], "Const")
        step = constant.attributes.get("value") if constant else None
        return bool(step and step.shape == () and step.dtype.is_integer and step.array() == 1)

    def _bounds(self) -> list[tuple[OutPort, str]] | None:
        bounds, pending, seen = [], list(self._cond.outputs), set()
        while pending:
            test = self._origin.producer(pending.pop(), "LogicalAnd", "Less")
            if test is None:
                return None
            if test in seen:
                continue
            seen.add(test)
            if test.op_type == "LogicalAnd":
                pending += test.inputs
                continue
            first, limit = self._counters.get(self._origin(test.inputs[0])), test.inputs[1]
            if first is None or first.shape != () or self._read_by([limit]) or self._random(limit):
                return None
            bounds.append((first, limit))
        return bounds

    def _random(self, tensor: str) -> bool:
        part = SourceGraph([], [], self._cond.needed([tensor]))
        return any("Random" in node.op_type for node in part.walk())

    def _scan_output(self, index: int) -> ScanOutput | None:
        write = self._origin.producer(self._body.outputs[index], *_WRITES)
        if write is None:
            return None
        items, position, item = _WRITES[write.op_type]
        if self._origin(write.inputs[items]) != self._body.inputs[index]:
            return None
        if position is not None:
            first = self._counters.get(self._origin(write.inputs[position]))
            if first is None or first.ints() != [0]:
                return None
        return ScanOutput(write.inputs[item], appends=position is None)

    def _read_by(self, tensors: Sequence[str], *, following: bool = False) -> set[int]:
        """The values that the tensors depend on in one iteration or, if `following`, in any."""

        def inputs(name: str) -> Sequence[str]:
            if name in self._positions:
                return [self._body.outputs[self._positions[name]]] if following else []
            return node.reads if (node := self._origin.producers.get(name)) else []

        seen = set(reachable(tensors, inputs))
        return {index for name, index in self._positions.items() if name in seen}
