"""Branches and loops in one form, whichever way the file spells them.

`If` has a `then_branch` and an `else_branch`, and `Case` has `branch_0` and so on; none takes
inputs. `While` has a `cond` and a `body`, whose inputs are the values that change. All else that
they need, they read from the graph around them.
"""

from collections import defaultdict
from collections.abc import Sequence

from graphport_tf.graphdef.operations import PASSING, Operation, Origins, Scope, identity
from graphport_tf.variables.updates import inherit_changes

JOINS = ("TensorArrayConcatV3", "TensorListConcat", "TensorListConcatV2")
_SETTERS = ("TensorArrayWriteV3", "TensorListSetItem")


def make_conditional(
    op: Operation, branches: Sequence[tuple[Scope, Sequence[str], Sequence[Operation]]]
) -> Operation:
    """Give an If or a Case its branches: for each a scope, its results, and all that it runs."""
    names = [f"branch_{index}" for index in range(len(branches))]
    if op.op_type.endswith("If"):
        names = ["then_branch", "else_branch"]
    for scope, _, run in branches:
        inherit_changes(op, scope, run)
    op.attributes = {
        name: scope.graph(f"{op.name}/{name}", [], results)
        for name, (scope, results, _) in zip(names, branches, strict=True)
    }
    return op


def make_loop(
    op: Operation,
    inner: list[Operation],
    current: Sequence[str],
    condition: str,
    following: Sequence[str],
) -> list[Operation]:
    """Give a While its bodies. `inner` computes the condition and the following values.

    Values that never change, such as weights, are taken out of the loop.
    """
    origin = Scope(inner).origin
    changing: list[tuple[str, str, str, str]] = []
    outside: list[Operation] = []
    for first, argument, result, last in zip(
        op.inputs, current, following, op.outputs, strict=True
    ):
        if origin(result) == argument:
            inner.append(identity(argument, first, argument))
            outside.append(identity(last, first, last, [op.name]))
        else:
            changing.append((first, argument, result, last))
    op.inputs, current, following, op.outputs = ([row[i] for row in changing] for i in range(4))
    scope = Scope(inner)
    inherit_changes(op, scope, inner)
    if not {*current}.isdisjoint(op.changes):  # The loop passes variables between iterations.
        op.changes = [*op.changes, *op.inputs]
    op.attributes = {
        "cond": scope.graph(f"{op.name}/cond", current, [condition]),
        "body": scope.graph(f"{op.name}/body", current, following),
    }
    return [op, *outside]


def mark_lists(operations: Sequence[Operation]) -> None:
    """Tell each loop which lists are only concatenated, and which are stacked.

    The first may have unequal items. TensorFlow itself requires one shape of the second.
    """
    loops = [op for op in operations if "cond" in op.attributes]
    if not loops:
        return
    origin = Scope(operations).origin
    consumers: dict[str, set[str]] = defaultdict(set)
    whole: set[str] = set()
    for op in operations:
        gathers_all = op.op_type == "TensorArrayGatherV3" and origin.producer(op.inputs[0], "Range")
        if gathers_all or op.op_type == "TensorListStack":
            whole.update(map(origin, op.inputs))
        if op.op_type not in PASSING:
            for name in op.reads:
                consumers[origin(name)].add(op.op_type)
    for op in loops:
        joined = [
            i
            for i, name in enumerate(op.outputs)
            if consumers[name] and consumers[name] <= {*JOINS}
        ]
        uniform = [index for index, name in enumerate(op.outputs) if name in whole]
        op.attributes = {**op.attributes, "joined": joined, "uniform": uniform}
        body = op.attributes["body"]
        inside = Origins(body.nodes)
        for index in uniform:
            if write := inside.producer(body.outputs[index], *_SETTERS):
                write.attributes = {**write.attributes, "uniform": True}
