"""For verification: what the interface options do, in NumPy.

No code of their passes takes part, so a fault in one of those shows as a difference.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from graphport import Adapter, Array, Graph, InputSpec, OutPort, Symbol
from graphport_ops import DetectionOutput
from graphport_ops.axis_roles import batch_axis, channel_axis, is_colour_image
from graphport_transforms.interface.layouts import Labels, Layout

Feeds = dict[str, Array]
Run = Callable[[Feeds], Feeds]
Cut = tuple[list[InputSpec], list[str]]


class FreezeAdapter(Adapter):
    def run(self, feeds: Feeds, run_source: Run) -> Feeds:
        types = self.source.input_types
        for name, value in self.context.options["freeze"].among(types).items():
            if types[name].size is not None:
                value = np.resize(value, types[name].shape)
            feeds[name] = value.astype(types[name].dtype.numpy)
        return run_source(feeds)

    def source_interface(self, inputs: list[InputSpec], outputs: list[str]) -> Cut:
        # A frozen tensor may be an inner one, at which the source was cut.
        frozen = filter(None, self.context.options["freeze"].values)
        return [*inputs, *map(InputSpec, frozen)], outputs


class _LayoutAware(Adapter):
    @cached_property
    def _inputs(self) -> dict[str, OutPort]:
        frozen = self.context.options["freeze"].among(self.source.input_types)
        return {n.name: n.out_port() for n in self.source.inputs if n.name not in frozen}

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        return dict(self.context.options["layout"].among(self._inputs, self.source.output_types))

    def _labels(self, name: str, rank: int) -> tuple[Labels, Labels]:
        """A tensor's axes in the source and in the converted model, if --layout names them."""
        return self._layouts[name].labels(rank) if name in self._layouts else ((), ())


class PreprocessingAdapter(_LayoutAware):
    def run(self, feeds: Feeds, run_source: Run) -> Feeds:
        values = run_source({name: self._preprocess(name, x) for name, x in feeds.items()})
        return {name: _reordered(y, *self._labels(name, y.ndim)) for name, y in values.items()}

    def seeded_inputs(self, feeds: Feeds) -> Feeds:
        for name, x in feeds.items():
            if x.dtype.kind == "f" and (normalization := self._mean_and_scale(name, x.ndim)):
                mean, scale = (_reordered(v, *self._labels(name, x.ndim)) for v in normalization)
                feeds[name] = np.asarray(x * scale + mean, x.dtype)
        return feeds

    def source_interface(self, inputs: list[InputSpec], outputs: list[str]) -> Cut:
        layouts = self.context.options["layout"].among([spec.name for spec in inputs], outputs)
        for index, spec in enumerate(inputs):
            if spec.shape and spec.name in layouts:
                source, target = layouts[spec.name].labels(len(spec.shape))
                # A layout that does not fit is reported when the source is loaded with it.
                if len(source) == len(target) == len(spec.shape):
                    shape = tuple(spec.shape[target.index(label)] for label in source)
                    inputs[index] = replace(spec, shape=shape)
        return inputs, outputs

    def _preprocess(self, name: str, x: Array) -> Array:
        source, target = self._labels(name, x.ndim)
        x = _reordered(x, target, source)
        options, port = self.context.options, self._inputs.get(name)
        named = name in options["reverse_channels_of"].among(self._inputs)
        if named or (port and options["reverse_channels"] and is_colour_image(port, source)):
            x = np.flip(x, self._channel_axis(name))
        if normalization := self._mean_and_scale(name, x.ndim):
            mean, scale = normalization
            x = ((x - mean) / scale).astype(np.promote_types(x.dtype, np.float32))
        return x

    def _values(self, name: str) -> list[tuple[float, ...]]:
        options = self.context.options
        return [options[key].among(self._inputs).get(name, ()) for key in ("mean", "scale")]

    def _channel_axis(self, name: str) -> int | None:
        port, count = self._inputs[name], max(map(len, self._values(name)))
        return channel_axis(port, count if count > 1 else None, self._labels(name, port.rank)[0])

    def _mean_and_scale(self, name: str, rank: int) -> list[Array]:
        """In the source's layout. Empty if the input has neither."""
        mean, scale = self._values(name)
        channels = self._channel_axis(name) if max(len(mean), len(scale)) > 1 else None
        shape = [-1 if axis == channels else 1 for axis in range(rank)]
        return [np.reshape(v, shape) for v in (mean or 0, scale or 1)] if mean or scale else []


class BatchAdapter(_LayoutAware):
    """A source with a fixed batch is run once for each such batch. The last one is padded."""

    def run(self, feeds: Feeds, run_source: Run) -> Feeds:
        axes = self._batch_axes(self._inputs, self._layouts)
        stated = (self._inputs[name].dims[axis] for name, axis in axes.items())
        each = next((size for size in stated if isinstance(size, int)), None)
        total = next((feeds[name].shape[axis] for name, axis in axes.items()), None)
        if each is None or total is None or each == total:
            return run_source(feeds)
        runs = []
        for start in range(0, total, each):
            samples = range(start, start + each)
            batch = {name: feeds[name].take(samples, axes[name], mode="clip") for name in axes}
            runs.append(run_source(feeds | batch))
        before, after, joined = _ports(self.source), _ports(self.converted), {}
        for name in runs[0]:
            parts, old = [values[name] for values in runs], before.get(name)
            if old and isinstance(old.node.op, DetectionOutput):
                joined[name] = join_tables(parts, each, total)
            else:
                joined[name] = _join(
                    parts, self._grown_axis(name, old, after.get(name)), each, total
                )
        return joined

    def source_interface(self, inputs: list[InputSpec], outputs: list[str]) -> Cut:
        ports = {node.name: node.out_port() for node in self.source.inputs}
        axes = self._batch_axes(ports, self.context.options["layout"].among(ports, outputs))
        for index, spec in enumerate(inputs):
            if spec.name in axes and len(sizes := list(spec.shape or ())) == ports[spec.name].rank:
                sizes[axes[spec.name]] = ports[spec.name].dims[axes[spec.name]]
                inputs[index] = replace(spec, shape=tuple(sizes))
        return inputs, outputs

    @staticmethod
    def _batch_axes(ports: dict[str, OutPort], layouts: dict[str, Layout]) -> dict[str, int]:
        axes = {}
        for name, port in ports.items():
            if port.shape:
                labels = layouts[name].labels(port.rank)[0] if name in layouts else ()
                axes[name] = batch_axis(port, labels if len(labels) == port.rank else ())
        return {name: axis for name, axis in axes.items() if axis is not None}

    def _grown_axis(self, name: str, old: OutPort | None, new: OutPort | None) -> int | None:
        """The axis that the batch changed. None for a tensor that is the same for any batch."""
        if old is None or new is None or old.shape is None or new.shape is None:
            return 0
        source, target = self._labels(name, new.rank)
        sizes = [new.shape[target.index(label)] for label in source] or new.shape
        grown = [
            a for a, size in enumerate(old.shape) if isinstance(size, int) and size != sizes[a]
        ]
        unknown = [a for a, size in enumerate(old.shape) if isinstance(size, Symbol)]
        return next(iter(grown or unknown), None)


def _reordered(array: Array, present: Labels, wanted: Labels) -> Array:
    return array.transpose([present.index(label) for label in wanted]) if present else array


def _ports(graph: Graph) -> dict[str, OutPort]:
    ports = {name: port for node in graph.nodes() for port in node.out_ports for name in port.names}
    return ports | {node.name: node.in_port().source for node in graph.outputs}


def _join(parts: Sequence[Array], axis: int | None, each: int, total: int) -> Array:
    if axis is None or parts[0].ndim == 0:
        return parts[0]
    whole = np.concatenate(parts, axis)
    return whole.take(range(whole.shape[axis] * total // (each * len(parts))), axis)


def join_tables(tables: Sequence[Array], each: int, total: int) -> Array:
    """One DetectionOutput table for `total` images, from tables for `each`."""
    ends = [np.argmax(np.append(table[0, 0, :, 0], -1) < 0) for table in tables]  # Image -1.
    parts = [table[0, 0, :end].copy() for table, end in zip(tables, ends, strict=True)]
    for index, part in enumerate(parts):
        part[:, 0] += index * each
    rows = np.concatenate(parts)
    rows = rows[rows[:, 0] < total]
    joined = np.zeros((tables[0].shape[2] // each * total, rows.shape[1]), rows.dtype)
    joined[: len(rows)] = rows
    joined[len(rows) : len(rows) + 1, 0] = -1
    return joined[None, None]
