"""Having onnxruntime treat a source's masks of attention as ONNX defines them.

It takes the lowest f32 for -inf, and so gives zeros where the standard and PyTorch give a mean.
"""

from typing import Any

import numpy as np

from graphport import DType
from graphport_onnx.attributes import add_attributes
from graphport_onnx.messages import SCHEMA, domain_of

LOWEST = np.array(-DType.f32.largest, np.float32)
NEARLY_LOWEST = np.array(np.nextafter(LOWEST, np.float32(0)))


def is_masked_attention(node: Any) -> bool:
    return node.op_type == "Attention" and not domain_of(node) and any(node.input[3:4])


def raise_lowest_masks(graph: Any) -> None:
    for index in reversed(range(len(graph.node))):
        if is_masked_attention(graph.node[index]):
            mask = graph.node[index].input[3]
            wide, lowest, near, found, raised, result = (
                f"graphport mask {index}.{step}".encode() for step in range(6)
            )
            graph.node[index].input[3] = result
            for op_type, inputs, output, attributes in reversed(
                [
                    ("Cast", [mask], wide, {"to": DType.f32}),
                    ("Constant", [], lowest, {"value": LOWEST}),
                    ("Constant", [], near, {"value": NEARLY_LOWEST}),
                    ("Equal", [wide, lowest], found, {}),
                    ("Where", [found, near, wide], raised, {}),
                    ("CastLike", [raised, mask], result, {}),
                ]
            ):
                node = SCHEMA.new("Node", op_type=op_type, input=inputs, output=[output])
                add_attributes(node, attributes)
                graph.node.insert(index, node)
