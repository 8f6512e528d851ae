import os

import pytest

from tests.old.old_runtimes import OPTIONS, ROOT, OldRuntime


@pytest.fixture(scope="session")
def runtimes(shared):
    """Each old runtime, by its version."""
    versions = ("2020.1", "2020.2", "2021.4")
    if not all((ROOT / version / ".installed").exists() for version in versions):
        lacking = pytest.fail if os.environ.get("GRAPHPORT_REQUIRE_OLD_RUNTIMES") else pytest.skip
        lacking(f"the old runtimes are not in {ROOT}; run .ci/install-old-runtimes")
    started = {version: OldRuntime(version, shared / "tools") for version in versions}
    yield started
    for runtime in started.values():
        runtime.close()


@pytest.fixture(params=OPTIONS)
def dialect(request):
    return request.param
