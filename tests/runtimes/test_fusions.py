"""Random chains of layers give on each runtime what their operators' formulas give."""

import pytest

from tests.runtimes.runtime_steps import random_layers
from tests.support.random_graphs import assert_close, evaluated, random_inputs
from tests.support.runtimes import run, save

SLOW = [pytest.param(first, marks=pytest.mark.slow) for first in range(40, 400, 40)]


@pytest.mark.parametrize("first", [0, *SLOW])
def test_random_layers(first, target, tmp_path):
    for seed in range(first, first + 40):
        graph = random_layers(seed)
        feeds = random_inputs(graph, seed)
        assert_close(run(save(graph, tmp_path, target), feeds), evaluated(graph, feeds))
