"""Verifying conversions that changed the interface, and tables of detections."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport_ops import DetectionOutput
from graphport_transforms.interface.adapters import join_tables
from graphport_verify.comparing.detections import measure_tables
from graphport_verify.comparing.metrics import F32
from tests.onnx.onnx_models import floats, parse, write
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.plugins import offering
from tests.transforms.image_models import classifier, switched

OPTIONS = {
    "mean": "123,117,104",
    "scale": "58,57,50",
    "reverse_channels": True,
    "layout": ["x=nchw->nhwc", "maps=nchw->cnhw"],
}


def statuses(source, output, **options):
    verdict = graphport.convert(source, output, verify=True, **options).findings["verify"]
    return {(output.status, output.tolerance.precision) for output in verdict.outputs}


def test_preprocessing_and_an_open_batch(tmp_path):
    source = write(tmp_path, classifier(pads=1))
    assert statuses(source, tmp_path / "m.onnx", batch="?", **OPTIONS) == {("matches", "f32")}


def test_frozen_inputs(tmp_path):
    freeze = {"training": False, "size": 2, "rate": 0.5}
    source = write(tmp_path, switched())
    assert statuses(source, tmp_path / "m.onnx", freeze=freeze, mean=3) == {("matches", "f32")}


def test_bytes_and_half_precision(tmp_path):
    source, options = write(tmp_path, classifier()), {"inputs": "x{u8}", "fp16": True, **OPTIONS}
    assert statuses(source, tmp_path / "m.xml", **options) == {("matches", "f16")}


def test_a_fault_in_the_preprocessing_is_caught(tmp_path):
    @graphport.graph_pass("sabotage", phase="front", run_after=["preprocessing"])
    def sabotage(graph, context):
        for node in graph.nodes(ops.Gather):
            node.replace_with(node.sources[0])

    source, plugins = write(tmp_path, classifier()), [offering(passes=[sabotage])]
    with pytest.raises(graphport.MismatchError, match="differs"):
        statuses(source, tmp_path / "m.onnx", plugins=plugins, **OPTIONS)


@pytest.mark.slow
def test_the_command_takes_the_same_flags(tmp_path):
    source, converted = write(tmp_path, classifier("2,3,6,6", flat="2,-1")), tmp_path / "m.onnx"
    graphport.convert(source, converted, batch=3, layout="nchw->nhwc", mean="1,2,3", fp16=True)
    flags = ["--batch", 3, "--layout", "nchw->nhwc", "--fp16", "--mean"]
    done = graphport_command("verify", source, converted, *flags, "1,2,3")
    assert (done.returncode, done.stdout.count("matches: error")) == (0, 2), done.stderr
    done = graphport_command("verify", source, converted, *flags, "3,2,1")
    assert done.returncode == 3
    assert "the same flags" in done.stdout
    assert_clean_failure(graphport_command("verify", source, converted), "the same flags")


def test_a_pipeline_configs_table_is_not_called_a_mismatch(tmp_path):
    text = "(float[1,1,2,7] x) => (float[1,1,2,7] {0}) {{ {0} = Relu(x) }}"
    source = write(tmp_path, parse(text.format("boxes")))
    converted = write(tmp_path, parse(text.format("detections")), "converted.onnx")
    done = graphport_command("verify", source, converted)
    assert_clean_failure(done, "cannot verify", "--pipeline-config")


OP = DetectionOutput(classes=3, nms_threshold=0.5, confidence_threshold=0.1, keep_top_k=3)
A, B = [0, 1, 0.9, 0.1, 0.1, 0.5, 0.5], [0, 1, 0.90001, 0.4, 0.4, 0.8, 0.8]
LAST, RIVAL = [0, 2, 0.5, 0, 0, 0.2, 0.2], [0, 1, 0.50001, 0.7, 0.7, 1, 1]
FAINT = [0, 2, 0.10001, 0, 0, 0.2, 0.2]


def table(*rows):
    """What follows the end mark is arbitrary."""
    rest = [[-1, 0, 0, 0, 0, 0, 0], *floats(len(rows) + 3, 7).tolist()]
    return np.float32([*rows, *rest][:3])[None, None]


@pytest.mark.parametrize(
    ("got", "expected", "same"),
    [
        ([A, B], [B, A], True),
        ([A, B, RIVAL], [B, A, LAST], True),
        ([A, FAINT], [A], True),
        ([A], [A, FAINT], True),
        ([A, RIVAL], [A, LAST], False),
        ([A], [A, B], False),
        ([A, B], [A], False),
        ([A, A], [A], False),
        ([], [A], False),
        ([[0, 2, *A[2:]]], [A], False),
        ([[*A[:6], 0.51]], [A], False),
    ],
)
def test_tables_are_sets_of_rows(got, expected, same):
    assert (measure_tables(table(*got), table(*expected), F32, OP).error <= F32.limit) == same


def test_empty_tables_tell_nothing():
    assert not measure_tables(table(), table(), F32, OP).conclusive


def test_the_tables_of_single_images_join():
    joined = join_tables([table(A), table(B, LAST)], 1, 2)
    assert joined[0, 0, :, 0].tolist() == [0, 1, 1, -1, 0, 0]
