"""Signals, a full disk and other threads never damage an output."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import graphport
from support.commands import assert_clean_failure, graphport_command
from support.onnx_models import floats, parse, write
from support.runtimes import SUFFIXES

SIGNALLING = """
import graphport, itertools, os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
replace, calls = os.replace, itertools.count()

def signalling(old, new):
    replace(old, new)
    if next(calls) == {step}:
        os.kill(os.getpid(), {number})

@graphport.hookimpl
def graphport_before_convert():
    os.replace = signalling
"""


def dense(folder, width):
    text = f"(float[N,40] x) => (float[N,{width}] y) {{ y = MatMul(x, w) }}"
    return write(folder, parse(text, w=floats(40, width)), f"{width}.onnx")


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def converted(source, folder, suffix=".xml", **options):
    folder.mkdir()
    graphport.convert(source, folder / f"m{suffix}", **options)
    return contents(folder)


def interrupted(tmp_path, number, step):
    """Replace an earlier output, with a signal after one of the renames."""
    earlier = converted(dense(tmp_path, 50), tmp_path / "out")
    plugin = tmp_path / "signalling.py"
    plugin.write_text(SIGNALLING.format(step=step, number=int(number)))
    arguments = (dense(tmp_path, 60), "-o", tmp_path / "out" / "m.xml", "--plugin", plugin)
    return earlier, graphport_command("convert", *arguments)


@pytest.mark.parametrize("step", range(4))
def test_a_kill_never_leaves_a_mixed_pair_or_loses_the_earlier_one(step, tmp_path):
    earlier, done = interrupted(tmp_path, signal.SIGKILL, step)
    assert done.returncode == -signal.SIGKILL
    later = converted(tmp_path / "60.onnx", tmp_path / "whole")
    left = {name: data for name, data in contents(tmp_path / "out").items() if data}
    assert "m.xml" not in left or left == later
    (backup,) = (tmp_path / "out").glob("graphport-*.backup")
    assert left | contents(backup) == earlier


@pytest.mark.parametrize(
    ("number", "step"), [(signal.SIGINT, 0), (signal.SIGINT, 3), (signal.SIGTERM, 2)]
)
def test_an_interrupt_restores_the_earlier_output(number, step, tmp_path):
    earlier, done = interrupted(tmp_path, number, step)
    expected = {signal.SIGINT: (1, "Aborted!"), signal.SIGTERM: (143, "")}
    assert (done.returncode, done.stderr.strip()) == expected[number]
    assert contents(tmp_path / "out") == earlier


def test_a_disk_that_fills_while_writing(target, tmp_path):
    earlier = converted(dense(tmp_path, 50), tmp_path / "out", SUFFIXES[target])
    output = tmp_path / "out" / f"m{SUFFIXES[target]}"
    done = subprocess.run(
        [
            Path(sys.executable).with_name("graphport"),
            "convert",
            dense(tmp_path, 9000),
            "-o",
            output,
        ],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert_clean_failure(done, output, "free space")
    assert contents(output.parent) == earlier


IN_THREADS = """
import ast, sys
from concurrent.futures import ThreadPoolExecutor
import graphport

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as pool:
    jobs = ast.literal_eval(sys.argv[1])
    list(pool.map(lambda job: graphport.convert(job[0], job[1], **job[2]), jobs))
"""


def test_threads_give_what_each_conversion_gives_alone(tmp_path):
    """A new process, so that the threads also race to import the plugins."""
    demo = Path(__file__).parents[2] / "examples" / "demo" / "upscaler.onnx"
    options = [{}, {"fp16": True}, {"disable": ["constant-folding"]}, {"batch": 3}]
    cases = [
        (source, suffix, chosen)
        for chosen in options
        for source, suffix in [(demo, ".xml"), (dense(tmp_path, 50), ".onnx")]
    ]
    jobs = []
    for index, (source, suffix, chosen) in enumerate(cases):
        (tmp_path / f"thread{index}").mkdir()
        jobs.append((str(source), str(tmp_path / f"thread{index}" / f"m{suffix}"), chosen))
    subprocess.run([sys.executable, "-c", IN_THREADS, repr(jobs)], check=True)
    for index, (source, suffix, chosen) in enumerate(cases):
        alone = converted(source, tmp_path / f"alone{index}", suffix, **chosen)
        assert contents(tmp_path / f"thread{index}") == alone
