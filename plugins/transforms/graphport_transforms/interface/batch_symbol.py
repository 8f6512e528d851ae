"""The batch as a symbol in shapes, which shows where the samples lie in each tensor."""

from graphport import Builder, Dim, Error, OutPort, Symbol
from graphport_ops import build


def cannot_change(reason: str) -> Error:
    return Error(
        f"--batch cannot change the batch here: {reason}",
        "Check the batch axis with --layout, cut this part off with --output, "
        "or export the model with that batch. To set a shape and nothing else, use --input.",
    )


def divides(part: Dim, whole: Dim) -> bool:
    return part != 0 and whole // part * part == whole


def axes_with(batch: Symbol, port: OutPort) -> list[int]:
    """The axes whose size is a multiple of the batch."""
    sizes = enumerate(port.shape or ())
    return [axis for axis, size in sizes if isinstance(size, Symbol) and divides(batch, size)]


def axis_with(batch: Symbol, port: OutPort) -> int | None:
    return next(iter(axes_with(batch, port)), None)


def with_entry(b: Builder, vector: OutPort, index: int, entry: OutPort | int) -> OutPort:
    head = [build.slice_axis(b, vector, 0, 0, index)] if index else []
    tail = [build.slice_axis(b, vector, 0, index + 1)] if index + 1 != vector.type.size else []
    return build.vector(b, *head, entry, *tail)
