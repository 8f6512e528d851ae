"""The inputs that verification makes up: they suit the model, and reach its faults."""

import numpy as np
import pytest

from tests.onnx.onnx_models import floats, parse
from tests.verify.verifier import verify


def ints(*values):
    return np.int64(values)


def shapes(verdict):
    return [[array.shape for array in feeds.values()] for feeds in verdict.feeds]


f32, i64 = np.float32, np.int64
BRANCH = """y = If(c) <
    then_branch = a () => (float[N,4] t) {{ [rare] t = Mul(x, k) }},
    else_branch = b () => (float[N,4] e) {{ [usual] e = Neg(x) }}>"""


def branching(inputs, condition):
    return f"(float[N,4] x{inputs}) => (float[N,4] y) {{ {condition} [choice] {BRANCH.format()} }}"


# Each has a constant `k` whose second value is a fault that only some inputs show.
HIDDEN = {
    "a clip behind a product": (
        "(float[N,4] x) => (float[N,4] y) { m = MatMul(x, w) y = Min(m, k) }",
        (f32(9000), f32(9500)),
        {"w": floats(4, 4)},
    ),
    "a branch for silence": (
        branching("", "a = Abs(x) m = ReduceMax<keepdims=0>(a) c = Less(m, low)"),
        (f32(3e4), f32(2e4)),
        {"low": f32(1e-5)},
    ),
    "a branch for a bright mean": (
        branching("", "m = ReduceMean<keepdims=0>(x) c = Greater(m, high)"),
        (f32(2), f32(3)),
        {"high": f32(700)},
    ),
    "a branch for one batch size": (
        branching("", "s = Shape(x) n = Gather(s, zero) c = Equal(n, size)"),
        (f32(2), f32(3)),
        {"zero": i64(0), "size": i64(77)},
    ),
    "one combination of flags": (
        branching(", bool p, bool q, bool r", "n = Not(q) o = And(p, n) c = And(o, r)"),
        (f32(2), f32(3)),
        {},
    ),
    "a flag and a level": (
        branching(
            ", bool p", "m = ReduceMin<keepdims=0>(x) g = Greater(m, high) n = Not(p) c = And(n, g)"
        ),
        (f32(2), f32(3)),
        {"high": f32(400)},
    ),
    "a code": (
        branching(", int64 rate", "c = Equal(rate, code)"),
        (f32(2), f32(3)),
        {"code": i64(22050)},
    ),
    "a late time step": (
        """(int64[N] t) => (float[N] y) {
            f = Cast<to=1>(t) m = Mul(f, rate) s = Sin(m) y = Mul(s, k) }""",
        (f32(1), f32(1.01)),
        {"rate": f32(0.01)},
    ),
    "a long loop": (
        """(float[4] x, int64 n) => (float[4] y) {
            y = Loop(n, , x) <body = b (int64 i, bool go, float[4] v) => (bool on, float[4] u) {
                on = Less(i, k) u = Add(v, x) }> }""",
        (i64(10**6), i64(50)),
        {},
    ),
    "a special token after an offset": (
        "(int64[B,S] ids) => (float[B,S] y) { i = Add(ids, two) y = Gather(k, i) }",
        (floats(90000), np.append(floats(90000)[:-1], f32(9))),
        {"two": i64(2)},
    ),
    "left padding": (
        """(float[1,S] x, int64[1,S] mask) => (float[1,S] y) {
            b = Cast<to=9>(mask) f = Cast<to=1>(b) first = Gather<axis=1>(f, zero)
            off = Sub(one, first) g = Mul(off, k) y = Add(x, g) }""",
        (f32(2), f32(3)),
        {"zero": ints(0), "one": f32(1)},
    ),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_a_fault_that_needs_certain_inputs_is_found(case, tmp_path):
    text, values, weights = HIDDEN[case]
    right, wrong = (parse(text, k=k, **weights) for k in values)
    verdict = verify(tmp_path, right)
    assert verdict.headline == "Verified"
    assert not verdict.coverage.unreached_branches
    assert not verify(tmp_path, right, wrong, seed=len(case)).passed


@pytest.mark.parametrize(
    ("inputs", "right", "wrong", "k"),
    [
        ("float[N,4] x", "c = Less(x, k)", "c = LessOrEqual(x, k)", f32(0.25)),
        ("int64[N] x", "c = Mod(x, k)", "c = Mod<fmod=1>(x, k)", i64(7)),
        (
            "int64[N] x",
            "c = Div(x, k)",
            "f = Cast<to=1>(x) i = Cast<to=7>(f) c = Div(i, k)",
            i64(3),
        ),
    ],
)
def test_edges_signs_and_large_identifiers(inputs, right, wrong, k, tmp_path):
    text = "({}) => (int64 y) {{ {} y = Cast<to=7>(c) }}".replace("int64 y", "int64[] y")
    assert not verify(
        tmp_path, *(parse(text.format(inputs, n), k=k) for n in (right, wrong))
    ).passed


SIZED = {
    "open channels": (
        "(float[N,C,H,W] x) => (float[] y) { y = Conv(x, w) }",
        {"w": floats(2, 6, 1, 1)},
        lambda x: x[1] == 6 and len(set(x)) == 4,
    ),
    "patches by a reshape": (
        """(float[N,H,W] x) => (float[] y) {
            s = Shape<start=1>(x) d = Div(s, p)
            t = Concat<axis=0>(zero, d, p, p) y = Reshape(x, t) }""",
        {"p": ints(12), "zero": ints(0)},
        lambda x: x[1] != x[2],
    ),
    "frames of a signal": (
        """(float[N,1,T] wave, float[N,1,F] pitch) => (float[] y) {
            c = Conv<strides=[5]>(wave, w) y = Concat<axis=1>(c, pitch) }""",
        {"w": floats(2, 1, 5)},
        lambda wave, pitch: pitch[2] > 1,
    ),
    "a mask for the past too, under the tokens' name": (
        """(float[B,S,4] x, float[B,P,4] past, bool[B,S,1] mask) => (float[] y) {
            all = Concat<axis=1>(past, x) y = Where(mask, all, w) }""",
        {"w": floats(4)},
        lambda x, past, mask: mask[1] == x[1] + past[1] and x[1] != past[1],
    ),
    "a count that is a product": (
        """(float[P,5] x, int64 rows, int64[1] columns) => (float[] y) {
            r = Unsqueeze(rows, zero) s = Concat<axis=0>(r, columns, five) y = Reshape(x, s) }""",
        {"five": ints(5), "zero": ints(0)},
        lambda x, *_: x[0] > 4,
    ),
}


@pytest.mark.parametrize("case", SIZED)
def test_sizes_satisfy_the_model(case, tmp_path):
    text, weights, is_telling = SIZED[case]
    verdict = verify(tmp_path, parse(text, **weights))
    assert verdict.headline == "Verified"
    assert any(is_telling(*sizes) for sizes in shapes(verdict)[:2]), verdict.trials
    assert len(set(verdict.trials)) > 2


def test_a_table_of_positions_is_read_to_its_end(tmp_path):
    text = """(float[1,S] x) => (float[] y) {
        n = Shape<start=1>(x) p = Slice(table, zero, n) y = Add(x, p) }"""
    verdict = verify(tmp_path, parse(text, table=floats(300), zero=ints(0)))
    assert {1, 300} <= {x[1] for (x,) in shapes(verdict)}


def test_what_no_trial_reached_is_named(tmp_path):
    text = branching("", "s = Sigmoid(x) m = ReduceMax<keepdims=0>(s) [test] c = Greater(m, k)")
    verdict = verify(tmp_path, parse(text, k=f32(2)))
    assert (verdict.headline, verdict.coverage.unreached_nodes) == ("Verified", ["rare"])
    assert verdict.lines()[-4:] == [
        "  covered 5 of 6 nodes, 1 of 2 branches, 1 of 2 watched sides of clips and comparisons",
        "  not reached: the then branch of 'choice'",
        "  not reached: the node(s) 'rare'",
        "  not reached: 'test' true",
    ]


def test_a_deep_branch_is_seen_through_the_runtime(tmp_path):
    condition = "h = MatMul(x, w) a = Abs(h) m = ReduceMax<keepdims=0>(a) c = Less(m, k)"
    verdict = verify(tmp_path, parse(branching("", condition), k=f32(-1), w=floats(4, 600_000)))
    assert (verdict.coverage.unreached_nodes, verdict.coverage.unwatched_branches) == (["rare"], [])


def test_the_same_seed_gives_the_same_inputs(tmp_path):
    text, (k, _), weights = HIDDEN["a flag and a level"]
    runs = [verify(tmp_path, parse(text, k=k, **weights), seed=seed) for seed in (1, 1, 2)]
    first, again, other = ([feeds["x"].tolist() for feeds in run.feeds] for run in runs)
    assert first == again != other


def test_a_threshold_lets_low_scores_through(tmp_path):
    text = """(float[N] x, float least) => (float[] y) {
        s = Sigmoid(x) score = Mul(s, k) keep = Greater(score, least) y = Compress(x, keep) }"""
    assert verify(tmp_path, parse(text, k=f32(1e-5))).headline == "Verified"
