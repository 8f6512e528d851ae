"""The entry point: offers every concrete operator that the package exports."""

import graphport_ops
from graphport import Op, hookimpl


@hookimpl
def graphport_operators() -> list[type[Op]]:
    exported = [getattr(graphport_ops, name) for name in graphport_ops.__all__]
    return [
        item
        for item in exported
        if isinstance(item, type) and issubclass(item, Op) and item not in graphport_ops.BASES
    ]
