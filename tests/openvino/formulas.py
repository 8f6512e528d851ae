"""Running a function of Terms on OpenVINO, beside values from NumPy."""

import numpy as np

from graphport_ops.workarounds import Example
from tests.support.runtimes import loaded, save


def compiled(function, folder, *inputs, dynamic=False, **options):
    """The converted function. It takes arrays like `inputs`, and gives a list of arrays."""
    graph = Example(function, *inputs, dynamic=dynamic).graph()
    run = loaded(save(graph, folder, "ir11", **options))
    return lambda *arrays: list(run({f"x{i}": np.array(x) for i, x in enumerate(arrays)}).values())


def assert_exact(function, expected, folder, *inputs):
    """With fixed sizes and with open ones, which the runtime has other kernels for."""
    expected = expected if isinstance(expected, list) else [expected]
    for dynamic in (False, True):
        results = compiled(function, folder, *inputs, dynamic=dynamic)(*inputs)
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(got, np.asarray(wanted), strict=True)


def guards(path):
    return path.read_text(encoding="utf-8").count("OpenVINO")
