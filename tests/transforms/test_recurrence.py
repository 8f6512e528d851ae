"""`fuse-recurrence` on loops of our own. `tests/tf/test_keras_recurrence.py` has Keras's."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Context
from tests.support.runtimes import assert_runs, assert_same, save
from tests.transforms.recurrent_loops import CELLS, feeds_for, recurrent_loop
from tests.transforms.rewrites import assert_untouched

MASKS = ["", "held", "zero"]


def fused(graph, target="ir11"):
    result, context = graph.copy(), Context()
    context.target = target
    context.plugins.passes["fuse-recurrence"].run(result, context)
    result.infer()
    return result


def layers(graph):
    return [node.op.type_name for node in graph.walk(ops.Recurrent, ops.Loop)]


def evaluated(graph, feeds):
    return dict(zip(graph.output_types, graphport.evaluate(graph, [*feeds.values()]), strict=True))


@pytest.mark.parametrize("kind", CELLS)
def test_any_spelling_is_fused(kind):
    for seed in range(24):
        shape = [(5, 2), (None, None)][seed % 2]
        graph = recurrent_loop(kind, seed, shape, masked=MASKS[seed % 3], resizable=seed % 4 == 0)
        result = fused(graph)
        assert layers(result) == [kind], seed
        feeds = feeds_for(graph, *((5, 2) if seed % 4 == 2 else (6, 3)), seed)
        assert_same(evaluated(result, feeds), evaluated(graph, feeds))


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        ("LSTM", 1),
        *(pytest.param(kind, n, marks=pytest.mark.slow) for kind in CELLS for n in range(2, 8)),
    ],
)
def test_on_the_runtimes_with_no_steps_or_no_items_too(kind, seed, target, tmp_path):
    graph = recurrent_loop(kind, seed, (None, None), masked=MASKS[seed % 3])
    feeds = [feeds_for(graph, *sizes) for sizes in ((6, 3), (0, 3), (1, 1), (4, 0), (9, 5))]
    expected = [evaluated(graph, each) for each in feeds]
    for outputs in expected[1:2]:  # Without a step, a loop does not know the size of its rows.
        outputs |= {name: y.reshape(0, 3, 4) for name, y in outputs.items() if y.ndim == 3}
    expected[1] = {name: y.astype(np.float32) for name, y in expected[1].items()}
    assert_runs(save(fused(graph), tmp_path, target), feeds, expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lone", ["x", "hidden", "mask"])
def test_a_batch_of_one_is_broadcast(lone, seed):
    graph = recurrent_loop("GRU", seed, (None, None), masked="held")
    graph.resizable = True  # No size is then known to equal another.
    feeds = feeds_for(graph, 4, 3)
    feeds[lone] = feeds[lone][..., -1:, :]
    assert_same(evaluated(fused(graph), feeds), evaluated(graph, feeds))


def test_a_loop_may_leave_rows_unread():
    graph = recurrent_loop("LSTM", 0, flaw="three steps")
    result, feeds = fused(graph), feeds_for(graph, 5, 2)
    assert layers(result) == ["LSTM"]
    assert_same(evaluated(result, feeds), evaluated(graph, feeds))


def test_fixed_sizes_need_no_branch():
    assert not any(fused(recurrent_loop("LSTM", 0)).nodes(ops.If))


@pytest.mark.parametrize(
    ("kind", "flaw", "masked"),
    [
        *(("LSTM", flaw, "") for flaw in ("peephole", "projection", "unequal gates", "wide ramp")),
        *(("LSTM", flaw, "") for flaw in ("keeps the output", "shows the old cell")),
        *(("GRU", flaw, "") for flaw in ("other complement", "almost one", "unreset term")),
        *(("GRU", flaw, "") for flaw in ("bias by item", "scaled product", "first row")),
        *(("LSTM", flaw, "") for flaw in ("stops early", "gives the count", "collects the cell")),
        ("LSTM", "unmasked cell", "zero"),
        ("GRU", "masked steps give 1", "one"),
        ("RNN", "elu", ""),
    ],
)
def test_a_near_miss_stays_a_loop(kind, flaw, masked):
    for seed in range(3):
        assert layers(fused(recurrent_loop(kind, seed, masked=masked, flaw=flaw))) == ["Loop"]
    assert_untouched(recurrent_loop(kind, 3, masked=masked, flaw=flaw), "fuse-recurrence")


@pytest.mark.parametrize(
    ("kind", "batch", "expected"),
    [("RNN", 2, "RNN"), ("RNN", None, "Loop"), ("GRU", None, "GRU"), ("GRU", 4096, "Loop")],
)
def test_onnx_keeps_a_loop_that_is_faster(kind, batch, expected):
    assert layers(fused(recurrent_loop(kind, 0, (5, batch)), "onnx")) == [expected]
