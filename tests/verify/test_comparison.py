"""What counts as a difference, and what two correct runtimes may show."""

import numpy as np
import pytest

from graphport_verify.comparing.channels import Channels
from graphport_verify.comparing.excuses import AMPLIFIED, UNSTABLE
from graphport_verify.comparing.metrics import F32, measure
from graphport_verify.comparing.rows import rearrangements
from tests.onnx.onnx_models import floats, parse
from tests.verify.verifier import verify

f32 = np.float32


def excuses(verdict):
    return {item.excuse for output in verdict.outputs for item in output.differences} - {""}


@pytest.mark.parametrize("shape", [(9, 3), (3, 9), (2, 3, 2, 2)])
def test_a_small_channel_is_judged_on_its_own_scale(shape):
    scales = np.expand_dims(f32([1e5, 1, 1e5]), [i for i, n in enumerate(shape) if n != 3])
    expected = floats(*shape) * scales
    wrong = expected * np.where(scales == 1, f32(1.01), 1)
    assert not measure(wrong, expected, F32).exceeds(F32)
    found = measure(wrong, expected, F32, Channels([expected]))
    assert found.exceeds(F32)
    assert found.note == f"at index 1 of axis {shape.index(3)}"


def test_values_that_are_small_by_chance_are_no_channels():
    examples = [floats(1, 5000, seed=seed) for seed in range(8)]
    for channels in (Channels(examples), Channels(examples[:1])):
        assert not measure(examples[0] + f32(1e-5), examples[0], F32, channels).exceeds(F32)


def test_masked_values_hide_nothing():
    expected = np.where(floats(8, 8) > 0, floats(8, 8, seed=1), f32(-1e9))
    wrong = np.where(expected > -1e9, -expected, expected)
    assert measure(wrong, expected, F32, Channels([expected])).exceeds(F32)


SCORES = f32([0.9, 0.8, 0.80001, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])
SAME, TIE, APART = [*range(10)], [0, 2, 1, *range(3, 10)], [3, 1, 2, 0, *range(4, 10)]


@pytest.mark.parametrize(
    ("scores", "boxes", "labels", "same"),
    [
        (TIE, TIE, TIE, True),
        (SAME, [*range(9), 10], [*range(9), 10], True),  # A tie for the last place.
        (TIE, TIE, SAME, False),  # The labels belong to other boxes.
        (APART, APART, APART, False),  # The scores are out of order.
        (SAME, [10, *range(1, 10)], SAME, False),
    ],
)
def test_selected_rows_are_sets(scores, boxes, labels, same):
    def table(scores, boxes, labels):
        return {"s": SCORES[None, scores], "b": floats(11, 4)[None, boxes], "l": np.int64([labels])}

    got, expected = table(scores, boxes, labels), table(SAME, SAME, SAME)
    selected = {name: {"one node"} for name in got}
    found = rearrangements("b", got, expected, selected, F32)
    assert any(all(np.allclose(t[n], expected[n], atol=1e-4) for n in t) for t in found) == same


PHASE = """(int64[1,S] i) => (float[1,S,8] y) {{
    e = Gather(table, i) {} s = Sin(phase) y = Mul(s, gain) }}"""


def sine(nodes="a = Mul(e, p) phase = Mul(a, q)", p=310.7, q=97.3, gain=1):
    return parse(PHASE.format(nodes), table=floats(30, 8), p=f32(p), q=f32(q), gain=f32(gain))


def test_an_amplified_rounding_is_compared_in_stretches(tmp_path):
    folded = {"nodes": "phase = Mul(e, p)", "p": 310.7 * 97.3}
    verdict = verify(tmp_path, sine(), sine(**folded))
    assert (verdict.headline, excuses(verdict)) == ("Verified", {AMPLIFIED})
    assert verdict.outputs[0].worst.error > 10 * F32.limit
    assert not verify(tmp_path, sine(), sine(**folded, gain=1.001)).passed
    assert not verify(tmp_path, sine(), sine(p=311)).passed


def test_near_ties_may_change_a_selection_but_not_its_direction(tmp_path):
    text = """(float[N,200] x) => (int64[N,150] i) {{
        a = Mul(x, small) {} v, i = TopK<largest={}>(score, k) }}"""

    def model(nodes, largest=1):
        numbers = {"small": f32(1e-5), "p": f32(0.7), "q": f32(0.3), "k": np.int64([150])}
        return parse(text.format(nodes, largest), **numbers)

    source, other = model("b = Add(a, p) score = Add(b, q)"), "b = Add(p, q) score = Add(a, b)"
    verdict = verify(tmp_path, source, model(other))
    assert verdict.headline == "Verified"
    assert AMPLIFIED in excuses(verdict)
    assert not verify(tmp_path, source, model(other, largest=0)).passed


@pytest.mark.parametrize("kind", ["float", "uint8"])
def test_an_unstable_source_excuses_only_as_much_as_it_moves(kind, tmp_path):
    text = f"""({kind}[N,3,16] x) => (float[N,3,16] y) {{
        f = Cast<to=1>(x) h = MatMul(f, w) a = MatMul(h, up) y = MatMul(a, down) }}"""
    up = floats(16, 16).astype(float)
    up[0] = up[1] + up[0] / 2000

    def model(scale=1.0, gain=1.0):
        weights = {
            "w": floats(16, 16, seed=1) * scale,
            "up": up,
            "down": np.linalg.inv(up) * gain / scale,
        }
        return parse(text, **{name: f32(array) for name, array in weights.items()})

    verdict = verify(tmp_path, model(), model(scale=1.1))
    assert (verdict.passed, excuses(verdict)) == (True, {UNSTABLE})
    assert not verify(tmp_path, model(), model(gain=1.1)).passed
