"""Every operator against TensorFlow: at fixed sizes, at dynamic ones, and after a reshape."""

import pytest

from graphport import extractors_in, modules_of
from tf.operators.cases import elementwise, layers, signals, tensors

CASES = [*elementwise.CASES, *tensors.CASES, *layers.CASES, *signals.CASES]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.op_type}_")

# These modules hold what gives a graph its structure, which is tested with the reader.
STRUCTURAL = ("structure", "control_flow", "lists")
# TensorFlow's random values cannot be matched, and it no longer runs the two old operators.
TESTED_APART = {
    *("RandomUniform", "RandomUniformInt", "RandomStandardNormal"),
    *("TopK", "BatchNormWithGlobalNormalization"),
}


def test_every_extractor_has_a_case():
    modules = modules_of("graphport_tf.extractors")
    computing = [m for m in modules if m.__name__.rpartition(".")[2] not in STRUCTURAL]
    supported = {extractor.op_type for extractor in extractors_in(*computing)}
    tested = {case.op_type for case in CASES}
    assert supported - TESTED_APART == tested
    assert len(tested) >= 180


@each_case
def test_fixed_sizes(case, target, tmp_path):
    graph = case.build(dynamic=False)[0]
    assert case.op_type in {operation.type for operation in graph.get_operations()}
    case.check(tmp_path, target)


@pytest.mark.slow
@each_case
def test_dynamic_sizes(case, target, tmp_path):
    case.check(tmp_path, target, dynamic=True)


@pytest.mark.slow
@each_case
def test_reshaped_by_the_runtime(case, tmp_path):
    case.check_reshaped(tmp_path)
