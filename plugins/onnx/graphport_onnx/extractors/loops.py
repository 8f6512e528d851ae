"""Loop, Scan and SequenceMap."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Extraction,
    Graph,
    ModelError,
    OutPort,
    SourceGraph,
    Symbol,
    TensorType,
    UnsupportedError,
    extractor,
    limits,
)
from graphport_onnx import sequences
from graphport_onnx.extractors.common import Ints
from graphport_ops import build, settled
from graphport_ops.loops import loop

_FIX_SHAPES = "Fix the input shapes with --input, so that the loop can be unrolled."


def _check_counts(body: SourceGraph, inputs: int, least_outputs: int) -> None:
    if len(body.inputs) != inputs or len(body.outputs) < least_outputs:
        raise ModelError(
            f"its body has {len(body.inputs)} inputs and {len(body.outputs)} outputs, "
            f"but needs {inputs} and at least {least_outputs}"
        )


def _translate(
    node: Extraction, body: SourceGraph, types: Sequence[TensorType], carried: range, shift: int
) -> Graph:
    """Translate a body for types that hold in every iteration.

    The input at each position of `carried` is fed back from the output `shift` positions before it.
    """
    types = list(types)
    varying: set[Symbol] = set()
    while True:
        graph = node.body(body, types)
        results = [item.in_port().source for item in graph.outputs]
        if any(map(sequences.is_sequence, results)):
            raise UnsupportedError("its body gives a sequence or an optional")
        widened = [settled(types[i], results[i - shift].type, varying) for i in carried]
        if widened == types[carried.start : carried.stop]:
            return graph
        types[carried.start : carried.stop] = widened


def _require_one_shape(rows: Sequence[OutPort], outer: Sequence[OutPort]) -> None:
    """Collected items stand for a sequence only if no iteration can give another shape."""
    invariant = {size for port in outer for size in port.shape or ()}
    for port in rows:
        if port.shape is None or not all(
            isinstance(n, int) or n in invariant for n in port.dims[1:]
        ):
            cause = "the items that it adds to a sequence are not known to have one shape"
            raise UnsupportedError(cause, _FIX_SHAPES)


@extractor("Loop")
def loop_(
    b: Builder,
    trips: OutPort | None = None,
    condition: OutPort | None = None,
    *initial: OutPort,
    node: Extraction,
    body: SourceGraph,
) -> list[OutPort]:
    _check_counts(body, 2 + len(initial), 1 + len(initial))
    # ONNX runs no iteration for a negative count, which to ops.Loop means no limit.
    limit = b.add(ops.Maximum(), build.as_scalar(b, trips), 0) if trips else b.constant(-1)
    condition = build.as_scalar(b, condition) if condition else b.constant(True)
    try:
        return _collecting_loop(b, node, body, limit, condition, initial)
    except UnsupportedError:
        if not any(map(sequences.is_sequence, (*initial, *node.captured))):
            raise
        if (results := _unrolled(b, node, body, limit, condition, initial)) is None:
            raise
        return results


def _counters(b: Builder, body: SourceGraph, iteration: OutPort) -> list[OutPort]:
    """A body's first two inputs. Some exporters declare them as vectors of one."""
    ports = []
    for name, port in zip(body.inputs, (iteration, b.constant(True)), strict=False):
        ports.append(build.as_vector(b, port) if _is_vector(body, name) else port)
    return ports


def _is_vector(body: SourceGraph, name: str) -> bool:
    return name in body.types and len(body.types[name].shape or ()) == 1


def _tensor_loop(
    b: Builder,
    node: Extraction,
    body: SourceGraph,
    limit: OutPort,
    condition: OutPort,
    initial: Sequence[OutPort],
) -> list[OutPort]:
    types = [port.type for port in (*_counters(b, body, limit), *initial)]
    graph = _translate(node, body, types, range(2, len(types)), 1)

    def iteration(inner: Builder, number: OutPort, *values: OutPort) -> list[OutPort]:
        next_condition, *results = sequences.inline(
            inner, graph, [*_counters(inner, body, number), *values]
        )
        return [build.as_scalar(inner, next_condition), *results]

    return loop(b, limit, initial, sequences.flatten(b, node.captured), iteration, condition)


def _collecting_loop(
    b: Builder,
    node: Extraction,
    body: SourceGraph,
    limit: OutPort,
    condition: OutPort,
    initial: Sequence[OutPort],
) -> list[OutPort]:
    """A Loop in which each carried sequence has become a collected output."""
    lists = [index for index, port in enumerate(initial) if sequences.is_sequence(port)]
    plain = [index for index in range(len(initial)) if index not in lists]
    kept = [*plain, *range(len(initial), len(body.outputs) - 1)]
    reduced = replace(
        body,
        inputs=[*body.inputs[:2], *(body.inputs[2 + index] for index in plain)],
        outputs=[body.outputs[0], *(body.outputs[1 + index] for index in kept)]
        + [_appended(body, index) for index in lists],
    )
    ports = _tensor_loop(b, node, reduced, limit, condition, [initial[i] for i in plain])
    results = dict(zip((*kept, *lists), ports, strict=True))
    _require_one_shape(ports[len(kept) :], [*sequences.flatten(b, node.captured), *initial])
    for index in lists:
        rows = results[index]
        if sequences.parts(b, initial[index]):
            rows = b.add(ops.Concat(axis=0), sequences.as_rows(b, initial[index]), rows)
        results[index] = sequences.stacked(b, rows)
    return [results[index] for index in sorted(results)]


def _appended(body: SourceGraph, index: int) -> str:
    """The item that a body adds to the end of a carried sequence, if that is all it does to it."""
    uses = Counter([*body.outputs, *(name for node in body.nodes for name in node.reads)])
    name, items = body.outputs[1 + index], []
    while uses[name] == 1 and (node := body.producers.get(name)):
        if node.op_type == "SequenceInsert" and len(node.reads) == 2:
            items.append(node.inputs[1])
        elif node.op_type != "Identity":
            break
        uses[name], name = 0, node.inputs[0]
    if name != body.inputs[2 + index] or uses[name] != 1 or len(items) != 1:
        cause = "it carries a sequence or an optional, and does more than append to it"
        raise UnsupportedError(cause, _FIX_SHAPES)
    return items[0]


def _unrolled(
    b: Builder,
    node: Extraction,
    body: SourceGraph,
    limit: OutPort,
    condition: OutPort,
    initial: Sequence[OutPort],
) -> list[OutPort] | None:
    """Every iteration written out, or None if their number is open or too great."""
    trips, state = limit.ints(), list(initial)
    iterations: list[list[OutPort]] = []
    while trips and trips != [len(iterations)] and condition.ints() == [1]:
        if len(iterations) == sequences.MAX_ITEMS:
            return None
        limits.require_node_count(len(b.graph))
        counters = _counters(b, body, b.constant(len(iterations), DType.i64))
        condition, *results = node.inline(body, [*counters, *state])
        state = results[: len(state)]
        iterations.append(results[len(state) :])
    if trips != [len(iterations)] and condition.ints() != [0]:
        return None
    columns = (
        [build.unsqueeze(b, p, [0]) for p in ports] for ports in zip(*iterations, strict=True)
    )
    return state + [b.add(ops.Concat(axis=0), *column) for column in columns]


def _row_type(port: OutPort, axes: int = 1) -> TensorType:
    return TensorType(port.dtype, port.shape and port.shape[axes:])


def _scan(
    b: Builder,
    graph: Graph,
    states: Sequence[OutPort],
    series: Sequence[OutPort],
    fixed: Sequence[OutPort],
) -> list[OutPort]:
    """Run a body on the states, a row of each series, and the fixed values."""

    def iteration(inner: Builder, number: OutPort, *values: OutPort) -> list[OutPort]:
        given = list(values)
        for index in range(len(states), len(states) + len(series)):
            given[index] = inner.add(ops.Gather(), given[index], number)
        return sequences.inline(inner, graph, given)

    return loop(b, build.size(b, series[0], 0), states, [*series, *fixed], iteration)


def _states_and_series(
    body: SourceGraph, values: Sequence[OutPort], count: int
) -> tuple[list[OutPort], list[OutPort]]:
    if not 0 < count <= len(values):
        raise ModelError(f"it cannot scan {count} of its {len(values)} inputs")
    _check_counts(body, len(values), len(values) - count)
    return list(values[:-count]), list(values[-count:])


def _one_each(values: Ints, count: int, what: str) -> Ints:
    if values and len(values) != count:
        raise ModelError(f"it has {len(values)} {what}, but needs {count}")
    return values or [0] * count


def _flipped(b: Builder, ports: Sequence[OutPort], directions: Ints, axis: int) -> list[OutPort]:
    pairs = zip(ports, _one_each(directions, len(ports), "directions"), strict=True)
    return [build.flip(b, port, axis) if backwards else port for port, backwards in pairs]


@extractor("Scan", since=8)
def scan_8(
    b: Builder,
    lengths: OutPort | None = None,
    *values: OutPort,
    node: Extraction,
    body: SourceGraph,
    num_scan_inputs: int,
    directions: Ints = (),
) -> list[OutPort]:
    """Version 8 scans each item of a batch."""
    if lengths is not None:
        cause = "ONNX leaves its outputs undefined past the given sequence lengths"
        raise UnsupportedError(cause, "Export the model with opset 9 or later.")
    states, series = _states_and_series(body, values, num_scan_inputs)
    types = [*map(_row_type, states), *(_row_type(port, 2) for port in series)]
    graph = _translate(node, body, types, range(len(states)), 0)

    def scan_item(inner: Builder, item: OutPort, *given: OutPort) -> list[OutPort]:
        own = [inner.add(ops.Gather(), port, item) for port in given[: len(values)]]
        return _scan(inner, graph, own[: len(states)], own[len(states) :], given[len(values) :])

    fixed = [*states, *_flipped(b, series, directions, 1), *sequences.flatten(b, node.captured)]
    return loop(b, build.size(b, series[0], 0), [], fixed, scan_item)


@extractor("Scan", since=9)
def scan(
    b: Builder,
    *values: OutPort,
    node: Extraction,
    body: SourceGraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[OutPort]:
    states, series = _states_and_series(body, values, num_scan_inputs)
    pairs = zip(series, _one_each(scan_input_axes, len(series), "input axes"), strict=True)
    series = [build.move_axis(b, port, axis, 0) if axis else port for port, axis in pairs]
    types = [*(port.type for port in states), *map(_row_type, series)]
    graph = _translate(node, body, types, range(len(states)), 0)
    series = _flipped(b, series, scan_input_directions, 0)
    results = _scan(b, graph, states, series, sequences.flatten(b, node.captured))
    rows = _flipped(b, results[len(states) :], scan_output_directions, 0)
    pairs = zip(rows, _one_each(scan_output_axes, len(rows), "output axes"), strict=True)
    return results[: len(states)] + [
        build.move_axis(b, p, 0, axis) if axis else p for p, axis in pairs
    ]


@extractor("SequenceMap", since=17)
def sequence_map(
    b: Builder, first: OutPort, *others: OutPort, node: Extraction, body: SourceGraph
) -> list[OutPort]:
    given = [first, *others]
    _check_counts(body, len(given), 1)
    mapped = [
        index for index, port in enumerate(given) if index == 0 or sequences.is_sequence(port)
    ]
    columns = [items for index in mapped if (items := sequences.as_items(b, given[index]))]
    if len(columns) == len(mapped):
        if len(set(map(len, columns))) > 1:
            raise ModelError("its sequences differ in length")
        iterations = []
        for row in zip(*columns, strict=True):
            limits.require_node_count(len(b.graph))
            chosen = dict(enumerate(given)) | dict(zip(mapped, row, strict=True))
            iterations.append(node.inline(body, list(chosen.values())))
        return [
            sequences.listed(b, ports[0].dtype, ports) for ports in zip(*iterations, strict=True)
        ]
    whole = [index for index in range(len(given)) if index not in mapped]
    series = [sequences.as_rows(b, given[index]) for index in mapped]
    types = [*map(_row_type, series), *(given[index].type for index in whole)]
    reordered = replace(body, inputs=[body.inputs[index] for index in (*mapped, *whole)])
    fixed = [*(given[index] for index in whole), *sequences.flatten(b, node.captured)]
    results = _scan(b, _translate(node, reordered, types, range(0), 0), [], series, fixed)
    _require_one_shape(results, [*series, *fixed])
    return [sequences.stacked(b, rows) for rows in results]
