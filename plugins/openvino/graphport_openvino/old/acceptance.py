"""Saying what an old target cannot hold, and which target can."""

import graphport_ops as ops
from graphport import Constant, Context, FinalObjection, Graph, Node, Parameter, Result
from graphport_openvino.old.dialects import OLDEST_FIRST, dialect_of
from graphport_openvino.old.interface import input_objection, output_objection
from graphport_openvino.old.operators import GatherFromStart

_KEPT_WHOLE = (ops.DetectionOutput, ops.PriorBoxClustered, ops.Interpolate, GatherFromStart)
"""No old target takes their decompositions, which would only hide the reason for a refusal."""


def objection(node: Node, context: Context) -> str | None:
    dialect = dialect_of(context)
    if isinstance(node.op, Constant):
        return None
    if isinstance(node.op, Parameter):
        return input_objection(node, dialect)
    if isinstance(node.op, Result):
        return output_objection(node, dialect)
    if not isinstance(reason := dialect.describe(node, context), str):
        return None
    return FinalObjection(reason) if isinstance(node.op, _KEPT_WHOLE) else reason


def operator_names(node: Node, context: Context) -> list[str]:
    layer = dialect_of(context).describe(node, context)
    return [] if isinstance(layer, str) else [layer.type]


def remedy(graph: Graph, context: Context) -> str:
    newer = OLDEST_FIRST[OLDEST_FIRST.index(dialect_of(context)) + 1 :]
    text = "No version of IR holds it. Cut that part off with --input or --output."
    for target, opset in (*((d.target, d.opset) for d in newer), ("ir11", None)):
        if context.scratch(ir_opset=opset).can_write(graph, target):
            flags = f"--to {target}" + (f" --ir-opset {opset}" if opset else "")
            text = (
                f"The oldest target that holds it is {flags}. "
                "Use that, or cut that part off with --input or --output."
            )
            break
    if graph.resizable:
        text += " Without --keep-shape-ops, more can be written for old runtimes."
    return text
