"""Compare the latency of Keras's recurrent layers with and without `fuse-recurrence`.

    python benchmarks/recurrent.py FOLDER [--only NAME] [--seconds S]

The models are exported into the folder, unless they are there. Each has 64 features and 128 units.
Both results run on one thread and take turns; the ratio is the median of their CPU times' ratios.
Exits 1 if fusing makes a model slower.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

os.environ["CI"] = "true"  # Keeps OpenVINO from reporting usage.

import numpy as np
import onnxruntime
from latency import loaded

import graphport

TARGET, FEATURES, UNITS = 1.05, 64, 128
EVERY = {"return_sequences": True}
# The layer, its settings, the batch and the steps. "open" leaves both open, "masked" adds Masking.
MODELS = {
    "LSTM": ("LSTM", EVERY, 1, 100),
    "LSTM, batch 32": ("LSTM", EVERY, 32, 100),
    "LSTM, one step": ("LSTM", EVERY, 1, 1),
    "LSTM, one step, open": ("LSTM", EVERY, 1, 1),
    "LSTM, open": ("LSTM", EVERY, 1, 100),
    "LSTM, last output, open": ("LSTM", {}, 1, 100),
    "LSTM, bidirectional, open": ("LSTM", EVERY, 1, 100),
    "LSTM, masked, open": ("LSTM", EVERY, 8, 100),
    "LSTM, states, masked, open": ("LSTM", {"return_state": True}, 8, 100),
    "LSTM, hard sigmoid": ("LSTM", {"recurrent_activation": "hard_sigmoid"}, 1, 100),
    "GRU": ("GRU", EVERY, 1, 100),
    "GRU, one step": ("GRU", EVERY, 1, 1),
    "GRU, reset before, open": ("GRU", {"reset_after": False}, 8, 100),
    "SimpleRNN": ("SimpleRNN", EVERY, 1, 100),
    "SimpleRNN, batch 32, open": ("SimpleRNN", EVERY, 32, 100),
}


def export(name, path):
    import keras

    kind, settings, *_ = MODELS[name]
    layer = getattr(keras.layers, kind)(UNITS, **settings)
    layer = keras.layers.Bidirectional(layer) if "bidirectional" in name else layer
    x = keras.Input((None, FEATURES), name="x")
    model = keras.Model(x, layer(keras.layers.Masking()(x) if "masked" in name else x))
    model.export(path, verbose=False)


def runner(path, feeds):
    if path.suffix == ".xml":
        request = loaded(path, feeds)
        return lambda: request.infer(share_outputs=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(None, feeds)


def seconds_per_run(run, runs):
    started = time.process_time()
    for _ in range(runs):
        run()
    return (time.process_time() - started) / runs


def compare(source, suffix, feeds, inputs, seconds):
    """The milliseconds as a loop and fused, and their ratio."""
    runners = []
    for stem, disable in (("loop", ["fuse-recurrence"]), ("fused", [])):
        path = source.with_name(stem + suffix)
        graphport.convert(source, path, inputs=inputs, disable=disable)
        runners.append(runner(path, feeds))
    once = sum(seconds_per_run(run, 3) for run in runners)
    runs = max(int(0.02 / once), 1)
    turns = range(max(int(seconds / (runs * once)), 5))
    pairs = [[1000 * seconds_per_run(run, runs) for run in runners] for _ in turns]
    ratio = statistics.median(fused / loop for loop, fused in pairs)
    return *map(statistics.median, zip(*pairs, strict=True)), ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--seconds", type=float, default=1.0)
    arguments, ratios = parser.parse_args(), []
    print(f"{'ms as a loop, fused, and ratio':30}{'ONNX':>25}{'IR':>25}")
    for name in (name for name in MODELS if arguments.only in name):
        if not (source := arguments.folder / name / "saved").exists():
            export(name, source)
        *_, batch, steps = MODELS[name]
        x = np.random.default_rng(0).normal(size=(batch, steps, FEATURES)).astype(np.float32)
        x[:, 80:] *= "masked" not in name
        inputs = [] if "open" in name else [f"x[{batch},{steps},{FEATURES}]"]
        print(f"{name:30}", end="")
        for suffix in (".onnx", ".xml"):
            loop, fused, ratio = compare(source, suffix, {"x": x}, inputs, arguments.seconds)
            print(f"{loop:9.3f}{fused:9.3f}{ratio:7.2f}", end="", flush=True)
            ratios.append(ratio)
        print()
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
