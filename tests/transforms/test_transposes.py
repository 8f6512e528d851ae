"""The pass that removes Transposes. Right values come from running the graph as it was built."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, Symbol
from graphport_ops import build
from graphport_ops.plugin import graphport_operators
from graphport_transforms.transposes.min_cut import source_side
from tests.support import runtimes
from tests.support.random_graphs import (
    activation_transposes,
    assert_close,
    evaluated,
    random_graph,
    random_inputs,
)

PASS = "transpose-removal"
UNARY = [
    kind
    for kind in graphport_operators()
    if issubclass(kind, ops.Elementwise)
    and kind.arity == 1
    and not kind.gives_boolean
    and not issubclass(kind, ops.Convert | ops.Select | ops.LogicalNot)
    and kind not in (ops.BitwiseNot, ops.Imag, ops.Real)  # They take no floats.
]


def weights(*shape):
    return np.random.default_rng(len(shape)).uniform(-1, 1, shape).astype(np.float32)


def image(shape=(2, 5, 6, 3), resizable=False):
    b = Builder(Graph(resizable=resizable))
    return b, b.parameter("x", DType.f32, shape)


def transposed(b, x, *order):
    return b.add(ops.Transpose(order=order), x)


def conv(b, x, channels=4):
    """A convolution of a tensor that has its channels last."""
    first = transposed(b, x, 0, 3, 1, 2)
    y = b.add(ops.Convolution(), first, weights(channels, x.dims[-1], 1, 1))
    return transposed(b, y, 0, 2, 3, 1)


def finish(b, *outputs):
    for index, port in enumerate(outputs):
        b.result(f"y{index}", port)
    return b.graph


def count_after_removal(graph):
    graphport.optimize(graph)
    return len(activation_transposes(graph))


@pytest.fixture
def left(tmp_path, target):
    """How many Transposes remain, having checked the outputs on a runtime."""

    def check(graph, dynamic_sizes=(3,)):
        feeds = [random_inputs(graph, dynamic_size=size) for size in dynamic_sizes]
        (tmp_path / "before").mkdir()
        before = runtimes.save(graph, tmp_path / "before", "onnx")
        count = count_after_removal(graph)
        after = runtimes.save(graph, tmp_path, target)
        for feed in feeds:
            assert_close(runtimes.run(after, feed), runtimes.run(before, feed))
        return count

    return check


@pytest.mark.parametrize("kind", UNARY, ids=lambda kind: kind.__name__)
def test_no_transpose_stays_around_a_unary_operator_between_convolutions(kind):
    b, x = image()
    op = kind(slope=0.1) if kind is ops.LeakyRelu else kind()
    graph = finish(b, conv(b, b.add(op, conv(b, x))))
    feeds = random_inputs(graph)
    expected = evaluated(graph, feeds)
    assert count_after_removal(graph) == 2
    first, last = activation_transposes(graph)
    assert first.sources[0].node in graph.inputs
    assert last.out_port().consumers[0].node in graph.outputs
    assert_close(evaluated(graph, feeds), expected)


BETWEEN = {
    "bias": lambda b, x: b.add(ops.Add(), x, weights(4)),
    "plane": lambda b, x: b.add(ops.Subtract(), weights(5, 6, 1), x),
    "rows": lambda b, x: b.add(ops.Multiply(), x, weights(6, 4)),
    "prelu": lambda b, x: b.add(ops.PRelu(), x, weights(4)),
    "softmax": lambda b, x: b.add(ops.Softmax(), x),
    "mvn": lambda b, x: b.add(ops.MVN(axes=(1, -2), epsilon=1e-3), x),
    "pad": lambda b, x: b.add(ops.Pad(mode="reflect"), x, [0, 1, 2, 0], [0, 3, 0, 0]),
    "tile": lambda b, x: b.add(ops.Tile(), x, [1, 2, 3, 1]),
    "slice": lambda b, x: b.add(ops.Slice(), x, [1, 0], [4, 3], [2, 1], [1, -1]),
    "concat": lambda b, x: b.add(ops.Concat(axis=-1), x, conv(b, x, 2)),
    "split": lambda b, x: b.add(ops.Add(), *b.add_node(ops.Split(axis=3), x, [2, 2]).out_ports),
    "cumsum": lambda b, x: b.add(ops.CumSum(), x, 1),
    "residual": lambda b, x: b.add(ops.Add(), x, conv(b, b.add(ops.Relu(), x))),
    "centering": lambda b, x: b.add(ops.Subtract(), x, b.add(ops.ReduceMean(), x, [0, 1, 2])),
    "casts": lambda b, x: build.cast(b, b.add(ops.Greater(), x, 0), DType.f32),
}


@pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)
def test_transposes_cancel_across(between, left):
    b, x = image()
    assert left(finish(b, conv(b, between(b, conv(b, x))))) == 2


def test_a_chain_becomes_one_transpose(left):
    b, x = image()
    chain = transposed(b, transposed(b, transposed(b, x, 1, 0, 2, 3), 0, 3, 1, 2), 3, 2, 1, 0)
    assert left(finish(b, chain)) == 1


def test_a_chain_that_undoes_itself_disappears(left):
    b, x = image()
    assert left(finish(b, transposed(b, transposed(b, x, 0, 3, 1, 2), 0, 2, 3, 1))) == 0


def test_a_shared_axes_constant_is_not_edited(left):
    b, x = image((2, 5, 5, 5))
    controls = [b.constant([value]) for value in (1, 4, 1, 1)]
    moved = conv(b, b.add(ops.Slice(), conv(b, x), *controls))
    assert left(finish(b, moved, b.add(ops.Slice(), x, *controls))) == 2


def test_a_shared_weight_serves_both_layouts(left):
    b, x = image((1, 160, 160, 3))
    shared = b.constant(weights(1, 160, 160, 3))
    moved = conv(b, b.add(ops.Add(), conv(b, x, 3), shared))
    assert left(finish(b, moved, b.add(ops.Multiply(), x, shared))) == 2


def test_only_the_part_of_a_region_that_gains_is_moved(left):
    b, x = image()
    middle = b.add(ops.Relu(), conv(b, x))
    pieces = b.add_node(ops.Split(axis=3), middle, [1, 1, 2]).out_ports
    assert left(finish(b, conv(b, middle), *pieces)) == 3


def test_a_transpose_is_not_multiplied_to_move_it(left):
    b, x = image()
    other = b.parameter("other", DType.f32, (2, 3, 5, 6))
    total = b.add(ops.Add(), transposed(b, x, 0, 3, 1, 2), other)
    assert left(finish(b, total, b.add(ops.Relu(), total))) == 1


@pytest.mark.parametrize(("axes", "count"), [([1, 2], 1), ([-1], 1), ([1], 2), ([0, 1], 2)])
def test_a_reduction_that_drops_axes_leaves_the_rest_in_order(axes, count, left):
    b, x = image()
    assert left(finish(b, b.add(ops.ReduceMean(), conv(b, x), axes))) == count


def test_argmax_over_channels_absorbs_the_transpose(left):
    b, x = image()
    assert left(finish(b, b.add(ops.ArgMax(axis=3), conv(b, x)))) == 1


def test_flattening_keeps_its_transpose_even_where_sizes_are_equal(left):
    b, x = image((1, 20, 20, 20))
    assert left(finish(b, build.reshape(b, b.add(ops.Relu(), conv(b, x, 20)), 1, 800, 10))) == 2


def test_sizes_and_pads_that_are_read_at_run_time_follow_the_layout(left):
    b, x = image((2, Symbol(lower=1), 6, 3))
    middle = b.add(ops.Relu(), conv(b, x))
    pads = build.vector(b, 0, build.size(b, middle, 1), 1, 0)
    padded = b.add(ops.Pad(), middle, pads, [0, 0, 0, 0])
    assert left(finish(b, conv(b, padded), build.shape(b, middle)), (2, 5)) == 2


@pytest.mark.parametrize("resizable", [False, True])
def test_squeeze_and_excitation_needs_no_transpose(resizable, left):
    b, x = image((Symbol(lower=1), 5, 6, 3), resizable)
    middle = conv(b, x)
    pooled = b.add(ops.ReduceMean(), middle, [1, 2])
    gate = conv(b, build.reshape(b, pooled, build.size(b, pooled, 0), 1, 1, 4))
    scaled = b.add(ops.Multiply(), middle, b.add(ops.Sigmoid(), gate))
    assert left(finish(b, conv(b, scaled)), (1, 3)) == 2


def test_convolutions_of_sequences_made_from_those_of_images(left):
    b, x = image((2, 7, 3))
    for _ in range(3):
        x = b.add(ops.Relu(), build.squeeze(b, conv(b, build.unsqueeze(b, x, [1])), [1]))
    assert left(finish(b, x)) == 2


def test_a_size_of_one_that_resizing_may_change_is_not_relied_on():
    b, x = image((2, 1, 1, 3), resizable=True)
    graph = finish(b, transposed(b, x, 0, 3, 1, 2))
    assert count_after_removal(graph) == 1
    larger = weights(2, 4, 5, 3)
    assert_close(evaluated(graph, {"x": larger}), {"y0": larger.transpose(0, 3, 1, 2)})


def test_bias_and_activation_come_before_the_last_transpose():
    b, x = image()
    graph = finish(b, b.add(ops.Relu(), b.add(ops.Add(), conv(b, x), weights(4))))
    assert count_after_removal(graph) == 2
    assert isinstance(graph.outputs[0].sources[0].node.op, ops.Transpose)


def test_a_loop_body_is_simplified_too(left):
    inner, state = Builder(Graph()), (2, 5, 6, 3)
    inner.parameter("step", DType.i64, ())
    carried = inner.parameter("state", DType.f32, state)
    again = conv(inner, inner.add(ops.Tanh(), conv(inner, carried)), 3)
    body = finish(inner, inner.constant(np.True_), again)
    b, x = image(state)
    assert left(finish(b, b.add(ops.Loop(body=body, carried=1), 3, np.True_, x))) == 2


def test_a_tensor_of_unknown_rank_keeps_the_transpose_that_tells_it():
    b, x = image(None)
    y = transposed(b, b.add(ops.Relu(), transposed(b, x, 1, 0, 2)), 1, 0, 2)
    graph = finish(b, y)
    graphport.optimize(graph)
    assert len(graph.output_types["y0"].shape) == 3
    given = weights(2, 3, 4)
    assert_close(evaluated(graph, {"x": given}), {"y0": np.maximum(given, 0)})


def test_no_source_name_stays_on_a_tensor_whose_layout_changed():
    b, x = image()
    middle = b.add(ops.Relu(), conv(b, x))
    middle.names.append("middle")
    graph = finish(b, conv(b, middle), middle)
    graphport.optimize(graph)
    ports = [port for node in graph.nodes() for port in node.out_ports]
    assert [port.shape for port in ports if "middle" in port.names] == [(2, 5, 6, 4)]


def test_a_deep_residual_network_needs_no_recursion():
    b, x = image((1, 2, 2, 4))
    x = conv(b, x)
    for _ in range(1200):
        x = b.add(ops.Add(), x, b.add(ops.Relu(), conv(b, x)))
    assert count_after_removal(finish(b, x)) == 2


def test_the_pass_can_be_disabled():
    b, x = image()
    graph = finish(b, conv(b, b.add(ops.Relu(), conv(b, x))))
    graphport.optimize(graph, disable=[PASS])
    assert len(activation_transposes(graph)) == 4


def graph_for(seed):
    return random_graph(seed, 8 + seed % 32, dynamic=seed % 3 == 1, resizable=seed % 4 == 2)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(50, 300, 50))]
)
def test_random_graphs_compute_the_same_with_no_more_transposes(first):
    removed = 0
    for seed in range(first, first + 50):
        graph = graph_for(seed)
        feeds = [random_inputs(graph, seed, size) for size in (1, 3)]
        expected = [evaluated(graph, feed) for feed in feeds]
        without = graph.copy()
        graphport.optimize(without, disable=[PASS])
        gain = len(activation_transposes(without)) - count_after_removal(graph)
        assert gain >= 0, seed
        removed += gain
        for feed, wanted in zip(feeds, expected, strict=True):
            assert_close(evaluated(graph, feed), wanted)
    assert removed > 100


@pytest.mark.parametrize("seed", range(1000, 1024))
def test_random_graphs_compute_the_same_on_the_runtimes(seed, left):
    graph = graph_for(seed)
    assert len(activation_transposes(graph)) >= left(graph)


@pytest.mark.parametrize("seed", range(40))
def test_the_cut_is_the_least_of_all_cuts(seed):
    numbers = np.random.default_rng(seed)
    arcs = [(a, b, c + 1) for a, b, c in numbers.integers(0, 8, (20, 3)).tolist() if a != b]

    def cost(side):
        return sum(capacity for tail, head, capacity in arcs if tail in side and head not in side)

    sides = [{0, *(n + 2 for n in range(6) if bits >> n & 1)} for bits in range(64)]
    least = min(map(cost, sides))
    assert source_side(arcs, 0, 1) == min((s for s in sides if cost(s) == least), key=len)
