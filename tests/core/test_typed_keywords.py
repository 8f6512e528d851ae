"""Type checkers know the bundled options, and leave room for those of other plugins."""

import os
import re
import subprocess
import sys

import pytest

from graphport import Option
from tests.core import keyword_stub

RIGHT = """
graphport.convert("m.onnx", "m.xml", fp16=True, verify=True, seed=1, tolerance=0.1, batch="?")
graphport.convert(b"", to="onnx", inputs={"x": [5, None], "y": (1, "N")}, outputs=["z"]).model
graphport.load(Path("m"), inputs=["x[1]", graphport.InputSpec("y")], weights=Path("w"), batch=2)
graphport.load("m", mean=[1.0, 2, 3], scale={"x": np.ones(3)}, layout="nhwc->nchw", tags=None)
graphport.load("m", inputs=graph.input_types, freeze={"training": False}, disable="no-ops")
graphport.optimize(graph, enable=["a"])
graphport.save(graph, "m.xml", to="ir10", ir_opset=1)
graphport.convert("m.onnx", "m.xml", fp16=True, **third_party)
graphport.convert("m.onnx", "m.xml", **graphport.SaveOptions(fp16=True))
"""
WRONG = """
graphport.convert("m.onnx", "m.xml", verfy=True)
graphport.convert("m.onnx", "m.xml", fp16="yes")
graphport.convert("m.onnx", "m.xml", inputs={"x": 5})
graphport.convert("m.onnx", "m.xml", batch="all")
graphport.convert("m.onnx", "m.xml", seed=0.5, **third_party)
graphport.load("m.onnx", fp16=True)
graphport.save(graph, "m.xml", mean=[1, 2, 3])
"""
START = """
from pathlib import Path
from typing import Any
import numpy as np
import graphport
graph = graphport.Graph()
third_party: dict[str, Any] = {"shift": 0.5}
"""


def test_the_stub_lists_the_declared_options():
    assert keyword_stub.STUB.read_text(encoding="utf-8") == keyword_stub.text(), "run make docs"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "bool"),
        ({"metavar": "X", "parse": float}, "SupportsFloat"),
        ({"metavar": "NAME", "repeatable": True}, "str | Iterable[str]"),
        ({"metavar": "X", "parse": lambda given: given}, "object"),
        ({"metavar": "X", "annotation": "bytes"}, "bytes"),
    ],
)
def test_a_new_option_gets_its_type_from_its_declaration(fields, expected):
    assert keyword_stub.keyword_type(Option("new", "", **fields)) == expected


@pytest.mark.slow
def test_mypy_rejects_each_wrong_keyword_and_nothing_else(tmp_path):
    program = START + RIGHT + WRONG
    (tmp_path / "program.py").write_text(program)
    env = os.environ | {"MYPYPATH": str(keyword_stub.STUB.parents[2])}
    env.pop("PYTHONPATH", None)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    lines = program.splitlines()
    rejected = {lines[int(n) - 1] for n in re.findall(r"program.py:(\d+): error", done.stdout)}
    assert rejected == set(WRONG.strip().splitlines()), done.stdout + done.stderr
