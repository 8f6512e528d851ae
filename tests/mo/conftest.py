import functools
import shlex
from types import SimpleNamespace

import pytest

from graphport_mo import cli
from tests.mo import mo_models


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    @functools.cache
    def write(framework):
        folder = tmp_path_factory.mktemp(framework)
        return folder, getattr(mo_models, f"write_{framework}")(folder)

    return write


@pytest.fixture
def models(written, monkeypatch):
    """Go to the folder of a framework's models, and return their reference."""

    def enter(framework):
        folder, reference = written(framework)
        monkeypatch.chdir(folder)
        return reference

    return enter


@pytest.fixture
def mo(tmp_path, capsys):
    """Run a command line in this process. It writes into `tmp_path / "ir"`."""

    def run(text):
        capsys.readouterr()
        try:
            status = cli.run(["--output_dir", str(tmp_path / "ir"), *shlex.split(text)])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(returncode=status, stdout=out, stderr=err, folder=tmp_path / "ir")

    return run
