"""Attention as exporters spell it, in ONNX's text syntax, and small decoders."""

import random

import numpy as np

from tests.onnx.onnx_models import floats, parse

LOWEST = np.finfo(np.float32).min


def numbers(**values):
    """Floats as f32, and whole numbers as i64."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    return {n: np.float32(x) if x.dtype.kind == "f" else x for n, x in arrays.items()}


def repeated(x):
    return f"""{x}1 = Unsqueeze({x}, two) {x}2 = Expand({x}1, copies)
               {x}3 = Shape({x}) {x}4 = Gather({x}3, first) {x}5 = Gather({x}3, two)
               {x}6 = Concat<axis=0>({x}4, four, {x}5, eight) {x}_all = Reshape({x}2, {x}6)"""


def random_attention(seed):
    """A model in one of many spellings, and inputs in which one query sees no key."""
    chance = random.Random(seed)
    pick, group = chance.choice, chance.choice([1, 2])
    steps = (
        [repeated("k"), repeated("v")] if group > 1 else ["k_all = Identity(k) v_all = Identity(v)"]
    )
    steps += pick(
        [
            ["kt = Transpose<perm=[0,1,3,2]>(k_all) p = MatMul(q, kt) s = Mul(p, scale)"],
            [
                "kt = Transpose<perm=[0,1,3,2]>(k_all) qs = Mul(scale, q) ks = Div(kt, cap)",
                "s = MatMul(qs, ks)",
            ],
            ['kt = Transpose<perm=[0,2,1,3]>(k_all) s = Einsum<equation="bshd,bhtd->bhts">(kt, q)'],
        ]
    )
    steps.append(pick(["c = Identity(s)"] * 3 + ["d = Div(s, cap) t = Tanh(d) c = Mul(t, cap)"]))
    steps.append(pick(["e = Identity(c)", "e = Add(bias, c)"]))
    steps.append(
        pick(
            [
                "m = Identity(e)",
                "added = Where(keep, zero, low) m = Add(e, added)",
                "m = Where(keep, e, low)",
                "drop = Not(keep) m = Where(drop, low, e)",
            ]
        )
    )
    guarded = "raw = Softmax(m) lost = IsNaN(raw) w = Where(lost, zero, raw)"
    steps.append(pick(["w = Softmax(m)", guarded]))
    steps.append(pick(["y = MatMul(w, v_all)", 'y = Einsum<equation="bhsd,bhts->bthd">(v_all, w)']))
    count, length = pick([(3, 5), (1, 4)])
    rows = pick([count, 1])
    b, t, s = ("B", "T", "S") if chance.random() < 0.5 else (2, count, length)
    shared = 4 // group
    text = f"""(float[{b},4,{t},8] q, float[{b},{shared},{s},8] k, float[{b},{shared},{s},8] v,
                bool[{b},1,{t if rows > 1 else 1},{s}] keep, float[4,{t},{s}] bias) => (y) {{
        {" ".join(steps)} }}"""
    low = pick([-np.inf, -np.inf, LOWEST, -1e30])
    weights = numbers(scale=0.3, cap=2.0, zero=0.0, low=low, copies=[1, 1, group, 1, 1])
    weights |= numbers(first=[0], two=[2], four=[4], eight=[8])
    keep = floats(2, 1, rows, length, seed=seed) > -0.5
    keep[1, 0, 0] = False
    keep[0, 0, :, 0] = True
    feeds = {"q": floats(2, 4, count, 8), "keep": keep, "bias": floats(4, count, length)}
    feeds |= {name: floats(2, shared, length, 8, seed=ord(name)) for name in "kv"}
    return parse(text, **weights), feeds, shared


def _heads(x, weights, count, name):
    return f"""{name}0 = MatMul({x}, {weights}) {name}1 = Reshape({name}0, heads{count})
               {name} = Transpose<perm=[0,2,1,3]>({name}1)"""


def _rotated(x):
    return f"""{x}a, {x}b = Split<axis=-1>({x}, halves) {x}n = Neg({x}b)
        {x}t = Concat<axis=-1>({x}n, {x}a) {x}c = Mul({x}, cos) {x}s = Mul({x}t, sin)
        {x}r = Add({x}c, {x}s)"""


def _attended(q, k, v, y, mask=""):
    masked = f"Add({y}s, {mask})" if mask else f"Identity({y}s)"
    return f"""{y}k = Transpose<perm=[0,1,3,2]>({k}) {y}s = MatMul({q}, {y}k) {y}m = {masked}
        {y}w = Softmax({y}m) {y}n = IsNaN({y}w) {y}g = Where({y}n, zero, {y}w)
        {y} = MatMul({y}g, {v})"""


def _causal(keys):
    return f"""size = Shape({keys}) total = Gather(size, axis) places = Range(start, total, step)
        asked = Unsqueeze(position_ids, one_three) early = LessOrEqual(places, asked)"""


def _weights():
    table = floats(2100, 32, seed=9).astype(np.float16).astype(np.float32)
    return {
        **{f"w{n}": floats(32, 32 if n == "q" else 16, seed=ord(n)) / 6 for n in "qkv"},
        **numbers(table=table, gain=floats(32) / 4 + 1, rates=0.5 ** np.arange(4.0), head=-table.T),
        **numbers(square=2.0, epsilon=1e-5, zero=0.0, low=-np.inf, axis=2, start=0, step=1),
        **numbers(heads4=[0, 0, -1, 8], heads2=[0, 0, -1, 8], halves=[4, 4], flat=[0, 0, 32]),
        **numbers(one_two=[1, 2], one_three=[1, 3], two=[2]),
        **numbers(copies=[1, 1, 2, 1, 1], first=[0], four=[4], eight=[8]),
    }


def decoder(low=-np.inf):
    """One layer of a Llama."""
    return parse(
        f"""(int64[B,T] input_ids, int64[B,N] attention_mask, int64[B,T] position_ids,
             float[B,2,P,8] past_k, float[B,2,P,8] past_v) => (logits, keys, values) {{
        x = Gather(table, input_ids) squares = Pow(x, square) mean = ReduceMean<axes=[-1]>(squares)
        power = Add(mean, epsilon) root = Sqrt(power) unit = Div(x, root) h = Mul(gain, unit)
        at = Unsqueeze(position_ids, one_three) time = Cast<to=1>(at) angle = Mul(time, rates)
        both = Concat<axis=-1>(angle, angle) cos = Cos(both) sin = Sin(both)
        {_heads("h", "wq", 4, "q")} {_heads("h", "wk", 2, "k")} {_heads("h", "wv", 2, "v")}
        {_rotated("q")} {_rotated("k")}
        keys = Concat<axis=2>(past_k, kr) values = Concat<axis=2>(past_v, v)
        {repeated("keys")} {repeated("values")} {_causal("keys")}
        real = Cast<to=9>(attention_mask) wide = Unsqueeze(real, one_two) keep = And(early, wide)
        added = Where(keep, zero, low) {_attended("qr", "keys_all", "values_all", "y", "added")}
        turned = Transpose<perm=[0,2,1,3]>(y) joined = Reshape(turned, flat)
        logits = MatMul(joined, head) }}""",
        **_weights() | numbers(low=low),
    )


def merged_decoder(masks_cached_steps=True, cross_weights="uk"):
    """A decoder that attends to itself and an encoder, with a branch for the first step."""

    def layer(cached):
        own = "keys = Concat<axis=2>(past_k, k) values = Concat<axis=2>(past_v, v)"
        cross = f"""{_heads("states", cross_weights, 2, "ek")} {_heads("states", "uv", 2, "ev")}"""
        if cached:
            cross = "ek = Identity(nothing) ev = Identity(nothing)"
        else:
            own = "keys = Identity(k) values = Identity(v)"
        mask = "added" * (masks_cached_steps or not cached)
        return f"""branch () => (z, keys, values, ek, ev) {{ x = Gather(table, input_ids)
            {_heads("x", "wk", 2, "k")} {_heads("x", "wv", 2, "v")} {own} {cross}
            size = Shape(keys) total = Gather(size, axis) places = Range(start, total, step)
            new = Shape(k) count = Gather(new, axis) before = Sub(total, count)
            rows = Range(before, total, step) asked = Unsqueeze(rows, last)
            early = LessOrEqual(places, asked) added = Where(early, zero, low)
            {_attended("k", "keys", "values", "y", mask)}
            {_attended("y", *(("past_ek", "past_ev") if cached else ("ek", "ev")), "z")} }}"""

    return parse(
        f"""(int64[B,T] input_ids, float[B,E,32] states, float[B,2,P,8] past_k,
             float[B,2,P,8] past_v, float[B,2,E,8] past_ek, float[B,2,E,8] past_ev, bool[1] later)
            => (out, new_k, new_v, new_ek, new_ev) {{ out, new_k, new_v, new_ek, new_ev =
            If(later) <then_branch = {layer(True)}, else_branch = {layer(False)}> }}""",
        **_weights(),
        **numbers(nothing=np.zeros((0, 2, 1, 8)), last=[1]),
        **numbers(uk=floats(32, 16, seed=1) / 6, uv=floats(32, 16, seed=2) / 6),
    )
