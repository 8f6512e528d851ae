"""Writing IR 10 and IR 7."""

from pathlib import Path

from graphport import Context, Graph, Node, UniqueNames
from graphport_openvino.ir.syntax import legal_tensor_name, quote
from graphport_openvino.ir.weights import WeightFile
from graphport_openvino.old.dialects import IR7, dialect_of
from graphport_openvino.old.ir7.network import Ir7Network
from graphport_openvino.old.ir10.network import Ir10Network
from graphport_openvino.old.reshaping import require_static_inputs

# 2021.4 looks for the version in the first 512 bytes, and a character may take 6 of them.
_MAX_NAME = 60


def write(graph: Graph, path: Path, context: Context) -> None:
    dialect = dialect_of(context)
    require_static_inputs(graph, dialect)
    kind = Ir7Network if dialect is IR7 else Ir10Network
    names = _layer_names(graph, context)
    with path.with_suffix(".bin").open("wb") as file:
        network = kind(graph, WeightFile(file), names, context)
    head = f'<net name="{quote(graph.name[:_MAX_NAME])}" version="{network.version}">'
    path.write_bytes(f'<?xml version="1.0"?>\n{head}\n{network.xml()}</net>\n'.encode())


def _layer_names(graph: Graph, context: Context) -> dict[Node, str]:
    """The name of the layer by which a runtime finds each input and output."""
    nodes = [*graph.inputs, *graph.outputs]
    first = {node.name: node for node in reversed(nodes)}
    unique, names = UniqueNames(first), {}
    for node in nodes:
        legal = legal_tensor_name(node.name)
        names[node] = legal if first.get(legal) is node else unique.claim(legal)
        if names[node] != node.name:
            context.warn(f"no layer can be called '{node.name}' here, so it is '{names[node]}'")
    return names
