"""Sequences and optionals, as they stand in a graph until the operators that read them.

Neither target has them, so extractors work on the tensors that they are made of. An optional
that has a value is that value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Graph,
    ListType,
    ModelError,
    Op,
    OutPort,
    TensorType,
    UnsupportedError,
)
from graphport_ops import build

Form = Literal["listed", "stacked", "absent"]
"""A tensor for each item; one tensor with the items as its rows; an optional without a value."""

MAX_ITEMS = 1024
"""The most items that are told apart, and the most iterations that are unrolled to do so."""


@dataclass(frozen=True, slots=True)
class SequenceType(ListType):
    form: Form
    parts: tuple[TensorType, ...]


class TensorSequence(Op):
    form: Form
    dtype: DType

    def infer(self, *parts: OutPort) -> TensorType:
        if any(part.dtype is not self.dtype or is_sequence(part) for part in parts):
            raise ModelError(f"a sequence of {self.dtype} tensors cannot hold anything else")
        return SequenceType(self.dtype, None, self.form, tuple(part.type for part in parts))


class _Parts(Op):
    """Takes apart a sequence that a body is given. `inline` removes it."""

    def infer(self, sequence: OutPort) -> Sequence[TensorType]:
        return _type_of(sequence).parts


def is_sequence(port: OutPort) -> bool:
    return isinstance(port.type, SequenceType)


def _type_of(sequence: OutPort) -> SequenceType:
    if not isinstance(sequence.type, SequenceType):
        raise ModelError(f"it needs a sequence, not {sequence.type}")
    return sequence.type


def form_of(port: OutPort) -> Form | None:
    return port.type.form if isinstance(port.type, SequenceType) else None


def parts(b: Builder, sequence: OutPort) -> list[OutPort]:
    if isinstance(sequence.node.op, TensorSequence):
        return sequence.node.sources
    return b.add_node(_Parts(), sequence).out_ports if _type_of(sequence).parts else []


def listed(b: Builder, dtype: DType, items: Sequence[OutPort]) -> OutPort:
    return b.add(TensorSequence(form="listed", dtype=dtype), *items)


def stacked(b: Builder, rows: OutPort) -> OutPort:
    return b.add(TensorSequence(form="stacked", dtype=rows.dtype), rows)


def length(b: Builder, sequence: OutPort) -> OutPort:
    found = parts(b, sequence)
    return build.size(b, found[0], 0) if form_of(sequence) == "stacked" else b.constant(len(found))


def as_items(b: Builder, sequence: OutPort) -> list[OutPort] | None:
    """Each item, unless their number is open or too great."""
    if form_of(sequence) != "stacked":
        return parts(b, sequence)
    (rows,), count = parts(b, sequence), length(b, sequence).ints()
    if count is None or count[0] > MAX_ITEMS:
        return None
    return [b.add(ops.Gather(), rows, index) for index in range(count[0])]


def as_rows(b: Builder, sequence: OutPort) -> OutPort:
    """The items, stacked along a new first axis."""
    found = parts(b, sequence)
    if form_of(sequence) == "stacked":
        return found[0]
    if len({part.type for part in found}) != 1:
        raise UnsupportedError(
            "which item of the sequence is meant is only known when the model runs, "
            "and the items are not known to have one shape",
            "Fix the input shapes with --input.",
        )
    return b.add(ops.Concat(axis=0), *(build.unsqueeze(b, part, [0]) for part in found))


def flatten(b: Builder, values: Sequence[OutPort]) -> list[OutPort]:
    """The tensors that the values are made of, in which form they enter and leave a body."""
    return [part for port in values for part in (parts(b, port) if is_sequence(port) else [port])]


def rebuild(b: Builder, tensors: Sequence[OutPort], types: Sequence[TensorType]) -> list[OutPort]:
    """The inverse of `flatten`, given the types of the values."""
    rest: Iterator[OutPort] = iter(tensors)
    return [
        b.add(TensorSequence(form=type.form, dtype=type.dtype), *(next(rest) for _ in type.parts))
        if isinstance(type, SequenceType)
        else next(rest)
        for type in types
    ]


def inline(b: Builder, body: Graph, tensors: Sequence[OutPort]) -> list[OutPort]:
    """Add a copy of a body, given its inputs flattened."""
    first = len(b.added)
    inputs = rebuild(b, tensors, [node.out_port().type for node in body.inputs])
    results = b.inline(body, inputs)
    known: dict[OutPort, OutPort] = {}
    for node in b.added[first:]:
        if isinstance(node.op, _Parts):
            known.update(zip(node.out_ports, parts(b, node.sources[0]), strict=True))
            for port in node.out_ports:
                port.redirect(known[port])
    return [known.get(port, port) for port in results]
