"""The OpenVINO runtimes of 2020 and 2021, which `.ci/install-old-runtimes` installs."""

import json
import os
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

import graphport

ROOT = Path(os.environ.get("GRAPHPORT_OLD_RUNTIMES", Path(__file__).parents[2] / ".venv-old"))
OPTIONS = {"ir7": {"to": "ir7"}, "opset1": {"to": "ir10", "ir_opset": 1}, "ir10": {"to": "ir10"}}
READERS = {
    "ir7": ("2020.1", "2020.2"),
    "opset1": ("2020.1", "2020.2", "2021.4"),
    "ir10": ("2021.4",),
}


class OldRuntime:
    """One process that runs many models, and is started again if a model crashes it."""

    def __init__(self, version, tools):
        self.version = version
        worker = Path(__file__).with_name("old_worker.py")
        self._command = [ROOT / version / "bin" / "python", worker, tools]
        self._process = None

    def run(self, model, feeds, reshape=False):
        """The outputs by name. Feeds of other shapes than the file's reshape it too."""
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen(self._command, text=True, **pipes)
        arrays = Path(model).with_suffix(".npz")
        np.savez(arrays, **feeds)
        print(json.dumps([str(model), str(arrays), reshape]), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply:
            self.close()
        if error := json.loads(reply or '"the process died"'):
            raise RuntimeError(f"OpenVINO {self.version}: {error}")
        with np.load(arrays) as results:
            return dict(results)

    def close(self):
        if self._process is not None:
            self._process.communicate()
            self._process = None


def save(graph, folder, dialect, **options):
    return graphport.save(graph, Path(folder, "old.xml"), **OPTIONS[dialect], **options).files[0]


def convert(source, folder, dialect, **options):
    output = Path(folder, "old.xml")
    return graphport.convert(source, output, **OPTIONS[dialect], **options).files[0]


def layers(model, *types):
    """The <layer> elements of these types."""
    return [layer for layer in ET.parse(model).iter("layer") if layer.get("type") in types]


def attributes(model, type):
    """Those of the only layer of this type."""
    (layer,) = layers(model, type)
    return layer.find("data").attrib


def assert_runs(runtimes, model, dialect, feeds, expected, reshape=False):
    """Every runtime that reads the dialect gives the expected outputs."""
    for version in READERS[dialect]:
        assert_matches(runtimes[version].run(model, feeds, reshape), expected, version)


def assert_matches(got, expected, version=""):
    """Old runtimes choose the types and the order of outputs, and give a scalar one axis."""
    assert set(got) == set(expected)
    for name, wanted in expected.items():
        found, wanted = np.atleast_1d(got[name], wanted)
        assert found.shape == wanted.shape, name
        largest = float(np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1))
        np.testing.assert_allclose(found, wanted, 1e-4, 1e-5 * largest, err_msg=f"{name} {version}")
