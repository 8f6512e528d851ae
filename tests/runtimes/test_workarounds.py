"""Each declared defect's example matches with its work-around, and is tried without it."""

import multiprocessing
import warnings
from importlib.metadata import version

import pytest

import graphport
from tests.runtimes.workarounds import PAGE, WORKAROUNDS, page
from tests.support.runtimes import SUFFIXES, assert_runs, save
from tests.support.stateful import assert_calls

TARGETS = {"OpenVINO": "ir11", "onnxruntime": "onnx"}
DEFECTS = [
    pytest.param(item, defect, id=f"{item.name}-{index}")
    for item in WORKAROUNDS
    for index, defect in enumerate(item.defects)
    if defect.runtime in TARGETS
]


def expected(example):
    graph, state = example.graph(), {}
    runs = (graphport.evaluate(graph, list(feeds.values()), state) for feeds in example.feeds())
    return [dict(zip(graph.output_types, arrays, strict=True)) for arrays in runs]


def checker(example):
    return assert_calls if example.graph().variables else assert_runs


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize(("item", "defect"), DEFECTS)
def test_the_example_matches_on_both_runtimes(item, defect, target, tmp_path):
    example = defect.example
    try:
        path = save(example.graph(), tmp_path, target)
        checker(example)(path, example.feeds(), expected(example))
    except RuntimeError as error:  # Only onnxruntime has integers of 64 bits.
        if defect.runtime == "OpenVINO" or "more than the 32 bits" not in str(error):
            raise


@pytest.mark.slow
@pytest.mark.parametrize(("item", "defect"), DEFECTS)
def test_report_a_workaround_that_is_not_needed(item, defect, tmp_path):
    """Which defects show depends on the CPU too, so one that is gone is a warning."""
    example, target = defect.example, TARGETS[defect.runtime]
    save(example.graph(), tmp_path, target)
    with_it = contents(tmp_path)
    path = save(example.graph(), tmp_path, target, disable=[item.name])
    assert contents(tmp_path) != with_it, "the pass does nothing to its example"
    # A process of its own, as some of these defects kill it or hang it.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["openvino", "onnxruntime", "tests.support.runtimes"])
    arguments = path, example.feeds(), expected(example)
    process = context.Process(target=checker(example), args=arguments)
    process.start()
    process.join(timeout=20)
    process.kill()
    if process.exitcode != 0:
        return
    installed = ".".join(version(defect.runtime.lower()).split(".")[:2])
    if installed in defect.seen_in or installed > max(defect.seen_in):
        message = f"{item.name}: {defect.runtime} {installed} here no longer {defect.symptom}"
        warnings.warn(message, stacklevel=1)


def test_the_docs_list_every_defect():
    assert PAGE.read_text(encoding="utf-8") == page(), "run make docs"
