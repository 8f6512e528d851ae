"""Rebuilding branches and loops from TensorFlow 1's Switch, Merge, Enter and Exit.

Every operation runs in a region: the whole graph, a loop's frame, or one branch of a condition.
The innermost regions are turned into bodies first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from graphport import ModelError
from graphport_tf.control_flow.bodies import make_conditional, make_loop, mark_lists
from graphport_tf.graphdef.operations import Operation, Scope, identity, in_order

DATAFLOW = frozenset({"Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"})


@dataclass(eq=False)
class _Region:
    parent: _Region | None = None
    depth: int = 0
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class _Frame(_Region):
    name: str = ""
    condition: str = ""
    merges: list[Operation] = field(default_factory=list)
    last: dict[str, str] = field(default_factory=dict)
    """For each carried value, the name that it has after the loop."""


@dataclass(eq=False)
class _Condition:
    switch: Operation
    sides: list[_Branch] = field(default_factory=list)
    merges: dict[Operation, list[str]] = field(default_factory=dict)
    """With what each takes from each side."""


@dataclass(eq=False, kw_only=True)
class _Branch(_Region):
    condition: _Condition
    index: int


def restructure(operations: list[Operation], max_depth: int) -> list[Operation]:
    if not any(op.op_type in DATAFLOW for op in operations):
        return operations
    return _Regions(operations, max_depth).rebuild()


class _Regions:
    def __init__(self, operations: list[Operation], max_depth: int) -> None:
        self._scope = Scope(operations)
        self._max_depth = max_depth
        self._root = _Region()
        self._nested: list[_Region] = []
        self._frames: dict[str, _Frame] = {}
        self._conditions: dict[tuple[_Region, str], _Condition] = {}
        self._of_tensor: dict[str, _Region] = {}
        self._of_node: dict[str, _Region] = {}
        self._enters: dict[str, list[Operation]] = defaultdict(list)
        for op in operations:
            if op.op_type in DATAFLOW and len(op.inputs) < (2 if "Switch" in op.op_type else 1):
                raise ModelError("it lacks an input").at(node=op.label)
            if op.op_type == "Enter":
                self._enters[op.attributes["frame_name"]].append(op)

    def rebuild(self) -> list[Operation]:
        for op in self._in_order():
            self._place(op)
        for region in sorted(self._nested, key=lambda region: -region.depth):
            assert region.parent
            if isinstance(region, _Frame):
                region.parent.operations += self._loop(region)
            elif isinstance(region, _Branch) and region.index == 0:
                region.parent.operations += _conditionals(region.condition)
        return self._root.operations

    def _in_order(self) -> list[Operation]:
        needs = {
            op: [other for other in self._scope.needs(op) if other.op_type != "NextIteration"]
            for op in self._scope.operations
        }
        # A frame lies in the innermost region that it is entered from, so all those come first.
        for first, *others in self._enters.values():
            for other in others:
                needs[first] += needs[other]
                needs[other] = [first]
        return in_order(needs)

    def _innermost(self, operations: Iterable[Operation]) -> _Region:
        regions = [self._root]
        for op in operations:
            regions += (self._of_tensor.get(name, self._root) for name in op.reads)
            regions += (self._of_node.get(name, self._root) for name in op.after)
        return max(regions, key=lambda region: region.depth)

    def _put(self, op: Operation, region: _Region) -> None:
        region.operations.append(op)
        self._of_node[op.name] = region
        self._of_tensor.update(dict.fromkeys(op.outputs, region))

    def _pass(self, op: Operation, region: _Region, output: int = 0) -> None:
        self._put(identity(op.name, op.inputs[0], f"{op.name}:{output}", op.after), region)

    def _nest(self, region: _Region, parent: _Region) -> None:
        if parent.depth >= self._max_depth:
            raise ModelError(f"branches and loops are nested more than {self._max_depth} deep")
        region.parent, region.depth = parent, parent.depth + 1
        self._nested.append(region)

    def _place(self, op: Operation) -> None:
        region = self._innermost([op])
        if op.op_type not in DATAFLOW:
            self._put(op, region)
        elif op.op_type == "Enter":
            name = op.attributes["frame_name"]
            if name not in self._frames:
                self._frames[name] = _Frame(name=name)
                self._nest(self._frames[name], self._innermost(self._enters[name]))
            self._pass(op, self._frames[name])
        elif isinstance(region, _Frame) and self._place_in_frame(op, region):
            pass
        elif op.op_type == "Merge":
            self._merge(op, region)
        elif "Switch" in op.op_type:
            self._switch(op, region)
        else:
            raise ModelError("it is not part of a loop").at(node=op.label)

    def _place_in_frame(self, op: Operation, frame: _Frame) -> bool:
        """Place a node if it is one of those that make up the loop itself."""
        producer_types = [producer.op_type for producer in self._scope.producers_of(op.inputs)]
        if op.op_type == "Merge" and producer_types[:1] == ["Enter"] and len(op.inputs) == 2:
            frame.merges.append(op)
            self._of_node[op.name] = self._of_tensor[f"{op.name}:0"] = frame
        elif op.op_type == "Switch" and producer_types[1:] == ["LoopCond"]:
            frame.last[op.inputs[0]] = f"{op.name}:0"
            self._of_tensor[f"{op.name}:0"] = frame
            self._pass(op, frame, 1)
        elif op.op_type == "Exit" and frame.parent:
            self._pass(op, frame.parent)
        elif op.op_type in ("LoopCond", "NextIteration"):
            frame.condition = op.inputs[0] if op.op_type == "LoopCond" else frame.condition
            self._pass(op, frame)
        else:
            return False
        return True

    def _switch(self, op: Operation, region: _Region) -> None:
        key = (region, self._scope.origin(op.inputs[1]))
        if key not in self._conditions:
            condition = self._conditions[key] = _Condition(op)
            for index in range(min(op.attributes.get("num_outs", 2), len(self._scope.operations))):
                condition.sides.append(_Branch(condition=condition, index=index))
                self._nest(condition.sides[-1], region)
        for side in self._conditions[key].sides:
            self._pass(op, side, side.index)
        self._of_node[op.name] = region

    def _merge(self, op: Operation, region: _Region) -> None:
        taken = {self._of_tensor.get(name): name for name in op.inputs}
        if isinstance(region, _Branch) and region.parent:
            sides = region.condition.sides
            if len(op.inputs) == len(sides) and taken.keys() == set(sides):
                region.condition.merges[op] = [taken[side] for side in sides]
                self._put(Operation(op.name, "NoOp", [f"{op.name}:0"], []), region.parent)
                self._of_tensor[f"{op.name}:0"] = region.parent
                return
        op.problem = "its inputs are not the branches of one condition"
        op.inputs = []
        self._put(op, region.parent or region)

    def _loop(self, frame: _Frame) -> list[Operation]:
        if not frame.condition:
            raise ModelError(f"the loop '{frame.name}' has no condition")
        current = [f"{merge.name}:0" for merge in frame.merges]
        first = [self._scope.producers[merge.inputs[0]].inputs[0] for merge in frame.merges]
        last = [frame.last.get(name, f"{name} at last") for name in current]
        after = [name for enter in self._enters[frame.name] for name in enter.after]
        op = Operation(frame.name, "While", first, last, after=after)
        mark_lists(frame.operations)
        following = [merge.inputs[1] for merge in frame.merges]
        return make_loop(op, frame.operations, current, frame.condition, following)


def _conditionals(condition: _Condition) -> list[Operation]:
    """Unrelated conditionals may share a predicate, so each group of merges gets its own node."""
    for side in condition.sides:
        mark_lists(side.operations)
    scopes = [Scope(side.operations) for side in condition.sides]
    binary = condition.switch.op_type == "Switch"
    made = []
    for group in _merge_groups(condition, scopes):
        branches = []
        for index, scope in enumerate(scopes):
            results = [condition.merges[merge][index] for merge in group]
            branches.append((scope, results, scope.closure(results, control=True)))
        kind = "If" if binary else "Case"
        outputs = [f"{merge.name}:0" for merge in group]
        op = Operation(f"{group[0].name}/{kind}", kind, condition.switch.inputs[1:], outputs)
        op.after = [name for _, _, run in branches for inner in run for name in inner.after]
        made.append(make_conditional(op, branches[::-1] if binary else branches))
    return made


def _merge_groups(condition: _Condition, scopes: Sequence[Scope]) -> list[list[Operation]]:
    """Group the merges whose branches have computations in common."""
    groups = {merge: [merge] for merge in condition.merges}
    owners: dict[Operation, Operation] = {}
    for merge, results in condition.merges.items():
        for scope, result in zip(scopes, results, strict=True):
            pending = [result]
            while pending:
                op = scope.producers.get(scope.origin(pending.pop()))
                if op is None or op.op_type == "Const":
                    continue
                if op not in owners:
                    owners[op] = merge
                    pending += op.reads
                elif groups[owners[op]] is not groups[merge]:
                    small, large = sorted((groups[merge], groups[owners[op]]), key=len)
                    large += small
                    groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())
