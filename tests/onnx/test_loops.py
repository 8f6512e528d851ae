"""Loop, Scan and sequences, against onnxruntime."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import assert_converts, floats, parse, write
from tests.support.runtimes import convert

WEIGHTS = {"zero": 0, "one": 1, "last": -1, "three": 3, "parts": [1, 3]}
WEIGHTS["limit"] = np.float32(20)


def model_of(text, opset=17):
    return parse(text, opset, **WEIGHTS)


def looping(header, body, outputs="float[?,?] y"):
    return f"""(float[N,3] x, int64 n, bool go) => ({outputs}) {{
        {header} <body = step (int64 i, bool c, {body}>
    }}"""


COLLECTING = looping(
    "y, all = Loop(n, go, x)",
    """float[N,3] v) => (bool more, float[N,3] next, float[N,3] row) {
        more = Identity(c)
        count = Cast<to=1>(i)
        row = Mul(x, count)
        next = Add(v, row)
    }""",
    "float[?,?] y, float[?,?,?] all",
)
WHILE = looping(
    'y = Loop("", go, x)',
    """float[N,3] v) => (bool more, float[N,3] next) {
        next = Add(v, v)
        top = ReduceMax<keepdims=0>(next)
        more = Less(top, limit)
    }""",
)
GROWING = looping(
    'y = Loop(n, "", x)',
    """float[?,3] v) => (bool more, float[?,3] next) {
        more = Identity(c)
        turned = Neg(v)
        next = Concat<axis=0>(turned, x)
    }""",
)
SWAPPING = looping(
    'm = Neg(x) y, z = Loop(n, "", x, m)',
    """float[N,3] a, float[N,3] b) => (bool more, float[N,3] p, float[N,3] q) {
        more = Identity(c)
        p = Identity(b)
        q = Identity(a)
    }""",
    "float[?,?] y, float[?,?] z",
)
NESTED = looping(
    'y = Loop(n, "", x)',
    """float[N,3] v) => (bool more, float[N,3] next) {
        more = Identity(c)
        next = Loop(i, "", v) <body = inner (int64 j, bool d, float[N,3] u)
            => (bool e, float[N,3] w) {
            e = Identity(d)
            s = Sin(u)
            w = Add(s, x)
        }>
    }""",
)
APPENDING = """(float[N,3] x, int64 n) => (float[?,?] y) {
    first = SequenceConstruct(x)
    all = Loop(n, "", first) <body = step (int64 i, bool c, seq(float[N,3]) s)
        => (bool d, seq(float[N,3]) t) {
        d = Identity(c)
        count = Cast<to=1>(i)
        item = Add(x, count)
        t = SequenceInsert(s, item)
    }>
    y = ConcatFromSequence<axis=1>(all)
}"""
LOOPS = {
    "while": WHILE,
    "growing": GROWING,
    "swapping": SWAPPING,
    "nested": NESTED,
    "appending": APPENDING,
    "collecting": COLLECTING,
}


@pytest.mark.parametrize("trips", [0, 1, 3])
@pytest.mark.parametrize("kind", LOOPS)
def test_loops(kind, trips, target, tmp_path):
    text = LOOPS[kind]
    if kind == "collecting" and not trips:  # ONNX does not say what shape no rows have.
        text = text.replace(", float[?,?,?] all", "")
    feeds = {"x": floats(2, 3), "n": np.array(trips), "go": np.array(trips != 1 or kind != "while")}
    assert_converts(model_of(text), feeds, tmp_path, target)


SUMMING = """body = step (float[3] total, float[3] a, float[3] b) => (float[3] next, float[3] row) {
    row = Mul(total, a)
    next = Add(row, b)
}"""


@pytest.mark.parametrize("steps", ["4", "T"])
def test_scan_with_axes_and_directions(steps, target, tmp_path):
    text = f"""(float[3] s, float[{steps},3] p, float[3,{steps}] q) => (float[3] y, float[3,?] z) {{
        y, z = Scan(s, p, q) <num_scan_inputs=2, scan_input_axes=[0,-1],
            scan_input_directions=[1,0], scan_output_axes=[1], scan_output_directions=[1],
            {SUMMING}>
    }}"""
    feeds = {"s": floats(3), "p": floats(4, 3), "q": floats(3, 4)}
    assert_converts(model_of(text), feeds, tmp_path, target)


def test_scan_of_a_batch_in_opset_8(target, tmp_path):
    text = f"""(float[2,3] s, float[2,4,3] p) => (float[2,3] y, float[2,4,3] z) {{
        y, z = Scan("", s, p, p) <num_scan_inputs=2, directions=[0,1], {SUMMING}>
    }}"""
    assert_converts(parse(text, 8), {"s": floats(2, 3), "p": floats(2, 4, 3)}, tmp_path, target)


SEQUENCES = {
    "uneven parts": "s = SplitToSequence<axis=1>(x, parts) y = SequenceAt(s, last)",
    "chunks": """s = SplitToSequence<axis=1>(x, three) t = SequenceErase(s, zero)
        u = SequenceInsert(t, x, zero) y = ConcatFromSequence<axis=-1>(u)""",
    "open position": "m = Neg(x) s = SequenceConstruct(x, m, x) y = SequenceAt(s, n)",
    "open length": """s = SplitToSequence<keepdims=0>(x) k = SequenceLength(s) at = Sub(k, one)
        item = SequenceAt(s, at) t = SequenceInsert(s, item, n)
        y = ConcatFromSequence<axis=1, new_axis=1>(t)""",
    "mapped": """s = SplitToSequence(x)
        t = SequenceMap(s, x) <body = f (float[1,4] row, float[?,4] all) => (float[?,4] out) {
            out = Sub(all, row)
        }>
        y = ConcatFromSequence<axis=0>(t)""",
    "unrolled": """s = SequenceConstruct(x)
        t = Loop(three, "", s) <body = f (int64 i, bool c, seq(float[?,4]) u)
            => (bool d, seq(float[?,4]) v) {
            d = Identity(c)
            item = SequenceAt(u, zero)
            longer = Concat<axis=0>(item, x)
            v = SequenceInsert(u, longer, zero)
        }>
        y = ConcatFromSequence<axis=0>(t)""",
    "in branches": """go = Less(n, three)
        s = If(go) <
            then_branch = a () => (seq(float[?,4]) p) { m = Neg(x) p = SequenceConstruct(m, x) },
            else_branch = b () => (seq(float[?,4]) q) { q = SequenceConstruct(x, x) }>
        y = ConcatFromSequence<axis=0>(s)""",
    "optional": "o = Optional(x) has = OptionalHasElement(o) v = OptionalGetElement(o)"
    " m = Neg(x) y = Where(has, v, m)",
}


@pytest.mark.parametrize("rows", ["3", "N"])
@pytest.mark.parametrize("kind", SEQUENCES)
def test_sequences(kind, rows, target, tmp_path):
    model = model_of(f"(float[{rows},4] x, int64 n) => (float[?,?] y) {{ {SEQUENCES[kind]} }}")
    assert_converts(model, {"x": floats(3, 4), "n": np.array(-2)}, tmp_path, target)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[3,4] x) => (seq(float) y) { y = SplitToSequence(x) }", "(?i)sequence"),
        ("(seq(float) s) => (float[3] y) { y = SequenceAt(s, zero) }", "not declared as a plain"),
        (
            """(float[3,4] x, int64 n) => (float[3,?] y) {
                s = SplitToSequence<axis=1>(x, parts) y = SequenceAt(s, n) }""",
            "not known to have one shape",
        ),
    ],
    ids=["output", "input", "ragged"],
)
def test_sequences_that_cannot_be_resolved_are_refused(text, message, target, tmp_path):
    with pytest.raises(graphport.UnsupportedError, match=message):
        convert(write(tmp_path, model_of(text)), tmp_path, target)
