import os
import sys
from pathlib import Path

import pytest

# Keep the runtimes from reporting usage, here and in every process that a test starts.
os.environ.update(CI="true", ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
sys.modules["openvino_telemetry"] = None

SHARED = Path(os.environ.get("GRAPHPORT_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public models, which is not part of the project."""
    if not (SHARED / "models").is_dir():
        lacking = pytest.fail if os.environ.get("GRAPHPORT_REQUIRE_SHARED") else pytest.skip
        lacking(f"the public models are not in {SHARED}; set GRAPHPORT_SHARED")
    return SHARED


@pytest.fixture(params=["ir11", "onnx"])
def target(request):
    return request.param
