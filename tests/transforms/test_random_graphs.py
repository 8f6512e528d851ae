"""No pass changes what a random graph computes, alone or among the others."""

import functools

import pytest

import graphport
from graphport import Context
from tests.support import random_graphs
from tests.support.random_graphs import Growth, assert_close, evaluated, random_graph, random_inputs
from tests.transforms import fusable_steps
from tests.transforms.rewrites import optimized

STEPS = fusable_steps.STEPS * 2 + fusable_steps.RARE_STEPS + random_graphs.STEPS
PASSES = [
    *("pixel-shuffle", "fuse-gelu", "fuse-swish", "fuse-hard-swish"),
    *("fuse-normalization", "fuse-layer-norm", "merge-reshapes", "merge-converts"),
    *("fold-pads", "fold-output-scales", "fold-input-scales"),
    *("constant-folding", "duplicate-nodes", "no-ops", "shape-folding", "dead-nodes"),
    *("constant-branches", "constants-into-bodies", "complex-numbers", "empty-tensors"),
    "transpose-removal",
]


def add_unused_nodes(graph, context):
    growth = Growth(0, graph, random_graphs.SAME_SHAPE)
    growth.tensors += graph.outputs[0].sources
    growth.grow(3)


def fuse_normalization(graph, context):
    context.plugins.passes["fuse-normalization"].run(graph, context)


PREPARED_BY = {"fuse-layer-norm": fuse_normalization, "dead-nodes": add_unused_nodes}


def graph_for(seed, steps=STEPS):
    return random_graph(seed, 12, steps, dynamic=seed % 3 == 1, resizable=seed % 3 == 2)


@functools.cache
def case(seed):
    graph = graph_for(seed)
    feeds = random_inputs(graph, seed, dynamic_size=2 + seed % 2)
    return graph, feeds, evaluated(graph, feeds)


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_alone(name):
    context, fired = Context(), 0
    for seed in range(90):
        original, feeds, expected = case(seed)
        graph = original.copy()
        if name in PREPARED_BY:
            PREPARED_BY[name](graph, context)
        item, edits = context.plugins.passes[name], graph.edits
        if not item.graph_condition or item.graph_condition(graph, context):
            item.run(graph, context)
        if graph.edits != edits:
            fired += 1
            graph.infer()
            assert_close(evaluated(graph, feeds), expected)
    assert fired >= 3


@pytest.mark.parametrize(
    "first", [0, 45, *(pytest.param(first, marks=pytest.mark.slow) for first in range(90, 540, 45))]
)
def test_the_pipeline(first):
    for seed in range(first, first + 45):
        original, feeds, expected = case(seed)
        graphport.optimize(graph := original.copy())
        assert_close(evaluated(graph, feeds), expected)
        assert not graph.warnings


@pytest.mark.parametrize("seed", range(1000, 1018))
def test_the_pipeline_on_the_runtimes(seed, tmp_path):
    # The reference is the graph as it stands, and no runtime has complex numbers.
    steps = [step for step in STEPS if step is not fusable_steps.complex_arithmetic]
    optimized(graph_for(seed, steps), tmp_path, dynamic_size=3)
