"""Faults that users of other Caffe converters have met."""

import math

import numpy as np
import pytest

from tests.caffe.caffe_models import (
    assert_computes,
    floats,
    open_sizes,
    recorded,
    single_layer,
    write,
)


def test_a_field_of_a_fork_does_not_stop_the_reader(tmp_path, target):
    x = floats(1, 2, 3, 4)
    path = write(tmp_path, single_layer("Upsample", "upsample_param { scale: 2 }", {"x": x}))
    assert_computes(path, target, {"x": x}, {"y": x.repeat(2, 2).repeat(2, 3)})


def pooled(x, pool, kernel, stride, pad, round_mode="CEIL"):
    """Caffe's pooling, from a pair of each setting."""
    windows = []
    for size, k, s, p in zip(x.shape[2:], kernel, stride, pad, strict=True):
        count = (math.ceil if round_mode == "CEIL" else math.floor)((size + 2 * p - k) / s) + 1
        count -= any(pad) and (count - 1) * s >= size + p
        windows.append([(i * s - p, min(i * s - p + k, size + p)) for i in range(count)])
    y = np.empty((*x.shape[:2], *map(len, windows)), np.float32)
    for row, column in np.ndindex(y.shape[2:]):
        (top, bottom), (left, right) = windows[0][row], windows[1][column]
        part = x[..., max(top, 0) : bottom, max(left, 0) : right]
        area = (bottom - top) * (right - left)
        y[..., row, column] = part.max((2, 3)) if pool == "MAX" else part.sum((2, 3)) / area
    return y


def assert_pools(folder, target, x, expected, settings, **options):
    pool, *pairs, round_mode = settings
    sides = (
        f"{name}_h: {h} {name}_w: {w}"
        for name, (h, w) in zip(("kernel", "stride", "pad"), pairs, strict=True)
    )
    fields = f"pooling_param {{ pool: {pool} round_mode: {round_mode} {' '.join(sides)} }}"
    path = write(folder, single_layer("Pooling", fields, {"x": x}))
    assert_computes(path, target, {"x": x}, {"y": expected}, **options)


@pytest.mark.parametrize(
    ("name", "pool", "pad", "sizes"),
    [
        ("Pooling", "MAX", 0, (5, 4)),
        ("Pooling-average", "AVE", 0, (5, 4)),
        ("Pooling-padded-average", "AVE", 1, (6, 5)),
    ],
)
def test_pooling_rounds_and_averages_as_caffe_does(tmp_path, target, name, pool, pad, sizes):
    x, caffes = recorded()[name].feeds["x"], recorded()[name].outputs["y"]
    assert (x.shape[2:], caffes.shape[2:]) == ((10, 10), (sizes[0],) * 2)
    for round_mode, size in zip(("CEIL", "FLOOR"), sizes, strict=True):
        settings = pool, (3, 3), (2, 2), (pad, pad), round_mode
        np.testing.assert_allclose(pooled(x, *settings), caffes[..., :size, :size], 1e-6)
        assert_pools(tmp_path, target, x, caffes[..., :size, :size], settings)


@pytest.mark.parametrize("seed", range(40))
def test_any_pooling_is_caffes(tmp_path, target, seed):
    rng = np.random.default_rng(seed)
    kernel = rng.integers(1, 6, 2)
    pad = rng.integers(0, kernel) * (seed % 3 > 0)
    stride = rng.integers(1, kernel + 1 + 2 * pad.any())
    # All values are negative, so a maximum shows padding that is taken for zeros.
    x = floats(1, 2, *(kernel + rng.integers(0, 8, 2)).tolist()) - 9
    settings = ("MAX", "AVE")[seed % 2], kernel, stride, pad, "CEIL" if seed % 5 else "FLOOR"
    inputs = open_sizes({"x": x}) * (seed >= 28)
    assert_pools(tmp_path, target, x, pooled(x, *settings), settings, inputs=inputs)
