"""Fusing a Loop over the steps of a sequence into an LSTM, a GRU or an RNN."""

import graphport_ops as ops
from graphport import Builder, Decline, Match, OutPort, dims, patterns, replacement
from graphport_transforms.helpers import FUSIONS
from graphport_transforms.recurrence.building import fused
from graphport_transforms.recurrence.cells import Cell, find_cell
from graphport_transforms.recurrence.results import result_of
from graphport_transforms.recurrence.stepping import Stepping

# In elements of a state, where onnxruntime's layers and its loops take the same time.
_SMALL_STATE, _LARGE_STATE = 256, 8192


@replacement(
    "fuse-recurrence", patterns.op(ops.Loop), group=FUSIONS, run_before=["transpose-removal"]
)
def fuse_recurrence(b: Builder, match: Match) -> list[OutPort]:
    """Replace a Loop that applies one recurrent cell to each row by an LSTM, a GRU or an RNN."""
    loop = Stepping(match.root)
    cell = find_cell(loop)
    if match.context.target in ("onnx", "") and _is_slower_on_onnxruntime(cell):
        raise Decline("onnxruntime runs the loop faster for such a batch")
    if cell.mask and match.context.target not in ("onnx", "ir11", ""):
        raise Decline("the target may lack the operators that skip masked steps")
    used = [port for port in match.root.out_ports if port.consumer_count]
    results = [result_of(loop, cell, port) for port in used]
    new = dict(zip(used, fused(b, loop, cell, results), strict=True))
    return [new.get(port) or b.constant(0) for port in match.root.out_ports]


def _is_slower_on_onnxruntime(cell: Cell) -> bool:
    """An open batch is fused unless the layer loses at nearly every size."""
    least, most = dims.bounds(dims.product(next(iter(cell.states)).dims))
    if isinstance(cell.op, ops.RNN):
        return most > _SMALL_STATE
    return least >= _LARGE_STATE and (isinstance(cell.op, ops.GRU) or bool(cell.op.activations))
