"""A prototxt as the network that inference runs, in which each tensor is written once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphport import Context, Error, ModelError, TensorType, UniqueNames, text_format
from graphport.text_format import Message
from graphport_caffe import feeding
from graphport_caffe.layers import Layer, inference_layers

SHARED_DATA = "SharedData"
"""A layer of ours: the values of its first bottom, in the shape of its second."""

_NET_FIELDS = {"name", "input", "input_shape", "input_dim", "state", "layer", "layers"}
_TRAINING_NET_FIELDS = {
    *("force_backward", "debug_info", "engine", "mem_param", "reduce_buckets"),
    *("default_backward_type", "default_backward_math", "default_conv_algos_override"),
    *("global_grad_scale", "global_grad_scale_adaptive", "default_cudnn_math_override"),
}
_SCORING = ("Loss", "Accuracy", "Evaluate")
_SCORING_PAIRS = ("ContrastiveLoss", "EuclideanLoss")
_VIEWS = ("Split", "Reshape", "Flatten")


@dataclass
class Network:
    name: str
    inputs: dict[str, TensorType]
    layers: list[Layer]
    """Their bottoms and tops name tensors. A blob's name goes to the last value that it holds."""
    outputs: list[str]
    notes: list[str]
    """How it differs from what the prototxt describes."""
    labels: dict[str, TensorType] = field(default_factory=dict)
    """The tops of data layers on which no output depends."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The first top of each layer that was turned into inputs, by the layer's name."""

    def needed(self, outputs: Iterable[str], given: Iterable[str] = ()) -> list[Layer]:
        """The layers that compute `outputs` from `given` tensors, in order."""
        fed = set(given)
        wanted, found = set(outputs) - fed, []
        for layer in reversed(self.layers):
            if wanted.intersection(layer.tops):
                found.append(layer)
                wanted.update(name for name in layer.bottoms if name not in fed)
        return found[::-1]


def read_network(path: Path, context: Context) -> Network:
    try:
        net = text_format.read(context.open(path), "a prototxt", "Correct the prototxt.")
        layers = inference_layers(net, list(context.plugins.extractors("caffe")))
        if unknown := net.keys() - _NET_FIELDS - _TRAINING_NET_FIELDS:
            cause = f"the network has the unknown field '{min(unknown)}'"
            raise ModelError(cause, "Remove it if inference does not depend on it.")
        return _connect(net.one("name", path.stem), feeding.declared_inputs(net), layers)
    except Error as error:
        raise error.at(file=path) from error.__cause__


def _connect(name: str, inputs: dict[str, TensorType], layers: list[Layer]) -> Network:
    sources = dict.fromkeys(layer for layer in layers if feeding.is_data(layer))
    if not inputs and not sources:
        sources = dict.fromkeys(layer for layer in layers if layer.type == "DummyData")
    optional: set[str] = set()
    notes: list[str] = []
    for layer in sources:
        try:
            inputs |= feeding.data_inputs(layer)
        except Error as error:
            raise error.at(node=layer.label) from None
        optional.update(layer.tops if layer.type != "Input" else ())
        if feeding.transforms_data(layer):
            notes.append(
                f"{layer.label} scales its data or subtracts a mean. The converted model's input "
                "is what that layer gives, so do the same first, or use --mean and --scale"
            )
    layers = _Blobs(inputs).rename([layer for layer in layers if layer not in sources])
    kept, outputs, scoring = _without_scoring(layers)
    if scoring:
        notes.append(
            f"left out {scoring[0].label} and every other layer that only scores or stores "
            f"results; the outputs are {', '.join(map(repr, outputs[:8]))}"
        )
    network = Network(name, inputs, kept, outputs, notes)
    network.aliases = {layer.name: layer.tops[0] for layer in sources if layer.tops}
    for label in optional - {name for layer in network.needed(outputs) for name in layer.bottoms}:
        network.labels[label] = inputs.pop(label)
    return network


def _without_scoring(layers: Sequence[Layer]) -> tuple[list[Layer], list[str], list[Layer]]:
    """The layers of inference, the outputs in Caffe's order, and the layers that are left out."""
    kept, scoring = [], []
    scores: set[str] = set()
    results: set[str] = set()
    ignored: set[str] = set()
    for layer in layers:
        if layer.type == "Silence":
            ignored.update(layer.bottoms)
        elif not layer.tops or layer.type.endswith(_SCORING) or scores.intersection(layer.bottoms):
            scoring.append(layer)
            scores.update(layer.tops)
            predictions = 2 if layer.type in _SCORING_PAIRS else 1
            results.update(layer.bottoms[:predictions])
            ignored.update(layer.bottoms[predictions:])
        else:
            kept.append(layer)
    unread = {name for layer in kept for name in layer.tops}
    for layer in kept:
        unread.difference_update(layer.bottoms[1:] if layer.type == SHARED_DATA else layer.bottoms)
    return kept, sorted(unread - (ignored - results)), scoring


@dataclass(eq=False)
class _Value:
    """What a blob holds after a layer has written it."""

    blob: str
    memory: list[_Value] = field(default_factory=list)
    """The values that were written in place over this memory, which views share."""
    age: int = 0
    """How many of those it has seen."""


class _Blobs:
    """Follows what each blob holds, as layers overwrite it."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self._current = {name: _Value(name) for name in inputs}
        self._names = {value: name for name, value in self._current.items()}
        self._steps: list[tuple[Layer, list[_Value], list[_Value]]] = []

    def rename(self, layers: Sequence[Layer]) -> list[Layer]:
        inputs = set(self._current)
        for layer in layers:
            self._run(layer)
        read = {value for _, bottoms, _ in self._steps for value in bottoms}
        for blob in [blob for blob, value in self._current.items() if value not in read]:
            self._read(blob)
        self._names |= {value: blob for blob, value in self._current.items() if blob not in inputs}
        unique = UniqueNames(self._current)
        for layer, bottoms, tops in self._steps:
            for top in tops:
                if top not in self._names:
                    self._names[top] = unique.claim(f"{top.blob}/{layer.name}")
            layer.bottoms = [self._names[value] for value in bottoms]
            layer.tops = [self._names[value] for value in tops]
        return [layer for layer, _, _ in self._steps]

    def _run(self, layer: Layer) -> None:
        for blob in layer.bottoms:
            if blob not in self._current:
                cause = f"its bottom '{blob}' is neither an input nor the top of an earlier layer"
                raise ModelError(cause, "Correct the prototxt.").at(node=layer.label)
        bottoms = [self._read(blob) for blob in layer.bottoms]
        tops = [_Value(blob) for blob in layer.tops]
        read = {value.blob: value for value in bottoms}
        for top in tops:
            if top.blob in read:
                top.memory = read[top.blob].memory
                # At test time, these leave the memory as it is.
                if layer.type not in (*_VIEWS, "Dropout"):
                    top.memory.append(top)
            elif layer.type in _VIEWS and bottoms:
                top.memory = bottoms[0].memory
            top.age = len(top.memory)
            self._current[top.blob] = top
        self._steps.append((layer, bottoms, tops))

    def _read(self, blob: str) -> _Value:
        """A view shows what was since written in place through another view."""
        value = self._current[blob]
        if value.age < len(value.memory):
            layer = Layer(f"{blob}/shared", SHARED_DATA, [], [], Message())
            self._current[blob] = _Value(blob, value.memory, len(value.memory))
            self._steps.append((layer, [value.memory[-1], value], [self._current[blob]]))
        return self._current[blob]
