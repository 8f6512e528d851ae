"""The three sets of layers that old runtimes take, and whether a node is among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import graphport_ops as ops
from graphport import Constant, Context, DType, ListType, Node, Op, Parameter, Result
from graphport_openvino.ir.layer import Layer
from graphport_openvino.ir.op_table import OpTable
from graphport_openvino.old.ir7 import layers as ir7
from graphport_openvino.old.ir7.shapes import Shape
from graphport_openvino.old.ir10 import later_opsets, opset1
from graphport_openvino.old.limits import LIMITS
from graphport_openvino.old.operators import GatherFromStart, RuntimeCheck
from graphport_openvino.old.queries import follows_shapes
from graphport_ops import PriorBox, PriorBoxClustered

_MAX_RANK = 5
_VIEWS = (ops.Reshape, ops.Squeeze, ops.Unsqueeze)
_ON_SIZES = (
    *_VIEWS,
    *(ops.ShapeOf, ops.Gather, ops.Slice, ops.Concat, ops.Convert),
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide),
    *(Shape, PriorBox, PriorBoxClustered),
)


@dataclass(frozen=True)
class Dialect:
    title: str
    options: Mapping[str, Any]
    """What `save` is given to write it."""
    layers: Sequence[OpTable[Layer | str]]
    """The first table that takes a node writes it."""
    input_types: Sequence[DType]
    typed: tuple[type[Op], ...]
    """The operators that also work on integers and booleans."""

    def describe(self, node: Node) -> Layer | str:
        """The node as a layer, or why it cannot be one."""
        op, sources = node.op, node.sources
        entries = [table[type(op)] for table in self.layers if type(op) in table]
        if not entries:
            return f"{self.title} has no {op.type_name}"
        limit = LIMITS.get(type(op))
        layer: Layer | str | None = self._unfit_tensor(node) or (limit and limit(op, *sources))
        if not layer:
            for entry in entries:
                if isinstance(layer := entry(op, *sources), Layer):
                    return layer
        return f"{self.title} has no such {op.type_name}, as {layer}"

    def objection(self, node: Node) -> str | None:
        if isinstance(node.op, Constant | Parameter | Result):
            return None
        layer = self.describe(node)
        return layer if isinstance(layer, str) else None

    def _unfit_tensor(self, node: Node) -> str | None:
        op = node.op
        for port in (*node.sources, *node.out_ports):
            if isinstance(port.type, ListType) or port.type.size is None:
                return "its shapes depend on data"
            if port.type.size == 0:
                return "it has an empty tensor"
            if port.rank > _MAX_RANK + isinstance(op, (*_VIEWS, ops.Transpose)):
                return f"it has a tensor of rank {port.rank}"
        if follows_shapes(node):
            return None if isinstance(op, _ON_SIZES) else "it cannot compute on sizes"
        if isinstance(op, PriorBox | PriorBoxClustered | RuntimeCheck):
            return None
        data = node.sources if isinstance(op, ops.Convert) else node.sources[:1]
        for port in (*data, node.out_port()):
            if port.dtype is not DType.f32:
                if not isinstance(op, self.typed) or port.dtype not in self.input_types:
                    return f"it does not compute in {port.dtype}"
        return None


_TYPES_2020 = (DType.f32, DType.i32, DType.u8)
_TYPED_2020 = (*_VIEWS, ops.Convert)
IR7 = Dialect("IR 7", {"to": "ir7"}, [ir7.LAYERS], _TYPES_2020, _TYPED_2020)
IR10_OPSET1 = Dialect(
    "opset 1 of IR 10", {"to": "ir10", "ir_opset": 1}, [opset1.LAYERS], _TYPES_2020, _TYPED_2020
)
IR10 = Dialect(
    "IR 10",
    {"to": "ir10"},
    [later_opsets.LAYERS, opset1.LAYERS],
    (*_TYPES_2020, DType.i64, DType.boolean),
    (*_TYPED_2020, *later_opsets.TYPED, ops.Gather, GatherFromStart),
)
OLDEST_FIRST = (IR7, IR10_OPSET1, IR10)


def dialect_of(context: Context) -> Dialect:
    if context.target == "ir7":
        return IR7
    return IR10_OPSET1 if context.options["ir_opset"] == 1 else IR10
