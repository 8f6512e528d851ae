"""Run the same command lines through our `mo` and through Model Optimizer 2024.6.

    python benchmarks/against_mo.py --mo PATH/TO/bin/mo [--only TEXT] [--keep FOLDER]

docs/from-mo.md says how to install that peer. Both must write the same file, in the same
precision, with the same inputs and outputs in the same order and with the same values, and each of
our names must be one that mo gives that tensor. Exits 1 if a line differs.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import DEFAULT_FOLDER

os.environ["CI"] = "true"  # Keeps OpenVINO's telemetry off, here and in the peer.
sys.path.append(str(Path(__file__).parents[1]))

from tests.mo import mo_models
from tests.mo.mo_lines import LINES, SSD, made_up_inputs, type_of
from tests.support.runtimes import openvino_core, run_ir
from tests.tf.detection_tables import rows_of

DETECTION_TOLERANCE = 1e-4


class Differs(Exception):
    pass


def convert(who, command, line, models, folder):
    arguments = [*command, *line.arguments, "--output_dir", folder]
    if not (folder / line.file).exists():
        done = subprocess.run(arguments, cwd=models, capture_output=True, text=True)
        if done.returncode or not (folder / line.file).exists():
            last = " ".join(done.stderr.split())[-300:]
            raise Differs(f"{who} wrote no {line.file}, and exited with {done.returncode}: {last}")
    if ('element_type="f16"' in (folder / line.file).read_text()) != line.compressed:
        raise Differs(f"{who} stored the weights in another precision")
    return openvino_core().read_model(folder / line.file)


def compare_ports(ours, theirs, bounds):
    types = [[type_of(port, bounds) for port in ports] for ports in (ours, theirs)]
    if types[0] != types[1]:
        raise Differs(f"ours has {types[0]}, and mo's {types[1]}")
    for our, their in zip(ours, theirs, strict=True):
        if our.any_name not in their.names:
            raise Differs(f"ours has the name '{our.any_name}', and mo's {sorted(their.names)}")


def outputs_of(model, arrays):
    feeds = {port.any_name: array for port, array in zip(model.inputs, arrays, strict=True)}
    return list(run_ir(model, feeds).values())


def value_error(ours, theirs):
    arrays = made_up_inputs(ours)
    pairs = list(zip(outputs_of(ours, arrays), outputs_of(theirs, arrays), strict=True))
    if any(our.shape != their.shape for our, their in pairs):
        raise Differs("the computed shapes differ")
    return max(np.abs(our - their).max() / np.abs(their).max() for our, their in pairs)


def detection_error(ours, theirs):
    """Detections are compared as sets, since rounding may swap close scores."""
    from tests.tf.tf_ssd import seeded_images

    images = [seeded_images(1, 300, 300)]
    our, their = (rows_of(*outputs_of(model, images)) for model in (ours, theirs))
    if len(our) != len(their):
        raise Differs(f"ours has {len(our)} detections, and mo's {len(their)}")
    distances = np.abs(our[:, None] - their[None]).max(-1)
    return max(distances.min(0).max(), distances.min(1).max())


def compare(line, peer, models, keep):
    """The largest difference in values, if all else is the same."""
    with tempfile.TemporaryDirectory() as scratch:
        own = [sys.executable, "-m", "graphport_mo"]
        ours = convert("ours", own, line, models, Path(scratch, "ours"))
        kept = Path(keep or scratch, hashlib.sha256(line.text.encode()).hexdigest()[:16])
        theirs = convert("mo", [peer, *line.peer_flags], line, models, kept.absolute())
        compare_ports(ours.inputs, theirs.inputs, bounds=True)
        compare_ports(ours.outputs, theirs.outputs, bounds=False)
        error = (detection_error if line in SSD else value_error)(ours, theirs)
    if not error <= (DETECTION_TOLERANCE if line in SSD else line.tolerance):
        raise Differs(f"the values differ by {error:.1e}")
    return error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mo", required=True, type=Path, help="Model Optimizer's command")
    parser.add_argument("--only", default="", help="run the lines that have this text")
    parser.add_argument("--keep", type=Path, help="keep mo's results here, and use them again")
    parser.add_argument("--shared", type=Path, default=DEFAULT_FOLDER.parent)
    arguments = parser.parse_args()
    results = []
    for kind, lines in {**LINES, "ssd": SSD}.items():
        if not (lines := [line for line in lines if arguments.only in line.text]):
            continue
        with tempfile.TemporaryDirectory() as models:
            write = getattr(mo_models, f"write_{kind}")
            write(Path(models), *[arguments.shared] * (kind == "ssd"))
            for line in lines:
                try:
                    error = compare(line, arguments.mo.absolute(), models, arguments.keep)
                    print(f"same {error:8.1e}  mo {line.text}", flush=True)
                    results.append(True)
                except Differs as difference:
                    print(f"DIFFERS        mo {line.text}\n    {difference}", flush=True)
                    results.append(False)
    print(f"{sum(results)} of {len(results)} lines give the same")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
