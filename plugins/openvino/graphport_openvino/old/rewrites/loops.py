"""Loops, which are written out."""

import graphport_ops as ops
from graphport import Builder, Decline, OutPort
from graphport_openvino.old.rewrites import REWRITES
from graphport_ops import build

_MAX_NODES = 20_000


@REWRITES.add(ops.Loop)
def unroll(b: Builder, op: ops.Loop, *inputs: OutPort) -> list[OutPort] | None:
    try:
        with b.tentatively():
            return _iterations(b, op, *inputs)
    except Decline:
        return None


def _iterations(
    b: Builder, op: ops.Loop, trips: OutPort, condition: OutPort, *values: OutPort
) -> list[OutPort]:
    state, fixed = list(values[: op.carried]), values[op.carried :]
    steps: list[list[OutPort]] = []
    while len(steps) != _known(trips) and _known(condition):
        if len(b.added) > _MAX_NODES:
            raise Decline("it runs for too long")
        condition, *results = b.inline(op.body, [b.constant(len(steps)), *state, *fixed])
        state = results[: op.carried]
        steps.append([build.unsqueeze(b, port, [0]) for port in results[op.carried :]])
    if not steps and len(op.body.outputs) > 1 + op.carried:
        raise Decline("it collects nothing")
    return [*state, *(b.add(ops.Concat(axis=0), *rows) for rows in zip(*steps, strict=True))]


def _known(port: OutPort) -> int:
    if (values := port.ints()) is None:
        raise Decline("only a run tells how often it repeats")
    return values[0]
