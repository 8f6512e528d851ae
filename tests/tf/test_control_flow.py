"""Branches, loops and lists in each of the forms that TensorFlow writes them in."""

import pytest

import graphport
import graphport_ops as ops
from tests.support.runtimes import assert_same, convert, loaded, openvino_core, run, run_ir
from tests.tf.operators.cases.programs import (
    FORMS,
    ONLY_FUNCTIONAL,
    PROGRAMS,
    cond_in_loop,
    program_of,
    recurrence,
)
from tests.tf.tf_graphs import tf


@pytest.mark.parametrize(
    ("form", "dynamic"),
    [
        ("dataflow", True),
        pytest.param("functional", True, marks=pytest.mark.slow),
        pytest.param("lowered", True, marks=pytest.mark.slow),
        pytest.param("functional", False, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("function", PROGRAMS)
def test_matches_tensorflow(function, form, dynamic, tmp_path, target):
    program = program_of(function, form, (None, None, 3) if dynamic else (4, 2, 3))
    model = loaded(convert(program.write(tmp_path), tmp_path, target, outputs=program.outputs))
    for feeds, expected in program.cases((4, 2, 3), *[(5, 4, 3)] * dynamic):
        assert_same(model(feeds), expected)


@pytest.mark.slow
@pytest.mark.parametrize("function", PROGRAMS)
def test_follows_a_reshape(function, tmp_path):
    program = program_of(function, "dataflow", (None, None, 3))
    options = {"inputs": "x[4,2,3]", "outputs": program.outputs, "keep_shape_ops": True}
    model = openvino_core().read_model(
        convert(program.write(tmp_path), tmp_path, "ir11", **options)
    )
    model.reshape({"x:0": [5, 4, 3]})
    for feeds, expected in program.cases((5, 4, 3)):
        assert_same(run_ir(model, feeds), expected)


def test_the_forms_differ():
    kinds = {
        form: {node.op for node in program_of(cond_in_loop, form, (4, 2, 3)).written.node}
        for form in FORMS
    }
    assert {"Merge", "TensorArrayV3"} <= kinds["dataflow"]
    assert {"StatelessWhile", "TensorListReserve"} <= kinds["functional"]
    assert {"Merge", "TensorListReserve"} <= kinds["lowered"]


@pytest.mark.parametrize("form", FORMS)
def test_a_recurrence_collects_its_outputs_and_keeps_fixed_shapes(form, tmp_path):
    program = program_of(recurrence, form, (4, 2, 3))
    graph = graphport.load(program.write(tmp_path), outputs=program.outputs)
    assert [type.shape for type in graph.output_types.values()] == [(4, 2, 3), (2, 3)]
    (loop,) = graph.nodes(ops.Loop)
    assert loop.op.carried == 2
    assert not list(graph.walk(ops.ScatterND))


@pytest.mark.parametrize("form", FORMS)
def test_a_known_predicate_leaves_no_branch(form, tmp_path, target):
    def dropout_when_training(x, n):
        training = tf.compat.v1.placeholder_with_default(False, [], "training")
        return tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: x * 2)

    program = program_of(dropout_when_training, form, (4, 2, 3))
    assert not list(graphport.load(program.write(tmp_path), outputs=program.outputs).nodes(ops.If))
    converted = convert(program.write(tmp_path), tmp_path, target, outputs=program.outputs)
    for feeds, expected in program.cases((4, 2, 3)):
        assert_same(run(converted, feeds), expected)


@pytest.mark.parametrize("function", ONLY_FUNCTIONAL)
def test_what_only_tensorflow_2_has(function, tmp_path, target):
    program = program_of(function, "functional", (4, 2, 3))
    converted = convert(program.write(tmp_path), tmp_path, target, outputs=program.outputs)
    for feeds, expected in program.cases((4, 2, 3)):
        assert_same(run(converted, feeds), expected)


def test_a_merge_of_unrelated_values_is_refused(tmp_path):
    program = program_of(lambda x, n: tf.raw_ops.Merge(inputs=[x, -x])[0], "dataflow", (2,))
    with pytest.raises(graphport.UnsupportedError, match="not the branches of one condition"):
        graphport.load(program.write(tmp_path))
