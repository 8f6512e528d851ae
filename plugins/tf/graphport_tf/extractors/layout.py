"""TensorFlow's data formats and paddings, in the terms of channel-first operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import graphport_ops as ops
from graphport import Builder, ModelError, OutPort, ShapeError, UnsupportedError
from graphport_tf.extractors.common import Ints

Format = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
Padding = Literal["SAME", "VALID", "EXPLICIT"]


@dataclass(frozen=True)
class Layout:
    rank: int
    channels_last: bool

    @staticmethod
    def of(data_format: str) -> "Layout":
        return Layout(len(data_format), data_format.endswith("C"))

    @property
    def spatial_axes(self) -> range:
        return range(1, self.rank - 1) if self.channels_last else range(2, self.rank)

    def enter(self, b: Builder, x: OutPort) -> OutPort:
        """The tensor as [N,C,...]."""
        if x.shape is not None and x.rank != self.rank:
            raise ShapeError(f"it needs an input of rank {self.rank}, not {x.type}")
        if not self.channels_last:
            return x
        return b.add(ops.Transpose(order=(0, self.rank - 1, *self.spatial_axes)), x)

    def leave(self, b: Builder, y: OutPort) -> OutPort:
        """The inverse of `enter`."""
        if not self.channels_last:
            return y
        return b.add(ops.Transpose(order=(0, *range(2, self.rank), 1)), y)

    def spatial(self, values: Ints, what: str, neutral: int = 1) -> list[int]:
        """The spatial entries of an attribute that has one for each axis, or none at all."""
        if not values:
            return [neutral] * (self.rank - 2)
        if len(values) != self.rank:
            raise ModelError(f"its {what} {list(values)} need {self.rank} entries")
        if any(v != neutral for axis, v in enumerate(values) if axis not in self.spatial_axes):
            raise UnsupportedError(f"its {what} {list(values)} reach across batch or channels")
        return [values[axis] for axis in self.spatial_axes]

    def geometry(
        self,
        kernel: Sequence[int],
        strides: Ints,
        padding: Padding,
        dilations: Ints = (),
        explicit_paddings: Ints = (),
    ) -> dict[str, Any]:
        """The attributes of a `Windowed` operator."""
        steps, rates = self.spatial(strides, "strides"), self.spatial(dilations, "dilations")
        window: dict[str, Any] = {"strides": steps, "dilations": rates}
        if padding == "EXPLICIT":
            begin = self.spatial(explicit_paddings[0::2], "paddings", 0)
            end = self.spatial(explicit_paddings[1::2], "paddings", 0)
            return window | {"pads_begin": begin, "pads_end": end}
        if padding == "VALID":
            return window
        totals = [(size - 1) * rate for size, rate in zip(kernel, rates, strict=True)]
        if any(step > 1 and total for step, total in zip(steps, totals, strict=True)):
            return window | {"auto_pad": "same_upper"}
        # These pads are the same at every input size.
        begin = [total // 2 for total in totals]
        return window | {"pads_begin": begin, "pads_end": [(total + 1) // 2 for total in totals]}


NHWC = Layout.of("NHWC")
