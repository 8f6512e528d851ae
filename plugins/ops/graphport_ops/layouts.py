"""The standard operators take [N,C,...]. Channel-last data is transposed around them."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphport import Builder, ModelError, Op, Operand, OutPort, ShapeError, UnsupportedError
from graphport_ops.operators.shaping import Transpose

__all__ = ["NHWC", "Layout"]


@dataclass(frozen=True)
class Layout:
    """A batch axis, and then the spatial axes, with the channels before or after those."""

    rank: int
    channels_last: bool

    @staticmethod
    def of(data_format: str) -> "Layout":
        """From a name such as "NHWC" or "NCDHW"."""
        return Layout(len(data_format), data_format.endswith("C"))

    @property
    def spatial_axes(self) -> range:
        return range(1, self.rank - 1) if self.channels_last else range(2, self.rank)

    def to_channels_first(self, b: Builder, x: OutPort) -> OutPort:
        if x.shape is not None and x.rank != self.rank:
            raise ShapeError(f"it needs an input of rank {self.rank}, not {x.type}")
        if not self.channels_last:
            return x
        return b.add(Transpose(order=(0, self.rank - 1, *self.spatial_axes)), x)

    def restore(self, b: Builder, y: OutPort) -> OutPort:
        """The inverse of `to_channels_first`."""
        if not self.channels_last:
            return y
        return b.add(Transpose(order=(0, *range(2, self.rank), 1)), y)

    def apply(self, b: Builder, op: Op, x: OutPort, *others: Operand) -> OutPort:
        """Add a channel-first operator, with its first input and its output in this layout."""
        return self.restore(b, b.add(op, self.to_channels_first(b, x), *others))

    def spatial(self, values: Sequence[int], what: str, neutral: int = 1) -> list[int]:
        """The spatial entries of an attribute that has one for each axis, or none at all."""
        if not values:
            return [neutral] * (self.rank - 2)
        if len(values) != self.rank:
            raise ModelError(f"its {what} {list(values)} need {self.rank} entries")
        if any(v != neutral for axis, v in enumerate(values) if axis not in self.spatial_axes):
            raise UnsupportedError(f"its {what} {list(values)} reach across batch or channels")
        return [values[axis] for axis in self.spatial_axes]


NHWC = Layout.of("NHWC")
