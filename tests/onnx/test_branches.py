import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.onnx.onnx_models import assert_converts, floats, parse, write
from tests.support.runtimes import assert_same, run, run_onnx

NESTED = """(float[N,3] x, bool outer, bool[1] inner) => (float[N,3] y, float[?] z) {
    doubled = Add(x, x)
    y, z = If(outer) <
        then_branch = a () => (float[N,3] p, float[?] q) {
            squared = Mul(w, w)
            p = If(inner) <
                then_branch = b () => (float[N,3] r) { r = Mul(doubled, squared) },
                else_branch = c () => (float[N,3] s) { s = Identity(x) }>
            q = Neg(w)
        },
        else_branch = d () => (float[N,3] t, float[?] u) {
            t = Sub(x, w)
            u = Constant<value_floats=[1.0, 2.0]>()
        }>
}"""


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_branches_read_outer_values_and_initializers(outer, inner, target, tmp_path):
    feeds = {"x": floats(2, 3), "outer": np.array(outer), "inner": np.array([inner])}
    assert_converts(parse(NESTED, w=floats(3)), feeds, tmp_path, target)


def by_shape():
    return parse(
        """(float[2,N] x) => (float[?] y) {
            width = Shape<start=1>(x)
            single = Equal(width, one)
            y = If(single) <
                then_branch = a () => (float[?] p) { p = Squeeze(x, one) },
                else_branch = b () => (float[?] q) { q = ReduceSum<keepdims=0>(x, one) }>
        }""",
        one=[1],
    )


def test_a_known_condition_leaves_only_its_branch(target, tmp_path):
    assert_converts(by_shape(), {"x": floats(2, 3)}, tmp_path, target, inputs="x[2,3]")
    graph = graphport.load(tmp_path / "source.onnx", inputs="x[2,3]")
    assert not list(graph.nodes(ops.If, ops.Squeeze))


def test_a_branch_that_cannot_run_at_the_given_shapes_goes_with_a_warning(tmp_path):
    model = parse(
        """(float[2,N] x, bool c) => (float[2] y) {
            y = If(c) <
                then_branch = a () => (float[2] p) { p = Squeeze(x, one) },
                else_branch = b () => (float[2] q) { q = ReduceSum<keepdims=0>(x, one) }>
        }""",
        one=[1],
    )
    report = graphport.convert(write(tmp_path, model), tmp_path / "m.xml", inputs="x[2,3]")
    assert "a branch cannot run at these input shapes" in report.warnings[0]
    feeds = {"x": floats(2, 3), "c": np.array(False)}
    assert_same(run(report.files[0], feeds), run_onnx(model.SerializeToString(), feeds))
