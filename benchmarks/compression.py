"""Compare --compress with NNCF's weight compression, at the same settings and without data.

    python benchmarks/compression.py FOLDER --nncf PYTHON [--export XML] [--only PART]

FOLDER holds a decoder with a cache as `model.onnx`, and its `tokenizer.json`. PYTHON is the
interpreter of an environment with `nncf`, `openvino` and `tokenizers`. NNCF compresses our own f32
IR, so that nothing else differs, or with `--export` another tool's. Its time and memory are those
of that step alone, and ours those of the whole conversion.

Both results run on this environment's OpenVINO, on one thread and in f32, with activations as they
are and with the runtime's rounding of them to 8 bits. Latency is the CPU time of one token; the
two models take turns. The last table shows our ONNX files on onnxruntime. Exits 1 if a target is
missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

os.environ |= {"CI": "true", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}  # No usage reports.

TYPES = ("int8", "int4")
TARGETS = {"size": 1.02, "time": 1, "memory": 1, "perplexity": 1.02, "latency": 1.05}
WINDOW, CONTEXT, TURNS, LOADS = 512, 128, 12, 6
NNCF = """
import sys
sys.modules["openvino_telemetry"] = None
import nncf, openvino
source, output, kind, size = sys.argv[1:]
mode = nncf.CompressWeightsMode[f"{kind.upper()}_ASYM"]
groups = {"group_size": int(size), "ratio": 1.0} if kind == "int4" else {}
model = nncf.compress_weights(openvino.Core().read_model(source), mode=mode, **groups)
openvino.save_model(model, output, compress_to_fp16=False)
"""
TOKENIZE = """
import sys, tokenizers
text = " ".join(open(sys.argv[2], encoding="utf-8").read().split())
print(tokenizers.Tokenizer.from_file(sys.argv[1]).encode(text).ids)
"""


def measure(*command):
    """CPU seconds and peak MiB. A child's peak starts from ours, so no runtime is imported yet."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command[0]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def convert(arguments, name, kind=""):
    flags = ["--compress", kind] * bool(kind) + ["--stateful"] * name.endswith(".xml")
    flags += ["--group-size", arguments.group_size] * (kind == "int4")
    program, source = Path(sys.executable).with_name("graphport"), arguments.folder / "model.onnx"
    return measure(program, "convert", source, "-o", arguments.output / name, *flags)


class Decoder:
    """Takes tokens after those that it has seen, and gives their logits."""

    def __init__(self, path, rounding):
        self.seen, self.cache = 0, {}
        if path.suffix == ".xml":
            import openvino

            settings = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
            settings |= {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = "32" if rounding else "0"
            compiled = openvino.Core().compile_model(path, "CPU", settings)
            self.request = compiled.create_infer_request()
        else:
            import onnxruntime

            options, level = onnxruntime.SessionOptions(), "4" if rounding else "1"
            options.intra_op_num_threads = 1
            options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", level)
            self.request, self.session = None, onnxruntime.InferenceSession(path, options)

    def restart(self):
        import numpy as np

        self.seen = 0
        if self.request:
            self.request.reset_state()
        else:
            past = (port for port in self.session.get_inputs() if len(port.shape) == 4)
            self.cache = {p.name: np.zeros((1, p.shape[1], 0, p.shape[3]), "f") for p in past}

    def __call__(self, tokens):
        import numpy as np

        positions = np.arange(self.seen, self.seen + len(tokens))
        self.seen += len(tokens)
        feeds = {"input_ids": np.array([tokens]), "position_ids": positions[None]}
        feeds["attention_mask"] = np.ones((1, self.seen), np.int64)
        if self.request:
            feeds["beam_idx"] = np.zeros(1, np.int32)
            return self.request.infer(feeds, share_outputs=True)["logits"][0]
        logits, *present = self.session.run(None, feeds | self.cache)
        self.cache = dict(zip(self.cache, present, strict=True))
        return logits[0]


def perplexity(path, rounding, tokens):
    import numpy as np

    decoder, losses = Decoder(path, rounding), []
    for start in range(0, len(tokens) - 1, WINDOW):
        window = tokens[start : start + WINDOW + 1]
        decoder.restart()
        logits = decoder(window[:-1])
        logits = logits - logits.max(-1, keepdims=True)
        losses += list(np.log(np.exp(logits).sum(-1)) - logits[range(len(logits)), window[1:]])
    return float(np.exp(np.mean(losses, dtype=np.float64)))


def latencies(models, tokens):
    """For each pair of a file and a rounding, the milliseconds of each turn."""
    times = {model: [] for model in models}
    for load in range(LOADS):  # Of two large models, the first that is loaded can be slower.
        decoders = {model: Decoder(*model) for model in models[:: -1 if load % 2 else 1]}
        for decoder in decoders.values():
            decoder.restart()
            decoder(tokens[: CONTEXT - 1])
            decoder(tokens[CONTEXT - 1 : CONTEXT])
        for turn, token in enumerate(tokens[CONTEXT : CONTEXT + TURNS]):
            for model in models[:: -1 if turn % 2 else 1]:
                started = time.process_time()
                decoders[model]([token])
                times[model].append(1000 * (time.process_time() - started))
    return list(times.values())


def row(what, detail, ours, theirs):
    """Print the medians of paired samples, and tell whether their ratio meets the target."""
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    figures = (f"{statistics.median(side):.2f}" for side in (ours, theirs))
    print(f"| {what}, {detail} | {' | '.join(figures)} | {ratio:.3f} |", flush=True)
    return ratio <= TARGETS[what]


def files(arguments, kind):
    return [arguments.output / f"{tool}-{kind}.xml" for tool in ("ours", "nncf")]


def compare_conversions(arguments, kind):
    source, (ours, theirs) = (
        arguments.export or arguments.output / "f32.xml",
        files(arguments, kind),
    )
    peer = (arguments.nncf, "-c", NNCF, source, theirs, kind, arguments.group_size)
    runs = [(convert(arguments, ours.name, kind), measure(*peer)) for _ in range(arguments.runs)]
    sizes = (
        [(p.stat().st_size + p.with_suffix(".bin").stat().st_size) / 1e6] for p in (ours, theirs)
    )
    yield row("size", f"{kind}, MB", *sizes)
    for index, (what, unit) in enumerate((("time", "s"), ("memory", "MiB"))):
        sides = ([run[side][index] for run in runs] for side in (0, 1))
        yield row(what, f"{kind}, {unit}", *sides)


def compare_results(arguments, kind, tokens, parts):
    for rounding in (False, True):
        models = [(path, rounding) for path in files(arguments, kind)]
        detail = f"{kind}, activations in {'8 bits' if rounding else 'f32'}"
        if "perplexity" in parts:
            yield row("perplexity", detail, *([perplexity(*model, tokens)] for model in models))
        if "latency" in parts:
            yield row("latency", f"{detail}, ms", *latencies(models, tokens))


def show(models, tokens):
    print("\n| Model | Perplexity | Latency, ms |\n|---|---|---|")
    for model, times in zip(models, latencies(models, tokens), strict=True):
        figures = f"{perplexity(*model, tokens):.2f} | {statistics.median(times):.1f}"
        print(f"| {model[0].name} | {figures} |", flush=True)


def main(arguments):
    parts = [arguments.only] if arguments.only else PARTS
    arguments.output.mkdir(parents=True, exist_ok=True)
    command = [arguments.nncf, "-c", TOKENIZE, arguments.folder / "tokenizer.json", arguments.text]
    tokens = json.loads(subprocess.check_output(command))[: arguments.tokens + 1]
    print("| | Ours | NNCF | Ratio |\n|---|---|---|---|")
    met = []
    if "conversion" in parts:
        convert(arguments, "f32.xml")
        met += [ok for kind in TYPES for ok in compare_conversions(arguments, kind)]
    met += [ok for kind in TYPES for ok in compare_results(arguments, kind, tokens, parts)]
    if "f32" in parts:
        show([(arguments.output / "f32.xml", False)], tokens)
    if "onnx" in parts:
        for kind in TYPES:
            convert(arguments, f"{kind}.onnx", kind)
        paths = [arguments.folder / "model.onnx", *(arguments.output / f"{k}.onnx" for k in TYPES)]
        show([(path, True) for path in paths], tokens)
    return not all(met)


PARTS = ["conversion", "perplexity", "latency", "f32", "onnx"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nncf", required=True, metavar="PYTHON")
    parser.add_argument("--export", type=Path, help="a stateful IR for NNCF to compress")
    parser.add_argument("--only", choices=PARTS, help="later parts reuse the first one's files")
    parser.add_argument("--group-size", type=int, default=64, help="must divide every width")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    parser.add_argument("--tokens", type=int, default=2048, help="how many of the text to score")
    parser.add_argument("--runs", type=int, default=3, help="of each conversion")
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks/compression"))
    sys.exit(main(parser.parse_args()))
