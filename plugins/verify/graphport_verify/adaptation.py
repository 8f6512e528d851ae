"""Doing to the source's inputs and outputs, in NumPy, what the options built into the result.

No node that the passes added takes part, so a fault in one of them shows as a difference.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Array, Context, Graph, InputSpec, OutPort, Shape, TensorType
from graphport_ops.axis_roles import batch_axis, channel_axis, is_colour_image
from graphport_verify.inputs import Feeds

OPTIONS = ("batch", "freeze", "mean", "scale", "reverse_channels", "reverse_channels_of", "layout")
"""Those of graphport-transforms that change a model's interface."""

Labels = tuple[str, ...]


def given_options(context: Context) -> list[str]:
    return [name for name in OPTIONS if context.options.get(name)]


def without_adaptation(context: Context) -> Context:
    declared = context.plugins.options
    return context.scratch(**{n: declared[n].value_of(None) for n in given_options(context)})


def _by_name(
    context: Context, option: str, inputs: Collection[str], outputs: Collection[str] = ()
) -> dict[str, Any]:
    given = context.options.get(option)
    return dict(given.among(inputs, outputs)) if given else {}


def _reordered(array: Array, present: Labels, wanted: Labels) -> Array:
    return array.transpose([present.index(label) for label in wanted]) if present else array


@dataclass
class _Preprocessing:
    """Of one input. Its axes count in the source's layout."""

    source: Labels
    target: Labels
    channels: int | None
    reverse: bool
    mean: tuple[float, ...]
    scale: tuple[float, ...]

    def apply(self, array: Array) -> Array:
        array = _reordered(array, self.target, self.source)
        if self.reverse:
            array = np.flip(array, self.channels)
        if self.mean or self.scale:
            mean, scale = self._mean_and_scale(array.ndim)
            precision = np.promote_types(array.dtype, np.float32)
            array = ((array - mean) / scale).astype(precision)
        return np.array(array, order="C")

    def stretch(self, array: Array) -> Array:
        """Made-up values, moved to where the mean and scale bring them back from."""
        if array.dtype.kind != "f" or not (self.mean or self.scale):
            return array
        mean, scale = self._mean_and_scale(array.ndim)
        stretched = _reordered(array, self.target, self.source) * scale + mean
        return np.array(_reordered(stretched, self.source, self.target), array.dtype, order="C")

    def _mean_and_scale(self, rank: int) -> list[Array]:
        shape = [-1 if axis == self.channels else 1 for axis in range(rank)]
        return [np.reshape(values, shape) for values in (self.mean or 0, self.scale or 1)]


class Adaptation:
    """How the converted model's interface, which is `graph`'s, relates to the `plain` source's."""

    def __init__(self, plain: Graph, graph: Graph, context: Context) -> None:
        self.plain, self.graph = plain, graph
        ports = {node.name: node.out_port() for node in plain.inputs}
        self.frozen = {
            name: _filled(value, ports[name].type)
            for name, value in _by_name(context, "freeze", ports).items()
        }
        ports = {name: port for name, port in ports.items() if name not in self.frozen}
        self._layouts = _by_name(context, "layout", ports, plain.output_types)
        means, scales = (_by_name(context, option, ports) for option in ("mean", "scale"))
        named = _by_name(context, "reverse_channels_of", ports)
        self._steps: dict[str, _Preprocessing] = {}
        self.batch_axes: dict[str, int] = {}
        """For each input whose batch changed, that axis in the source."""
        for name, port in ports.items():
            source, target = self._labels(name, port.rank if name in self._layouts else 0)
            mean, scale = means.get(name, ()), scales.get(name, ())
            every = context.options.get("reverse_channels") and is_colour_image(port, source)
            reverse, count = bool(every) or name in named, max(len(mean), len(scale))
            channels = (
                channel_axis(port, count if count > 1 else None, source)
                if reverse or count > 1
                else None
            )
            self._steps[name] = _Preprocessing(source, target, channels, reverse, mean, scale)
            if context.options.get("batch") and (axis := _batch_axis(port, source)) is not None:
                self.batch_axes[name] = axis

    @property
    def source_inputs(self) -> dict[str, TensorType]:
        frozen = {name: array.shape for name, array in self.frozen.items()}
        return {
            name: TensorType(type.dtype, frozen.get(name, type.shape))
            for name, type in self.plain.input_types.items()
        }

    def for_source(self, feeds: Mapping[str, Array]) -> Feeds:
        return {name: self._steps[name].apply(a) for name, a in feeds.items()} | self.frozen

    def stretch(self, feeds: Feeds) -> Feeds:
        return {name: self._steps[name].stretch(array) for name, array in feeds.items()}

    def from_source(self, name: str, array: Array) -> Array:
        return _reordered(array, *self._labels(name, array.ndim))

    def to_source(self, name: str, array: Array) -> Array:
        return _reordered(array, *self._labels(name, array.ndim)[::-1])

    def source_shape(self, name: str, shape: Shape) -> Shape:
        source, target = self._labels(name, len(shape))
        return tuple(shape[target.index(label)] for label in source) or shape

    def _labels(self, name: str, rank: int) -> tuple[Labels, Labels]:
        layout = self._layouts.get(name)
        return layout.labels(rank) if layout else ((), ())


def _batch_axis(port: OutPort, labels: Labels) -> int | None:
    return batch_axis(port, labels) if port.shape else None


def _filled(value: Array, type: TensorType) -> Array:
    if type.size is not None:
        value = np.resize(value, [size for size in type.shape or () if isinstance(size, int)])
    return value.astype(type.dtype.numpy)


def source_specs(
    source: Path, inputs: Mapping[str, TensorType], outputs: Sequence[str], context: Context
) -> list[InputSpec]:
    """The `--input` that, with the other options, gives a converted model these inputs."""
    layouts, own = _by_name(context, "layout", inputs, outputs), {}
    if context.options.get("batch"):
        unsized = [InputSpec(name) for name in inputs]
        plain = without_adaptation(context).scratch(inputs=unsized, outputs=outputs).load(source)
        own = {node.name: node.out_port() for node in plain.inputs}
    specs = []
    for name, type in inputs.items():
        sizes, labels = list(type.shape or ()), ()
        if name in layouts:
            present, wanted = layouts[name].labels(len(sizes))[::-1]
            # A layout that does not fit is reported when the source is loaded with it.
            if len(present) == len(wanted) == len(sizes):
                sizes, labels = [sizes[present.index(label)] for label in wanted], wanted
        if name in own and len(own[name].shape or ()) == len(sizes):
            if (axis := _batch_axis(own[name], labels)) is not None:
                sizes[axis] = own[name].dims[axis]
        specs.append(InputSpec(name, type.shape and tuple(sizes), type.dtype))
    # A frozen tensor may be an inner one, at which the source was cut.
    frozen = context.options["freeze"].values if context.options.get("freeze") else ()
    return specs + [InputSpec(name) for name in frozen if name]
