"""Variables that a model updates as it runs, which become the converted model's state."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from graphport import Tensor, UnsupportedError, Variable
from graphport_tf.graphdef.operations import PASSING, VARIABLES, Operation, Scope, in_order
from graphport_tf.variables.updates import assigns, changed_by

ASSIGNMENTS = {
    **dict.fromkeys(("Assign", "AssignVariableOp"), "Identity"),
    **dict.fromkeys(("AssignAdd", "AssignAddVariableOp"), "AddV2"),
    **dict.fromkeys(("AssignSub", "AssignSubVariableOp"), "Sub"),
}
"""The updates whose result we can compute, each with the operator that does so."""

_EXPORT = "Export the model with that state as an input and an output."


def resolve_updates(scope: Scope, run: Sequence[Operation]) -> dict[str, Operation]:
    """Make each assignment compute the variable's new value, and have later consumers read that.

    Returns the last update of each variable that `run` changes.
    """
    aliases = _aliases(scope)
    changes = {
        op: list(dict.fromkeys(alias for name in changed for alias in aliases.get(name, ())))
        for op in run
        if (changed := changed_by(op, scope))
    }
    refers = {name: name for names in changes.values() for name in names}
    if not refers:
        return {}
    needs = {op: scope.needs(op) for op in run}
    updates: list[Operation] = []
    # Sets of updates are bit masks: those of each variable, and those that each operation follows.
    of_variable: dict[str, int] = defaultdict(int)
    follows: dict[Operation, int] = {}
    for op in in_order(needs):
        follows[op] = 0
        for earlier in needs[op]:
            follows[op] |= follows[earlier]
        changed = changes.get(op, [])
        # TensorFlow 1's Identity shares the variable's memory, and so sees later updates.
        passes = op.op_type in PASSING and op.op_type != "Snapshot"
        if (passes or assigns(op.op_type)) and op.inputs and op.inputs[0] in refers:
            refers.update(dict.fromkeys(op.outputs[:1], refers[op.inputs[0]]))
        if op.op_type in ASSIGNMENTS and len(op.inputs) == 2 and len(changed) == 1:
            if op.inputs[0] in refers and not of_variable[changed[0]] & ~follows[op]:
                op.op_type, op.attributes = ASSIGNMENTS[op.op_type], {}
                op.inputs = op.inputs[op.op_type == "Identity" :]
        for name in filter(refers.__contains__, op.reads):
            if before := of_variable[refers[name]] & follows[op]:
                _read_after(op, name, refers[name], updates[before.bit_length() - 1])
            elif op.bodies and refers[name] in changed:
                op.problem = _unknown_value(refers[name], op)
        if changed:
            for name in changed:
                of_variable[name] |= 1 << len(updates)
            follows[op] |= 1 << len(updates)
            updates.append(op)
    return {name: updates[mask.bit_length() - 1] for name, mask in of_variable.items()}


def _aliases(scope: Scope) -> dict[str, list[str]]:
    """For each variable, all the nodes that stand for it: those of one shared name."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for op in scope.operations:
        if op.op_type in VARIABLES:
            key = op.attributes.get("container", ""), op.attributes.get("shared_name") or op.name
            groups[key] += op.outputs[:1]
    return {name: group for group in groups.values() for name in group}


def _is_resolved(update: Operation) -> bool:
    return update.op_type in ASSIGNMENTS.values()


def _read_after(op: Operation, tensor: str, variable: str, update: Operation) -> None:
    if not _is_resolved(update):
        op.problem = _unknown_value(variable, update)
    elif tensor in op.captures:
        op.problem = f"its body reads the variable '{variable}' after an update. {_EXPORT}"
    else:
        op.inputs = [update.outputs[0] if name == tensor else name for name in op.inputs]


def _unknown_value(variable: str, update: Operation) -> str:
    return f"it reads the variable '{variable}', which {update.label} changes. {_EXPORT}"


def find_state(
    scope: Scope, last: dict[str, Operation], fed: Collection[str], outputs: Sequence[str]
) -> dict[str, Operation]:
    """Each variable through which one call affects the outputs of the next, with its update."""
    state: dict[str, Operation] = {}
    pending = list(outputs)
    while pending:
        read = (op.outputs[0] for op in scope.closure(pending, cut=fed) if op.op_type in VARIABLES)
        found = {name: last[name] for name in read if name in last and name not in state}
        state |= found
        pending = new_values(found)
    return state


def new_values(state: dict[str, Operation]) -> list[str]:
    return [update.outputs[0] for update in state.values() if _is_resolved(update)]


def keep_state(scope: Scope, state: dict[str, Operation]) -> list[Operation]:
    """Turn loaded variables into state, or into errors. Returns the operations that write them."""
    writes = []
    for name, update in sorted(state.items()):
        attributes = scope.producers[name].attributes
        if not _is_resolved(update):
            cause = (
                f"{update.label} updates this variable, but only assign, assign_add and "
                "assign_sub, in a fixed order and outside branches and loops, become state"
            )
            scope.producers[name].attributes = {"value": UnsupportedError(cause, _EXPORT)}
        elif isinstance(attributes["value"], Tensor):
            variable, new = Variable(name, attributes["value"]), update.outputs[0]
            scope.producers[name].attributes = {"value": variable}
            stored = {"variable": variable, "stored": new, "shape": attributes["shape"]}
            write = f"{update.name}/write"
            writes.append(Operation(write, "AssignVariableOp", [new], [f"{write}:0"], stored))
    return writes
