"""Public models on the onnxruntimes of each opset's time, from `.ci/install-old-runtimes`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.old.old_runtimes import ROOT
from tests.onnx.onnx_models import assert_valid
from tests.support.runtimes import convert

pytestmark = pytest.mark.slow

RUNTIMES = {11: "1.2.0", 13: "1.7.0", 17: "1.12.1"}
MODELS = {
    "caffe/mtcnn_det2": "deploy.prototxt",
    "caffe/yoloface_500k": "deploy.prototxt",
    "onnx/ppocr_cls": "model.onnx",
    "tf/kws_ds_cnn": "model.pb",
}


@pytest.mark.parametrize("opset", RUNTIMES)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_matches_on_the_runtime_of_its_opset(name, opset, shared, tmp_path):
    environment = ROOT / f"onnxruntime-{RUNTIMES[opset]}"
    if not (environment / ".installed").exists():
        lacking = pytest.fail if os.environ.get("GRAPHPORT_REQUIRE_OLD_RUNTIMES") else pytest.skip
        lacking(f"{environment} is missing; run .ci/install-old-runtimes")
    folder = shared / "models" / name
    with np.load(folder / "case.npz") as case:
        feeds, expected = (
            {key.removeprefix(side): case[key] for key in case if key.startswith(side)}
            for side in ("in:", "out:")
        )
    options = {"weights": folder / "weights.caffemodel"} if name.startswith("caffe") else {}
    if (folder / "give-shapes").exists():
        options["inputs"] = [f"{key}{list(array.shape)}" for key, array in feeds.items()]
    path = convert(folder / MODELS[name], tmp_path, "onnx", opset=opset, **options)
    assert_valid(path, opset)

    given, results = tmp_path / "in.npz", tmp_path / "out.npz"
    np.savez(given, **feeds)
    worker = Path(__file__).with_name("old_onnxruntime.py")
    subprocess.run([environment / "bin/python", "-I", worker, path, given, results], check=True)
    with np.load(results) as got:
        assert sorted(got) == sorted(expected)
        for key, wanted in expected.items():
            np.testing.assert_allclose(
                got[key], wanted, 1e-3, 1e-4 * abs(wanted).max(), strict=True
            )
