"""`--stateful`: a decoder keeps its own cache."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import convert, run_onnx
from tests.support.stateful import assert_calls
from tests.transforms.attention_models import LOWEST, decoder, merged_decoder

EMPTY = np.zeros((1, 2, 0, 8), np.float32)


def tokens(*shape):
    return np.int64(abs(floats(*shape)) * 40)


@pytest.mark.parametrize("low", [-np.inf, LOWEST])
def test_beams_reorder_the_cache_and_padding_stays_blind(low, target, tmp_path):
    source, calls, expected = write(tmp_path, decoder(low)), [], []
    keys = values = EMPTY.repeat(2, 0)
    mask = np.zeros((2, 0), np.int64)
    for count, beams in ((4, [0, 1]), (1, [1, 1, 0]), (1, [2, 0, 1]), (2, [1]), (1, [0])):
        past, new = mask.shape[1], np.ones((len(beams), count), np.int64)
        new[1:, :2] = past > 0  # The second prompt is padded at its start.
        mask = np.concatenate([mask[beams], new], 1)
        feeds = {"input_ids": tokens(len(beams), count), "attention_mask": mask}
        feeds["position_ids"] = np.tile(np.arange(past, past + count), (len(beams), 1))
        results = run_onnx(source, feeds | {"past_k": keys[beams], "past_v": values[beams]})
        keys, values = results.pop("keys"), results.pop("values")
        calls.append(feeds | {"beam_idx": np.int32(beams)})
        expected.append(results)
    assert_calls(convert(source, tmp_path, target, stateful=True), calls, expected)


def test_a_blind_row_that_the_source_leaves_undefined_stays_nan(tmp_path):
    model = decoder()
    nodes = {node.output[0]: node for node in model.graph.node}
    nodes["y"].input[0], nodes["added"].input[1] = (
        "yw",
        "epsilon",
    )  # No guard; a mask of floats.
    source, mask = write(tmp_path, model), np.int64([[0, 1]])
    feeds = {"input_ids": tokens(1, 2), "attention_mask": mask, "position_ids": mask}
    expected = run_onnx(source, feeds | {"past_k": EMPTY, "past_v": EMPTY})["logits"]
    assert np.isnan(expected[0, 0]).all()
    path = convert(source, tmp_path, "ir11", stateful=True)
    assert_calls(path, [feeds | {"beam_idx": np.int32([0])}], [{"logits": expected}])


def test_weights_that_16_bits_hold_are_stored_so(tmp_path):
    source = write(tmp_path, decoder())
    whole = graphport.convert(source, tmp_path / "a.xml").after.bytes
    assert graphport.convert(source, tmp_path / "b.xml", stateful=True).after.bytes < 0.6 * whole


@pytest.mark.parametrize("weights", ["uk", "wk"], ids=["own", "shared"])
def test_a_merged_decoder_computes_the_encoders_keys_once(weights, target, tmp_path):
    source, calls, expected = write(tmp_path, merged_decoder(cross_weights=weights)), [], []
    past = {f"past_{name}": EMPTY.repeat(2, 0) for name in ("k", "v", "ek", "ev")}
    for step, count in enumerate((3, 1, 2)):
        # Later calls must not look at the states again.
        feeds = {"input_ids": tokens(2, count), "states": floats(2, 6, 32, seed=step)}
        results = run_onnx(source, feeds | past | {"later": np.array([step > 0])})
        kept = ("k", "v") if step else ("k", "v", "ek", "ev")
        past |= {f"past_{name}": results[f"new_{name}"] for name in kept}
        calls.append(feeds | {"beam_idx": np.int32([0, 1])})
        expected.append({"out": results["out"]})
    path = convert(source, tmp_path, target, stateful=True)
    assert_calls(path, calls, expected)
    assert target == "onnx" or path.read_text().count('type="If"') == (weights == "wk")


def test_a_cached_branch_that_cannot_take_a_prompt_is_refused(tmp_path):
    with pytest.raises(graphport.UnsupportedError, match="differs from that of the first step"):
        graphport.load(write(tmp_path, merged_decoder(masks_cached_steps=False)), stateful=True)


def test_a_model_without_a_cache(tmp_path):
    source = write(tmp_path, parse("(float[N,3] x) => (y) { y = Abs(x) }"))
    with pytest.raises(graphport.UsageError, match="finds no cache"):
        graphport.load(source, stateful=True)


@pytest.mark.slow
@pytest.mark.parametrize("model", [decoder, merged_decoder])
def test_it_is_verified_over_several_calls(model, target, tmp_path):
    source = write(tmp_path, model())
    output = tmp_path / ("m.xml" if target == "ir11" else "m.onnx")
    verdict = graphport.convert(source, output, stateful=True, verify=True).findings["verify"]
    assert verdict.headline == "Verified" and verdict.calls > 1
