import itertools

import numpy as np
import pytest

import graphport_ops as ops
from tests.support.runtimes import openvino_core
from tests.transforms.rewrites import Value, graph_of, optimized, weights

TENSORFLOW_ORDER = (0, 1, 2, 3)


def unrolled(order=TENSORFLOW_ORDER, batch=2, forget_bias=1, state_rows=2, hidden_first=False):
    def make(x):
        hidden = x.Gather(0, axis=1)
        cell = weights(state_rows, 4) if batch == 2 else hidden.Abs()
        kernel = x.b.constant(weights(8, 16))
        for step in range(1, 4):
            now = x.Gather(step, axis=1)
            joined = hidden.Concat(now, axis=1) if hidden_first else now.Concat(hidden, axis=1)
            gates = joined.MatMul(kernel) + weights(16)
            parts = x.b.add_node(ops.Split(axis=1), gates.port, [4] * 4).out_ports
            admit, candidate, retain, emit = (Value(parts[index]) for index in order)
            cell = cell * (retain + forget_bias).Sigmoid() + admit.Sigmoid() * candidate.Tanh()
            hidden = cell.Tanh() * emit.Sigmoid()
        return hidden, cell

    return graph_of(make, (batch, 4, 4))


def test_the_runtime_runs_the_steps_as_recurrent_layers(tmp_path):
    optimized(unrolled(), tmp_path, ["ir11"])
    compiled = openvino_core().compile_model(tmp_path / "saved.xml", "CPU")
    kinds = {
        n.get_rt_info()["layerType"].astype(str) for n in compiled.get_runtime_model().get_ops()
    }
    assert kinds & {"RNNSeq", "RNNCell"}
    assert "FullyConnected" not in kinds


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[1:], ids=str)
def test_other_orders_of_gates_stay_right(order, tmp_path):
    optimized(unrolled(order), tmp_path, ["ir11"])


@pytest.mark.parametrize(
    "variant",
    [
        {"batch": "N"},
        {"forget_bias": weights(4)},
        {"forget_bias": weights(2, 4)},
        {"forget_bias": np.float32([[-2]])},
        {"state_rows": 1},
        {"hidden_first": True},
    ],
    ids=lambda variant: next(iter(variant)),
)
def test_variants_of_the_step_stay_right(variant, tmp_path):
    optimized(unrolled(**variant), tmp_path, ["ir11"])
