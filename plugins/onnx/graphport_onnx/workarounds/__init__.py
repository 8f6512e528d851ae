"""Passes that write around what onnxruntime lacks or gets wrong, a module for each kind."""

from collections.abc import Callable, Sequence

from graphport import LOWERING, Context, Error, Graph, Node, Op, Pass, Ports, graph_pass
from graphport_onnx.opsets import OPSETS, opset_of
from graphport_ops.workarounds import Defect, Example, works_around

OLD, NEW, BOTH = ("1.20",), ("1.32",), ("1.20", "1.32")


def defect(seen_in: Sequence[str], symptom: str, example: Example) -> Defect:
    return Defect("onnxruntime", seen_in, symptom, example)


def writes_onnx(graph: Graph, context: Context) -> bool:
    return context.target == "onnx"


def lowering(
    name: str, kinds: Sequence[type[Op]], *defects: Defect, opsets: range = OPSETS
) -> Callable[[Callable[..., Ports | None]], Pass]:
    """A pass of a function that is like `Op.decompose`, with the operator after the builder."""

    def declare(rewrite: Callable[..., Ports | None]) -> Pass:
        def run(graph: Graph, context: Context) -> None:
            for node in graph.nodes(*kinds):
                b = node.builder()
                try:
                    if node.is_used and (ports := rewrite(b, node.op, *node.sources)) is not None:
                        b.replace(node, ports)
                except Error as error:
                    raise error.at(node=node.label) from None

        run.__doc__ = rewrite.__doc__
        declared = graph_pass(
            name,
            phase="back",
            group=LOWERING,
            graph_condition=lambda g, context: (
                writes_onnx(g, context) and opset_of(context) in opsets
            ),
            run_before=["decompose"],
        )
        return works_around(*defects)(declared(run))

    return declare


def late_pass(
    name: str, kinds: Sequence[type[Op]], *defects: Defect
) -> Callable[[Callable[[Node], None]], Pass]:
    """A pass that visits each node once, when the graph has the nodes that will be written."""

    def declare(visit: Callable[[Node], None]) -> Pass:
        def run(graph: Graph, context: Context) -> None:
            for node in list(graph.nodes(*kinds)):
                visit(node)

        run.__doc__ = visit.__doc__
        declared = graph_pass(
            name, phase="back", graph_condition=writes_onnx, run_after=["decompose"]
        )
        return works_around(*defects)(declared(run))

    return declare
