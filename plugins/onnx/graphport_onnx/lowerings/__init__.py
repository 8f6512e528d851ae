"""Passes that write what an old opset lacks, in forms that would not suit other targets."""

from collections.abc import Callable

from graphport import LOWERING, Context, Error, Graph, Op, Pass, Ports, graph_pass
from graphport_onnx.acceptance import objection
from graphport_onnx.opsets import opset_of


def before_opset(opset: int) -> Callable[[Graph, Context], bool]:
    return lambda graph, context: context.target == "onnx" and opset_of(context) < opset


def lowering(
    name: str, opset: int, *kinds: type[Op]
) -> Callable[[Callable[..., Ports | None]], Pass]:
    """A pass for the opsets before this one, and for the nodes that the writer objects to.

    The function is like `Op.decompose`, with the operator after the builder.
    """

    def declare(rewrite: Callable[..., Ports | None]) -> Pass:
        def run(graph: Graph, context: Context) -> None:
            for node in graph.nodes(*kinds):
                if not node.is_used or not objection(node, context):
                    continue
                b = node.builder()
                try:
                    if (ports := rewrite(b, node.op, *node.sources)) is not None:
                        b.replace(node, ports)
                except Error as error:
                    raise error.at(node=node.label) from None

        run.__doc__ = rewrite.__doc__
        return graph_pass(
            name,
            phase="back",
            group=LOWERING,
            graph_condition=before_opset(opset),
            run_after=["onnx-unsigned-bytes", "onnx-integer-reductions"],
            run_before=["decompose"],
        )(run)

    return declare
