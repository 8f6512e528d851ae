"""Folding the operators around a convolution or a matrix product into it."""

from collections import Counter
from collections.abc import Callable

import graphport_ops as ops
from graphport import (
    Builder,
    Constant,
    Context,
    Decline,
    Graph,
    Match,
    OutPort,
    Tensor,
    graph_pass,
    patterns,
    replacement,
)
from graphport_transforms.helpers import FOLDS
from graphport_transforms.weights.layers import KINDS, Layer
from graphport_transforms.weights.scale_folding import fold_input, fold_output


@replacement(
    "fold-pads",
    patterns.op(ops.Convolution, where=lambda y: isinstance(y.node.sources[0].node.op, ops.Pad)),
    group=FOLDS,
    run_after=["transpose-removal"],
)
def fold_pads(b: Builder, match: Match) -> OutPort:
    """Add a Pad with zeros to the padding of the convolution that follows it."""
    op = match.root.op_as(ops.Convolution)
    padded, *weights = match.root.sources
    x, begin, end, *fill = padded.node.sources
    before, after = begin.ints(), end.ints()
    if padded.node.op_as(ops.Pad).mode != "constant" or any(f.value != 0 for f in fill):
        raise Decline("it does not pad with zeros")
    if before is None or after is None or op.auto_pad != "explicit":
        raise Decline("the amounts are not fixed")
    if any(before[:2] + after[:2]) or min(before + after) < 0:
        raise Decline("it crops, or pads the batch or the channels")
    windows = op.windows(ops.kernel_of(weights[0]))
    wider = op.replace(
        pads_begin=[window.begin + more for window, more in zip(windows, before[2:], strict=True)],
        pads_end=[window.end + more for window, more in zip(windows, after[2:], strict=True)],
    )
    return b.add(wider, x, *weights)


@graph_pass("fold-output-scales", group=FOLDS, run_after=["fold-pads"], nested=False)
def fold_output_scales(graph: Graph, context: Context) -> None:
    """Fold BatchNorm, scales and biases into the convolution or matrix product before them."""
    _fold_layers(graph, fold_output, _uses_of_weights(graph))


@graph_pass("fold-input-scales", group=FOLDS, run_after=["fold-output-scales"], nested=False)
def fold_input_scales(graph: Graph, context: Context) -> None:
    """Fold scales, shifts and channel orders into the convolution or matrix product after them."""
    _fold_layers(graph, fold_input, _uses_of_weights(graph))


def _uses_of_weights(graph: Graph) -> Counter[Tensor]:
    """Counted over nested graphs too, because the writers store a tensor once for all of them."""
    uses: Counter[Tensor] = Counter()
    for node in graph.walk(Constant):
        uses[node.op_as(Constant).tensor] += node.out_port().consumer_count
    return uses


def _fold_layers(graph: Graph, fold: Callable[[Layer], None], uses: Counter[Tensor]) -> None:
    for owner in graph.owners():
        for body in owner.op.bodies.values():
            edits = body.edits
            _fold_layers(body, fold, uses)
            if body.edits != edits:
                owner.op = owner.op  # Tells the outer graph of the edit.
    for node in graph.nodes(*KINDS):
        if layer := Layer.of(node, uses):
            fold(layer)
    graph.infer()
