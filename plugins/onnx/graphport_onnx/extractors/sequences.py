"""Operators on sequences and optionals."""

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, ShapeError, UnsupportedError, extractor
from graphport_onnx import sequences
from graphport_onnx.values import dtype_of
from graphport_ops import build, checks
from graphport_ops.checks import length_of
from graphport_ops.terms import Term


@extractor("SequenceEmpty", since=11)
def sequence_empty(b: Builder, *, dtype: int = 1) -> OutPort:
    return sequences.listed(b, dtype_of(dtype), [])


@extractor("SequenceConstruct", since=11)
def sequence_construct(b: Builder, first: OutPort, *others: OutPort) -> OutPort:
    return sequences.listed(b, first.dtype, [first, *others])


@extractor("SequenceLength", since=11)
def sequence_length(b: Builder, sequence: OutPort) -> OutPort:
    return sequences.length(b, sequence)


def _fixed_index(position: OutPort, count: int, spare: int = 0) -> int | None:
    """A fixed position, counted from the front. `spare` is how far it may lie past the end."""
    if (known := position.ints()) is None:
        return None
    if not -count <= known[0] < count + spare:
        raise ShapeError(f"position {known[0]} is outside a sequence of {count}")
    return known[0] + count * (known[0] < 0)


@extractor("SequenceAt", since=11)
def sequence_at(b: Builder, sequence: OutPort, position: OutPort) -> OutPort:
    if sequences.form_of(sequence) != "stacked":
        items = sequences.parts(b, sequence)
        if (index := _fixed_index(position, len(items))) is not None:
            return items[index]
    return b.add(ops.Gather(), sequences.as_rows(b, sequence), build.as_scalar(b, position))


@extractor("SequenceInsert", since=11)
def sequence_insert(
    b: Builder, sequence: OutPort, item: OutPort, position: OutPort | None = None
) -> OutPort:
    return _splice(b, sequence, position or sequences.length(b, sequence), [item])


@extractor("SequenceErase", since=11)
def sequence_erase(b: Builder, sequence: OutPort, position: OutPort | None = None) -> OutPort:
    return _splice(b, sequence, position or b.constant(-1), [])


def _splice(b: Builder, sequence: OutPort, position: OutPort, new: list[OutPort]) -> OutPort:
    """Insert the one new item or, without any, remove the item at the position."""
    removed, items = 1 - len(new), sequences.as_items(b, sequence)
    if items is not None and (index := _fixed_index(position, len(items), len(new))) is not None:
        return sequences.listed(b, sequence.dtype, items[:index] + new + items[index + removed :])
    rows, at = sequences.as_rows(b, sequence), Term(b, build.index_vector(b, position))
    at = (at < 0).select(at + build.size(b, rows, 0), at)
    before = build.slice_axis(b, rows, 0, 0, at.port)
    after = build.slice_axis(b, rows, 0, (at + removed).port)
    between = (build.unsqueeze(b, item, [0]) for item in new)
    return sequences.stacked(b, b.add(ops.Concat(axis=0), before, *between, after))


@extractor("SplitToSequence", since=11)
def split_to_sequence(
    b: Builder, x: OutPort, split: OutPort | None = None, *, axis: int = 0, keepdims: int = 1
) -> OutPort:
    axis = checks.normalize_axis(axis, x.rank)
    if split is None or (split.shape == () and split.ints() == [1]):
        rows = build.move_axis(b, x, axis, 0)
        kept = keepdims or split is not None
        return sequences.stacked(b, build.unsqueeze(b, rows, [axis + 1]) if kept else rows)
    if split.shape == ():
        total, chunk = build.size(b, x, axis).ints(), split.ints()
        if total is None or chunk is None:
            remedy = "Fix the input shapes with --input."
            raise UnsupportedError("the number of its parts must be fixed", remedy)
        if chunk[0] < 1:
            raise ModelError(f"it cannot make parts of size {chunk[0]}")
        starts = range(0, total[0], chunk[0])
        if len(starts) > sequences.MAX_ITEMS:
            raise UnsupportedError(f"it makes more than {sequences.MAX_ITEMS} parts")
        split = b.constant([min(chunk[0], total[0] - start) for start in starts])
    if length_of(split, "parts") == 0:
        return sequences.listed(b, x.dtype, [])
    items = b.add_node(ops.Split(axis=axis), x, build.index_vector(b, split)).out_ports
    return sequences.listed(b, x.dtype, items)


@extractor("ConcatFromSequence", since=11)
def concat_from_sequence(b: Builder, sequence: OutPort, *, axis: int, new_axis: int = 0) -> OutPort:
    found = sequences.parts(b, sequence)
    if not found:
        raise ModelError("its sequence is empty")
    if sequences.form_of(sequence) != "stacked":
        items = (build.unsqueeze(b, item, [axis] if new_axis else []) for item in found)
        return b.add(ops.Concat(axis=axis), *items)
    rank = found[0].rank
    axis = checks.normalize_axis(axis, rank if new_axis else rank - 1)
    rows = build.move_axis(b, found[0], 0, axis)
    if new_axis:
        return rows
    before, after = build.shape(b, rows, range(axis)), build.shape(b, rows, range(axis + 2, rank))
    return build.reshape(b, rows, before, build.count(b, rows, [axis, axis + 1]), after)


@extractor("Optional", since=15)
def optional(b: Builder, x: OutPort | None = None, *, type: object = None) -> OutPort:
    """`type` only describes the value that an empty optional lacks."""
    return x or b.add(sequences.TensorSequence(form="absent", dtype=DType.f32))


@extractor("OptionalHasElement", since=15)
def optional_has_element(b: Builder, x: OutPort | None = None) -> OutPort:
    return b.constant(x is not None and sequences.form_of(x) != "absent")


@extractor("OptionalGetElement", since=15)
def optional_get_element(b: Builder, x: OutPort) -> OutPort:
    if sequences.form_of(x) == "absent":
        raise ShapeError("its optional has no value")
    return x
