"""Reading a TensorFlow model into source nodes."""

from collections import defaultdict
from pathlib import Path

from graphport import Context, SourceGraph, SourceNode, TensorType, UnsupportedError
from graphport_tf.attributes import IMPLIED
from graphport_tf.messages import SCHEMA
from graphport_tf.values import read_attribute


def read(path: Path, context: Context) -> SourceGraph:
    file = context.open(path)
    nodes, inputs, types = [], [], {}
    counts: dict[str, int] = defaultdict(int)
    for proto in SCHEMA.read("GraphDef", file, "a TensorFlow GraphDef").node:
        reads = [n if ":" in n else f"{n}:0" for n in proto.input if not n.startswith("^")]
        for name, _, index in (tensor.rpartition(":") for tensor in reads):
            counts[name] = max(counts[name], int(index) + 1)
        node = SourceNode(proto.name, proto.op, reads, [])
        try:
            node.attributes = {
                entry.key: read_attribute(entry.value, file)
                for entry in proto.attr
                if not entry.key.startswith("_") and entry.key not in IMPLIED
            }
        except UnsupportedError as error:
            node.problem = error.cause
        if node.op_type == "Placeholder" and not node.problem:
            inputs.append(f"{node.name}:0")
            types[inputs[-1]] = TensorType(node.attributes["dtype"], node.attributes.get("shape"))
        else:
            nodes.append(node)
    for node in nodes:
        node.outputs = [f"{node.name}:{index}" for index in range(counts[node.name] or 1)]
    outputs = [n.outputs[0] for n in nodes if not counts[n.name] and n.op_type != "NoOp"]
    return SourceGraph(inputs, outputs, nodes, types=types, format="TensorFlow GraphDef")
