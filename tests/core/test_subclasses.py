"""A subclass of a standard operator that computes something else is never taken for its base."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Context, DType, Op, TensorType, patterns, testing
from tests.onnx.onnx_models import floats
from tests.support.runtimes import assert_same, run, save

WEIGHTS = floats(4, 3, 1, 1)


class Rectified(ops.Convolution):
    def evaluate(self, *arrays):
        return np.maximum(super().evaluate(*arrays), 0)


class WritableRectified(Rectified):
    def decompose(self, b, *ports):
        return b.add(ops.Relu(), b.add(ops.Convolution(**self.attributes), *ports))


def shifted(kind):
    return testing.build(lambda b, x: b.add(ops.Add(), b.add(kind(), x, WEIGHTS), -1), "x[1,3,2,2]")


def test_a_shift_is_not_folded_into_it():
    graph = shifted(Rectified)
    graphport.optimize(graph)
    testing.assert_same_outputs(graph, shifted(Rectified))


def test_it_is_written_as_its_own_decomposition(tmp_path, target):
    graph, x = shifted(WritableRectified), floats(1, 3, 2, 2)
    graphport.optimize(graph)
    y = np.maximum(np.einsum("oc,nchw->nohw", WEIGHTS[:, :, 0, 0], x), 0) - 1
    assert_same(run(save(graph, tmp_path, target), {"x": x}), {"y": y})


class Steep(ops.Swish):
    def evaluate(self, x):
        return x / (1 + np.exp(-2 * x))


class Unordered(ops.NotEqual):
    function = staticmethod(lambda x, y: np.isnan(x) | np.isnan(y))


class Median(ops.ArgExtreme):
    largest = True

    def evaluate(self, x):
        return np.argsort(x, self.axis).take(x.shape[self.axis] // 2, self.axis)


@pytest.mark.parametrize(("op", "count"), [(Steep(), 1), (Unordered(), 2), (Median(axis=0), 1)])
def test_it_is_not_written_as_its_base(op, count, tmp_path, target):
    graph = testing.build(lambda b, x: b.add(op, *[x] * count), "x[3,4]")
    with pytest.raises(graphport.UnsupportedError, match=f"no form of {op.type_name}"):
        save(graph, tmp_path, target)


def test_its_constants_are_not_folded_as_its_bases(tmp_path, target):
    class Distance(ops.Add):
        def decompose(self, b, x, y):
            return b.add(ops.Abs(), b.add(ops.Subtract(), x, y))

    def build(b, x):
        return b.add(ops.Multiply(), x, b.add(Distance(), b.constant(2, DType.i32), 5))

    graph, x = testing.build(build, "x[2]{i32}"), np.array([1, 2], np.int32)
    graphport.optimize(graph)
    assert_same(run(save(graph, tmp_path, target), {"x": x}), {"y": 3 * x})


def test_a_type_that_the_decomposition_does_not_give_is_refused(tmp_path):
    class Whole(ops.Swish):
        def infer(self, x):
            return TensorType(DType.i32, x.shape)

    graph = testing.build(lambda b, x: b.add(Whole(), x), "x[3]")
    with pytest.raises(graphport.PluginError, match=r"as i32\[3\], but decomposes into f32"):
        save(graph, tmp_path, "onnx")


@pytest.mark.parametrize("method", ["evaluate", "infer", "decompose"])
def test_no_standard_operator_claims_such_a_subclass(method):
    mixin = type("Mixin", (), {method: lambda self: None})
    for base in Context().plugins.operators.values():
        kind = type("Own", (mixin, base), {"__module__": __name__})
        assert [k for k in base.__mro__ if issubclass(kind, k)] == [Op, object]


def test_what_only_adds_to_its_base_or_says_so_is_still_one():
    class Tagged(ops.LeakyRelu):
        tag: str = ""
        slope: float = 0.5

    class Spelled(ops.Relu, same_meaning=True):
        def decompose(self, b, x):
            return b.add(ops.Maximum(), x, 0)

    class Cube(ops.Elementwise):
        def evaluate(self, x):
            return x**3

    assert isinstance(Tagged(), ops.LeakyRelu)
    assert isinstance(Spelled(), ops.Relu)
    assert isinstance(Cube(), ops.Elementwise)


def test_its_own_passes_find_it():
    @graphport.replacement("plain", patterns.op(Rectified))
    def plain(b, match):
        return WritableRectified().decompose(b, *match.root.sources)

    found = testing.operators(testing.run_pass(shifted(WritableRectified), plain))
    assert found == ["Convolution", "Relu", "Add"]
