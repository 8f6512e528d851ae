"""Models that assign to their variables as they run."""

from collections.abc import Sequence

from graphport_tf.operations import PASSING, Operation, Scope, in_order

_PREFIXES = (
    "Assign",
    "Apply",
    "SparseApply",
    "ResourceApply",
    "ResourceSparseApply",
    "ResourceScatter",
    "ResourceStridedSliceAssign",
    "StridedSliceAssign",
    "ResourceCountUpTo",
    "CountUpTo",
    "Rng",
)


def assigns(op_type: str) -> bool:
    """Whether this operator changes the variable that is its first input."""
    scatters = op_type.startswith("Scatter") and op_type not in (
        "ScatterNd",
        "ScatterNdNonAliasingAdd",
    )
    return scatters or op_type.startswith(_PREFIXES)


def changed_variables(scope: Scope, run: Sequence[Operation], *, again: bool = False) -> list[str]:
    """The variables that running these operations changes. `again` is for the body of a loop.

    A variable converts to its saved value, so whatever would read a newer one is marked.
    """
    changed = list(dict.fromkeys(scope.origin(name) for op in run for name in op.changes))
    if not changed:
        return []
    bits = {name: 1 << index for index, name in enumerate(changed)}
    needs = {op: scope.needs(op) for op in run}
    stale: dict[Operation, int] = {}
    for op in in_order(needs):
        stale[op] = -1 if again else 0
        for earlier in needs[op]:
            stale[op] |= stale[earlier]
        if op.op_type not in PASSING:
            for name in map(scope.origin, op.reads):
                if bits.get(name, 0) & stale[op]:
                    op.problem = f"it reads the variable '{name}' after the model has changed it"
        for name in op.changes:
            stale[op] |= bits[scope.origin(name)]
    return changed
