"""Matching stored weights to layers, and checking them against what each layer needs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from graphport import Builder, Context, Dim, DType, Error, ModelError, OutPort, Tensor, dims
from graphport.text_format import Message
from graphport_caffe.caffemodel import StoredLayer, shaped, stored_layers
from graphport_caffe.layers import Layer

__all__ = ["Blobs"]

_REMEDY = "Check that the caffemodel belongs to this prototxt, and that the input shapes suit it."


@dataclass(repr=False)
class Blobs:
    """A layer's weights. An extractor gets them by declaring the keyword `blobs`."""

    tensors: list[Tensor]
    source: Path | Error
    """The caffemodel, or why there is none."""
    frozen: bool = False
    """Whether the prototxt says that training leaves them alone."""
    loose: set[int] = field(default_factory=set)
    """Those that are shared with a layer which may give them another shape."""
    optional: bool = False
    """Whether zeros may stand in for them, because the model is only being inspected."""

    def __repr__(self) -> str:
        shapes = ", ".join(str(list(tensor.shape)) for tensor in self.tensors[:8])
        return f"<weights: blobs.take(b, {shapes})>"

    def take(self, b: Builder, *shapes: Sequence[Dim]) -> list[OutPort]:
        """A constant for each of the shapes that the layer needs, which must be all that it has."""
        numbered = enumerate(self.fitted(*shapes))
        return [b.constant(tensor, name=f"{b.name}/blob{index}") for index, tensor in numbered]

    def fitted(self, *shapes: Sequence[Dim]) -> list[Tensor]:
        """As `take`, for weights that a layer computes with before they become constants."""
        tensors = self.tensors
        if not tensors and self.optional:
            tensors = [_zeros(shape) for shape in shapes]
        if len(tensors) != len(shapes):
            raise self._misfit(shapes)
        fitted = []
        for index, (tensor, shape) in enumerate(zip(tensors, shapes, strict=True)):
            if (reshaped := _fit(tensor, shape, index in self.loose)) is None:
                raise self._misfit(shapes)
            fitted.append(reshaped)
        return fitted

    def _misfit(self, shapes: Sequence[Sequence[Dim]]) -> Error:
        needs = f"it needs weights {_listed(shapes)}" if shapes else "it takes no weights"
        if isinstance(self.source, Error) and not self.tensors:
            return ModelError(f"{needs}, but {self.source.cause}", self.source.remedy)
        where = self.source.name if isinstance(self.source, Path) else "the prototxt"
        has = _listed([tensor.shape for tensor in self.tensors]) or "none under this layer's name"
        return ModelError(f"{needs}, but {where} has {has}", _REMEDY)


def _listed(shapes: Sequence[Sequence[Dim]]) -> str:
    return " and ".join(f"[{','.join(map(str, shape))}]" for shape in shapes[:8])


def _zeros(shape: Sequence[Dim]) -> Tensor:
    sizes = [size if isinstance(size, int) else 1 for size in shape]
    return Tensor.computed(DType.f32, sizes, partial(np.zeros, sizes, np.float32))


def _fit(tensor: Tensor, needed: Sequence[Dim], loose: bool) -> Tensor | None:
    """Old files give every blob four axes, and forks store vectors as [1,C,1,1]."""
    fixed = [size for size in needed if isinstance(size, int)]
    shape = tensor.shape[len(tensor.shape) - len(needed) :] if needed else ()
    if len(needed) == 1 and tensor.size == max(tensor.shape, default=1):
        shape = (tensor.size,)
    elif loose and len(fixed) == len(needed):
        shape = tuple(fixed)
    if len(shape) != len(needed) or math.prod(shape) != tensor.size:
        return None
    if not all(map(dims.may_equal, shape, needed)):
        return None
    return tensor if shape == tensor.shape else tensor.reshaped(shape)


def assign(layers: Sequence[Layer], source: Path | Error, context: Context) -> dict[Layer, Blobs]:
    """Each layer's weights: by its name, as Caffe matches them, and then through shared names."""
    stored = list(stored_layers(context.open(source))) if isinstance(source, Path) else []
    matched = _match(layers, stored)
    assigned: dict[Layer, Blobs] = {}
    shared: dict[str, Tensor] = {}
    for layer in layers:
        try:
            tensors = matched[layer].tensors() if layer in matched else _inline(layer)
            specs = layer.fields.all("param", Message)
            shared |= {spec.one("name", ""): t for spec, t in zip(specs, tensors, strict=False)}
        except Error as error:
            file = matched[layer].file.path if layer in matched else ""
            raise error.at(file=file, node=layer.label) from None
        frozen = bool(specs) and all(spec.get("lr_mult") == [0] for spec in specs)
        assigned[layer] = Blobs(tensors, source, frozen, optional=context.inspecting and not stored)
    shared.pop("", None)
    for layer, blobs in assigned.items():
        for index, spec in enumerate(layer.fields.all("param", Message)):
            if (name := spec.one("name", "")) in shared and index <= len(blobs.tensors):
                blobs.tensors[index : index + 1] = [shared[name]]
                if spec.get("share_mode") in (["PERMISSIVE"], [1]):
                    blobs.loose.add(index)
    return assigned


def _match(layers: Sequence[Layer], stored: Sequence[StoredLayer]) -> dict[Layer, StoredLayer]:
    """Layers that share a name, or have none, get the stored ones of their type in order."""
    counts = Counter(layer.stated_name for layer in layers)
    kinds = Counter((layer.stated_name, layer.type) for layer in layers)
    last = {item.name: item for item in stored}
    queues: dict[tuple[str, str], deque[StoredLayer]] = defaultdict(deque)
    for item in stored:
        queues[item.name, item.type].append(item)
    surplus = {key: len(queue) for key, queue in queues.items() if len(queue) > kinds[key]}
    matched = {}
    for layer in layers:
        name = layer.stated_name
        if counts[name] == 1 and name in last:
            matched[layer] = last[name]
        elif count := surplus.get((name, layer.type)):
            layer.problem = (
                f"the caffemodel has {count} such layers {'of its' if name else 'without a'} name, "
                "so its weights are not clear; give the layers unique names in both files"
            )
        elif queue := queues[name, layer.type]:
            matched[layer] = queue.popleft()
    return matched


def _inline(layer: Layer) -> list[Tensor]:
    """Weights that are written in the prototxt itself."""
    tensors = []
    for blob in layer.fields.all("blobs", Message):
        shape = blob.one("shape", Message()).all("dim", int)
        if "num" in blob:
            shape = [blob.one(axis, 0) for axis in ("num", "channels", "height", "width")]
        values = blob.get("data") or blob.get("double_data", [])
        if not all(isinstance(value, int | float) for value in values):
            raise ModelError("its weights in the prototxt are not all numbers")
        tensors.append(shaped([Tensor.of(np.array(values, np.float32))], shape))
    return tensors
