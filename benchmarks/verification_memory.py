"""Compare the peak memory of `convert --verify` with what each runtime needs alone. Linux only.

    python benchmarks/verification_memory.py MODEL.onnx INPUTS.npz

The peak is of the resident sizes of all its processes together, sampled every 10 ms. A runtime
alone is a Python process that loads the model and runs it once on the inputs, such as a case's.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

FEEDS = """import sys, numpy
data = numpy.load(sys.argv[2])
feeds = {key.removeprefix("in:"): data[key] for key in data if key[:3] == "in:" or ":" not in key}
"""
ONNXRUNTIME = f"""{FEEDS}import onnxruntime
onnxruntime.disable_telemetry_events()
onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)
"""
OPENVINO = f"""{FEEDS}sys.modules["openvino_telemetry"] = None
import openvino
openvino.compile_model(sys.argv[1], "CPU", {{"INFERENCE_PRECISION_HINT": "f32"}})(feeds)
"""


def resident(pid):
    """In KiB, with its children."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        own = int(next(line for line in lines if line.startswith("VmRSS")).split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        # Until it starts its own program, a child shows its parent's memory.
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        started = (c for c in children if Path(f"/proc/{c}/cmdline").read_bytes() != command)
        return own + sum(map(resident, started))
    return 0


def peak(*command):
    """In MiB."""
    process, most = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        most = max(most, resident(process.pid))
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return most / 1024


if __name__ == "__main__":
    model, inputs = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder, "model.xml")
        ours = peak(sys.executable, "-m", "graphport", "convert", model, "-o", ir, "--verify")
        source = peak(sys.executable, "-c", ONNXRUNTIME, model, inputs)
        converted = peak(sys.executable, "-c", OPENVINO, ir, inputs)
    print(f"verifying {ours:.0f} MiB, onnxruntime {source:.0f}, OpenVINO {converted:.0f}", end=": ")
    print(f"{ours / max(source, converted):.2f} times the larger")
