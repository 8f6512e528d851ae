"""Compare real transformers with their sources and with peers, in results and in latency.

    python benchmarks/attention.py FOLDER [NAME]... [--seconds S] [--keep FOLDER]

FOLDER is filled by `export_transformers.py`. Our IR is timed against ovc's on OpenVINO, and our
ONNX against the source on onnxruntime. `decoding` compares SmolLM2 with --stateful: its greedy
tokens with the source's, and its latency with that of optimum-intel's export. All run in f32 on one
thread, in turns; a figure is the median ratio of CPU times. Exits 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(CI="true", ORT_DISABLE_TELEMETRY="1")

import numpy as np
import onnxruntime
from conversion import peer_command
from latency import loaded

import graphport

TARGET, DECODING_TARGET, TOLERANCE = 1.02, 1.05, 1e-3
CONTEXT, NEW_TOKENS, LEAST_TURNS = 1024, 50, 6
PROMPT = [6403, 1980, 253, 655, 28, 665, 436, 253]
"""Tokens of SmolLM2's vocabulary."""
MODELS = {
    "distilbert": ("distilbert/model.onnx", {"sequence_length": 128}),
    "smollm2": ("smollm2/model.onnx", {"sequence_length": 1, "past_sequence_length": 255}),
    "t5-encoder": ("t5/encoder_model.onnx", {"encoder_sequence_length": 128}),
    "t5-decoder": (
        "t5/decoder_model.onnx",
        {"encoder_sequence_length": 128, "decoder_sequence_length": 32},
    ),
    "whisper": ("whisper/encoder_model.onnx", {}),
    "whisper23": ("whisper23/model.onnx", {}),
    "vit": ("vit/model.onnx", {"num_channels": 3, "height": 224, "width": 224}),
    "unet": ("unet/model.onnx", {}),
    "unet23": ("unet23/model.onnx", {}),
}


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def feeds_for(session, sizes):
    def size(dim):
        return dim if isinstance(dim, int) else sum(sizes.get(n, 1) for n in dim.split(" + "))

    chance, feeds = np.random.default_rng(0), {}
    for port in session.get_inputs():
        shape = [size(dim) for dim in port.shape]
        if "int" not in port.type:
            feeds[port.name] = chance.standard_normal(shape, np.float32)
        else:
            feeds[port.name] = chance.integers(1, 2 if "mask" in port.name else 200, shape)
    return feeds


def ratio(ours, theirs, seconds):
    """The median ratio of two functions' CPU times, and the second's median in milliseconds."""
    pairs, spent = [], 0
    while spent < seconds or len(pairs) <= LEAST_TURNS:
        times = {}
        for function in (ours, theirs)[:: 1 if len(pairs) % 2 else -1]:
            started = time.process_time()
            function()
            times[function] = time.process_time() - started
        pairs.append((times[ours] / times[theirs], 1000 * times[theirs]))
        spent += sum(times.values())
    return [statistics.median(side) for side in zip(*pairs[1:], strict=True)]


def require_close(got, expected):
    if not np.abs(got - expected).max() <= TOLERANCE * np.abs(expected).max():
        sys.exit("The converted model differs from its source.")


def on_onnxruntime(source, feeds, expected, folder, seconds):
    theirs = session_of(source)
    ours = session_of(graphport.convert(source, folder / "ours.onnx").files[0])
    require_close(ours.run(None, feeds)[0], expected)
    return ratio(lambda: ours.run(None, feeds), lambda: theirs.run(None, feeds), seconds)


def on_openvino(source, feeds, expected, folder, seconds):
    ours = loaded(graphport.convert(source, folder / "ours.xml").files[0], feeds)
    require_close(ours.get_output_tensor(0).data, expected)
    peer = folder / "peer.xml"
    if not peer.exists():
        subprocess.run(peer_command(source, None, peer, None), capture_output=True, check=True)
    theirs = loaded(peer, feeds)
    return ratio(
        lambda: ours.infer(share_outputs=True), lambda: theirs.infer(share_outputs=True), seconds
    )


def compare(name, source, sizes, folder, seconds):
    session = session_of(source)
    feeds = feeds_for(session, sizes)
    expected = session.run(None, feeds)[0]
    del session
    figures = [f(source, feeds, expected, folder, seconds) for f in (on_openvino, on_onnxruntime)]
    print(f"{name:14}", *(f"{r:10.3f} of {ms:7.1f} ms" for r, ms in figures), flush=True)
    return all(r <= TARGET for r, _ in figures)


def step_feeds(tokens, past):
    total = past + len(tokens)
    return {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(past, total)[None],
    }


def stateful_decoder(path):
    """A function from new tokens to the next one."""
    beams, seen = {"beam_idx": np.zeros(1, np.int32)}, []
    request = loaded(path, step_feeds(PROMPT, 0) | beams)

    def step(tokens):
        logits = request.infer(step_feeds(tokens, len(seen)) | beams, share_outputs=True)[0]
        seen.extend(tokens)
        return int(logits[0, -1].argmax())

    request.reset_state()
    return step


def source_decoder(path):
    session = session_of(path)
    cache = {
        n: x for n, x in feeds_for(session, {"past_sequence_length": 0}).items() if x.ndim == 4
    }

    def step(tokens):
        past = next(iter(cache.values())).shape[2]
        logits, *present = session.run(None, step_feeds(tokens, past) | cache)
        cache.update(zip(list(cache), present, strict=True))
        return int(logits[0, -1].argmax())

    return step


def greedy(step):
    tokens = [step(PROMPT)]
    while len(tokens) < NEW_TOKENS:
        tokens.append(step(tokens[-1:]))
    return tokens


def decoding(models, folder, seconds):
    source = models / "smollm2/model.onnx"
    path = graphport.convert(source, folder / "stateful.xml", stateful=True).files[0]
    same = greedy(stateful_decoder(path)) == greedy(source_decoder(source))
    ours, theirs = map(stateful_decoder, (path, models / "smollm2-ov/openvino_model.xml"))
    for step in (ours, theirs):
        step(list(range(100, 100 + CONTEXT)))
    share, milliseconds = ratio(lambda: ours([100]), lambda: theirs([100]), seconds)
    tokens = f"the {NEW_TOKENS} greedy tokens {'match' if same else 'differ'}"
    print(f"{'decoding':14} {share:10.3f} of {milliseconds:7.1f} ms; {tokens}")
    return same and share <= DECODING_TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", default=[*MODELS, "decoding"])
    parser.add_argument("--seconds", type=float, default=8, help="CPU time to spend on a figure")
    parser.add_argument("--keep", type=Path, help="a folder to keep the converted models in")
    arguments, met = parser.parse_args(), []
    print(f"{'model':14} {'IR, to ovc':>24} {'ONNX, to the source':>24}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names:
            folder = (arguments.keep or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            if name == "decoding":
                met.append(decoding(arguments.models, folder, arguments.seconds))
            else:
                file, sizes = MODELS[name]
                met.append(compare(name, arguments.models / file, sizes, folder, arguments.seconds))
    sys.exit(not all(met))
