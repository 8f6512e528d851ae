"""`graphport.testing` notices differences, and explains near misses."""

import numpy as np
import pytest

import graphport_ops as ops
from graphport import Decline, patterns, replacement, testing


def chain(b, x, y, *, factor=2.0, axis=0, swap=False, kind=ops.Add, name=""):
    scaled = b.add(ops.Multiply(), x, np.full(20, factor, np.float32), name=name)
    return b.add(ops.Softmax(axis=axis), b.add(kind(), *((y, scaled) if swap else (scaled, y))))


def graph(**changes):
    return testing.build(chain, "x[N,20]", "y[N,20]", **changes)


def test_names_do_not_count_as_structure():
    testing.assert_same_structure(graph(name="other"), graph())
    testing.assert_same_outputs(graph(swap=True), graph())


@pytest.mark.parametrize("change", [{"factor": 2.01}, {"axis": 1}, {"kind": ops.Subtract}])
def test_a_change_is_noticed(change):
    with pytest.raises(AssertionError, match="the graphs differ"):
        testing.assert_same_structure(graph(**change), graph())
    with pytest.raises(AssertionError, match="output 'y'"):
        testing.assert_same_outputs(graph(**change), graph())


def test_connections_count_as_structure():
    def difference(b, x, y, *, first):
        return b.add(ops.Subtract(), *((x, y) if first else (y, x)))

    one, other = (testing.build(difference, "a[2]", "b[2]", first=first) for first in (1, 0))
    with pytest.raises(AssertionError, match=r"\+ .*Subtract\(%a, %b\)"):
        testing.assert_same_structure(one, other)


def test_a_wrong_shape_is_not_broadcast_away():
    with pytest.raises(AssertionError, match=r"is float32\(2, 20\), not"):
        testing.assert_same_outputs(graph(), lambda x, y: np.float32(0.5))


X = patterns.value("x")
SCALED = patterns.op(ops.Multiply, X, patterns.constant(3))
GATE = patterns.op(ops.Softmax, SCALED, axis=1, where=lambda port: port.rank == 2)


@replacement("gate", patterns.op(ops.Add, X, patterns.either(patterns.op(ops.Exp), GATE)))
def gate(b, match):
    raise Decline("too shy")


def gated(b, x, other, *, factor=3, axis=1, kind=ops.Multiply, same=True):
    scaled = b.add(kind(), x if same else other, other if factor is None else factor, name="scale")
    return b.add(ops.Add(), b.add(ops.Softmax(axis=axis), scaled, name="soft"), x, name="sum")


@pytest.mark.parametrize(
    ("shape", "change", "reason"),
    [
        ("[2,3]", {}, "matches, but was declined: too shy"),
        ("[2,3]", {"factor": 4}, "the constant f32(4.0) is not 3"),
        ("[2,3]", {"factor": None}, "node 'o' (Parameter) is not a constant"),
        ("[2,3]", {"axis": 0}, "node 'soft' (Softmax) has axis=0, not 1"),
        ("[2,3]", {"kind": ops.Divide}, "node 'scale' (Divide) is no Multiply"),
        ("[2,3]", {"same": False}, "node 'o' (Parameter) should be the same value as node 'x'"),
        ("[2,3,4]", {}, "node 'soft' (Softmax) fails the pattern's `where` condition"),
    ],
)
def test_the_nearest_miss_is_explained(shape, change, reason):
    (line,) = testing.explain(testing.build(gated, f"x{shape}", f"o{shape}", **change), gate)
    assert line.startswith(f"node 'sum' (Add): {reason}")
