"""Variables on the real runtimes, in arrangements that no frontend needs to make."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, Tensor, Variable
from graphport_ops.loops import loop
from tests.support.runtimes import save
from tests.support.stateful import assert_calls, assert_follows_evaluation, random_program

TOTAL = Variable("total", Tensor.of(np.float32([1, 2])))


def running_total(name="y"):
    b = Builder(Graph())
    old = b.add(ops.ReadVariable(variable=TOTAL))
    new = b.add(ops.Add(), old, b.parameter("x", DType.f32, [2]))
    b.add_node(ops.WriteVariable(variable=TOTAL), new)
    b.result(name, old)
    return b


def test_a_read_gives_what_the_last_call_wrote(target, tmp_path):
    graph, calls = running_total().graph, [{"x": np.float32([10, 20])}] * 3
    expected = [{"y": np.float32(y)} for y in ([1, 2], [11, 22], [21, 42])]
    assert_calls(save(graph, tmp_path, target), calls, expected)
    assert_follows_evaluation(graph, save(graph, tmp_path, target), calls)


@pytest.mark.parametrize("seed", range(20))
def test_random_programs(seed, target, tmp_path):
    graph, calls = random_program(seed)
    optimized = graph.copy()
    graphport.optimize(optimized)
    assert_follows_evaluation(graph, save(optimized, tmp_path, target), calls)


def test_a_second_write_is_refused(target, tmp_path):
    b = running_total()
    b.add_node(ops.WriteVariable(variable=TOTAL), np.float32([0, 0]), name="again")
    with pytest.raises(graphport.ModelError, match=r"'again'.* also writes the variable 'total'"):
        save(b.graph, tmp_path, target)


def test_a_variable_in_a_loop_is_refused(target, tmp_path):
    def body(b, i, x):
        return [b.add(ops.Add(), x, b.add(ops.ReadVariable(variable=TOTAL), name="inner"))]

    b = Builder(Graph())
    b.result("y", loop(b, 2, [b.parameter("x", DType.f32, [2])], [], body)[0])
    with pytest.raises(graphport.UnsupportedError, match=r"'inner'.* inside a branch or a loop"):
        save(b.graph, tmp_path, target)


def test_a_writer_without_its_pass_refuses_variables(target, tmp_path):
    with pytest.raises(graphport.UnsupportedError, match="no form of WriteVariable"):
        save(running_total().graph, tmp_path, target, disable=["ir-variables", "onnx-variables"])


def test_onnx_needs_the_names_of_the_state(tmp_path):
    with pytest.raises(graphport.UnsupportedError, match=r"needs the name 'total\.next'"):
        save(running_total("total.next").graph, tmp_path, "onnx")
