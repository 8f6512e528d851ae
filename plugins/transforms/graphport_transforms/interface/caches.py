"""`--stateful`: a decoder's cache becomes state, which the input `beam_idx` reorders."""

from dataclasses import dataclass

import graphport_ops as ops
from graphport import Builder, Context, Dim, DType, Graph, Node, OutPort, UsageError
from graphport_ops.terms import Term
from graphport_transforms.interface.merged_decoders import keep_cached_branch
from graphport_transforms.interface.variables import first_value, growing_axis, keep_as_state

BEAMS = "beam_idx"


@dataclass(frozen=True)
class _Cache:
    given: Node
    result: Node
    axis: int
    new: OutPort
    """What a call appends."""


def make_stateful(graph: Graph, context: Context) -> None:
    if BEAMS in graph.input_types:
        raise UsageError(f"the model already has an input '{BEAMS}'", "Leave out --stateful.")
    keep_cached_branch(graph)
    caches = [cache for node in graph.inputs if (cache := _cache_of(node))]
    if not caches or len(caches) == len(graph.outputs):
        raise UsageError(
            "--stateful finds no cache: no input grows along an open axis into an output",
            "Export the decoder with its past keys and values, or name pairs with --state IN=OUT.",
        )
    beams = Term(b := Builder(graph, BEAMS), b.parameter(BEAMS, DType.i32, caches[0].new.dims[:1]))
    lengths: dict[Dim, Dim] = {}
    rows = None
    for cache in caches:
        port = cache.given.out_port()
        # Caches that start empty and grow alike have one length.
        length = lengths.setdefault(cache.new.dims[cache.axis], port.dims[cache.axis])
        sizes = [length if axis == cache.axis else size for axis, size in enumerate(port.dims)]
        first = first_value(cache.given, cache.result, batch=1)
        read = keep_as_state(cache.given, cache.result, first, sizes)
        graph.remove(cache.result)
        consumers = read.consumers
        if rows is None:  # An empty cache has one row, whatever the batch.
            rows = beams * Term(b, read).size(cache.axis).at_most(1).to(DType.i32)
        ordered = read.node.builder().add(ops.Gather(), read, rows.port)
        for consumer in consumers:
            consumer.connect(ordered)
    graph.prune()


def _cache_of(given: Node) -> _Cache | None:
    """An input that only leads a Concat, which is an output. Its first axis is the batch."""
    port = given.out_port()
    readers = [consumer.node for consumer in port.consumers if not consumer.node.op.reads_shape]
    if len(readers) != 1 or port.shape is None or not (axis := growing_axis(port)):
        return None
    (join,) = readers
    results = [c.node for c in join.out_port().consumers if c.node in given.graph.outputs]
    if len(join.sources) != 2 or join.sources[0] is not port or len(results) != 1:
        return None
    return _Cache(given, results[0], axis, join.sources[1]) if join.sources[1].shape else None
