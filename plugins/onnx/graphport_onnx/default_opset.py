"""Choosing the opset where the user gave none."""

from graphport import Context, Graph, graph_pass
from graphport_onnx.acceptance import AwaitsStandIn, objection_in
from graphport_onnx.opsets import DEFAULT_OPSET, OPSETS, require_onnx_target


def _concerns_onnx(graph: Graph, context: Context) -> bool:
    return context.target == "onnx" or bool(context.options["opset"])


@graph_pass(
    "onnx-opset",
    phase="back",
    graph_condition=_concerns_onnx,
    run_before=["decompose"],
    nested=False,
)
def choose_opset(graph: Graph, context: Context) -> None:
    """Write the source's own opset, if the model has an operator that the default one lacks."""
    require_onnx_target(context)
    own = min(graph.source_versions.get("onnx", 0), OPSETS[-1])
    if context.options["opset"] or own <= DEFAULT_OPSET:
        return
    for node in graph.walk():
        reason = objection_in(DEFAULT_OPSET, node, context)
        if (
            reason
            and not isinstance(reason, AwaitsStandIn)
            and not objection_in(own, node, context)
        ):
            context.options = {**context.options, "opset": own}
            context.note(
                f"opset {own} is written, since {DEFAULT_OPSET} lacks {node.op.type_name}; "
                f"--opset {DEFAULT_OPSET} decomposes it"
            )
            return
