"""Why a node cannot be written in ONNX, and which opset would hold it."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import graphport_ops as ops
from graphport import Constant, Context, FinalObjection, Graph, ListType, Node, Parameter, Result
from graphport_onnx.attributes import Reference
from graphport_onnx.changelog import TYPES
from graphport_onnx.downgrading import OpsetError, OpsetTypeError
from graphport_onnx.emitter import CustomOp, Input, NodeWriter, Value
from graphport_onnx.kernels import KERNELS
from graphport_onnx.opsets import OPSETS, opset_of

_FUNCTIONS_SINCE = 15
"""The first opset whose files, of IR version 8, can hold functions."""
_BY_AXIS = (ops.Affine, ops.Interpolate, ops.LayerNorm, ops.LogSoftmax, ops.Pad, ops.Pool)
_CUT = "cut that part off with --input or --output"


class AwaitsStandIn(FinalObjection):
    """To an element type, which the pass `onnx-kernel-types` exchanges for another."""

    __slots__ = ()


class _Rehearsal(NodeWriter):
    def _add(
        self,
        op_type: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
        outputs: list[Value],
    ) -> None:
        if isinstance(op_type, CustomOp) and op_type.function:
            if self.opset < _FUNCTIONS_SINCE:
                raise OpsetError(f"the function {op_type.op_type} needs opset {_FUNCTIONS_SINCE}")
            references = {name: Reference(name, 0) for name in attributes}
            op_type.function(self, *(Value() for _ in inputs), **references)


def objection(node: Node, context: Context) -> str | None:
    return objection_in(opset_of(context), node, context)


def objection_in(opset: int, node: Node, context: Context) -> str | None:
    op = node.op
    if any(isinstance(port.type, ListType) or port.dtype.is_complex for port in node.out_ports):
        return f"{op.type_name} gives {node.out_port().type}, which onnxruntime cannot compute"
    if isinstance(op, Constant | Parameter | Result):
        dtype = (node.out_ports or node.sources)[0].dtype
        since = TYPES.get(dtype, 0)
        return f"a tensor of {dtype} needs opset {since}" if since > opset else None
    emit = context.plugins.emitters("onnx").get(type(op))
    if emit is None:
        return f"ONNX has no form of {op.type_name}"
    try:
        emitted = emit(_Rehearsal(opset), op, *node.sources)
    except OpsetTypeError as error:
        return AwaitsStandIn(error.cause) if op.type_name in KERNELS else error.cause
    except OpsetError as error:
        # A decomposition would ask for the rank, and hide that a newer opset does without.
        final = isinstance(op, _BY_AXIS) and any(port.shape is None for port in node.sources)
        return FinalObjection(error.cause) if final else error.cause
    return emitted if isinstance(emitted, str) else None


def remedy(graph: Graph, context: Context) -> str:
    def holds(opset: int) -> bool:
        return context.scratch(opset=opset).can_write(graph, "onnx")

    newer = [opset for opset in OPSETS if opset > opset_of(context)]
    if not newer or not holds(newer[-1]):
        return f"Choose another target with --to, or {_CUT}."
    lowest = newer[bisect_left(newer, True, hi=len(newer) - 1, key=holds)]
    return f"The lowest opset that holds it is {lowest}. Give --opset {lowest}, or {_CUT}."
