"""Variables, which the writer gives ReadValue and Assign layers."""

from graphport import LOWERING, Context, Graph, graph_pass
from graphport_openvino.lowerings import writes_ir11
from graphport_ops.variables import expose_variables


@graph_pass(
    "ir-variables",
    phase="back",
    group=LOWERING,
    graph_condition=lambda graph, context: writes_ir11(graph, context) and bool(graph.variables),
    run_before=["decompose", "ir-fake-quantize"],
    nested=False,
)
def variables(graph: Graph, context: Context) -> None:
    """Have the work-arounds see each variable as an input and an output."""
    expose_variables(graph)
