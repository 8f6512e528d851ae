"""Choosing how each weight is stored, and putting its rounded form in its place."""

from collections import Counter
from typing import NamedTuple

import numpy as np

import graphport_ops as ops
from graphport import Array, Constant, Context, DType, Graph, Tensor, UsageError
from graphport_transforms.compression import DEFAULT_GROUP_SIZE, GROUP_SIZES
from graphport_transforms.compression.grids import Grids
from graphport_transforms.compression.uses import Uses, find_uses, weights_of
from graphport_transforms.helpers import edit_bodies


class _Rounded(NamedTuple):
    axis: int
    steps: Tensor
    scales: Tensor
    zeros: Tensor


def round_weights(graph: Graph, context: Context) -> None:
    group_size = _group_size(context)
    if any(graph.walk(ops.Quantize, ops.DynamicQuantize)):
        context.warn("--compress changes nothing: the model is quantized already")
        return
    rounded: dict[Tensor, _Rounded] = {}
    for tensor, uses in find_uses(graph).items():
        context.progress(f"rounding {uses.name}")
        if isinstance(result := _round(tensor, uses, group_size), str):
            context.note(f"'{uses.name}' is not compressed: {result}")
        else:
            rounded[tensor] = result
    _replace(graph, rounded)
    if rounded:
        counts = Counter(map(_describe, rounded.values())).most_common()
        context.note(f"compressed weights: {', '.join(f'{n} {form}' for form, n in counts)}")
    else:
        context.warn("--compress changes nothing: no product or embedding has weights to round")


def _replace(graph: Graph, rounded: dict[Tensor, _Rounded]) -> None:
    edit_bodies(graph, lambda body: _replace(body, rounded))
    for node in graph.nodes(Constant):
        if found := rounded.get(node.op_as(Constant).tensor):
            b, port = node.builder(), weights_of(node)
            parts = {"steps": found.steps, "scales": found.scales, "zeros": found.zeros}
            inputs = [b.constant(part, name=f"{node.name}/{key}") for key, part in parts.items()]
            b.replace(port.node, b.add(ops.Decompress(axis=found.axis, to=port.dtype), *inputs))


def _group_size(context: Context) -> int:
    """The largest group that is asked for, or 0 for 8 bits."""
    size: int | None = context.options["group_size"]
    if context.options["compress"] == "int4":
        return size or DEFAULT_GROUP_SIZE
    if size:
        raise UsageError("--group-size only applies to int4", "Give --compress int4, or drop it.")
    return 0


def _round(tensor: Tensor, uses: Uses, largest_group: int) -> _Rounded | str:
    """Or why not. This reads the weight for its grids; the steps are left until it is written."""
    if uses.other:
        return f"{uses.other} reads it too"
    if len(uses.axes) > 1:
        return "it is used both by rows and by columns"
    (axis,) = uses.axes
    width, matrix = tensor.shape[axis], tensor.array()
    if _is_whole(matrix[0]) and all(map(_is_whole, matrix)):
        return "it holds only whole numbers, like a mask or a table of indices"
    # Four bits cost most in embeddings and in the last layer.
    sizes = () if uses.is_table or uses.is_last else GROUP_SIZES
    size = next((size for size in sizes if size <= largest_group and width % size == 0), 0)
    grids = Grids.fit(matrix, DType.u4 if size else DType.u8, axis, size or width)
    if grids is None:
        return "it holds values that are not finite, or nearly so"
    steps = Tensor.computed(grids.dtype, tensor.shape, grids.steps, tensor)
    zeros = grids.zeros.view(grids.dtype.numpy)
    return _Rounded(axis, steps, Tensor.of(grids.scales), Tensor.of(zeros))


def _is_whole(row: Array) -> bool:
    return np.array_equal(row, np.rint(row))


def _describe(weight: _Rounded) -> str:
    if weight.steps.dtype.bits == 8:
        return "in 8 bits"
    return f"in 4 bits by groups of {weight.steps.size // weight.scales.size}"
