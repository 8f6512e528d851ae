"""Writing Caffe models for tests, and the stored results of real Caffe."""

import functools
from itertools import chain, starmap
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from graphport._reading.wire_scanner import field_header, varint
from tests.support.runtimes import assert_same, convert, run

VALUES = Path(__file__).parent / "reference" / "values.npz"


@functools.cache
def recorded():
    """By name, each network with the caffemodel that Caffe saved, its inputs and its outputs."""
    cases = {}
    with np.load(VALUES) as stored:
        for key, value in stored.items():
            name, _, part = key.partition("|")
            case = cases.setdefault(name, SimpleNamespace(caffemodel=None, feeds={}, outputs={}))
            side, _, blob = part.partition(":")
            if blob:
                (case.feeds if side == "in" else case.outputs)[blob] = value
            else:
                setattr(case, part, str(value) if part == "prototxt" else value.tobytes())
    for case in cases.values():
        case.outputs = dict(sorted(case.outputs.items()))
    return cases


def field(number, *parts):
    """A length-delimited field, in protobuf's wire format."""
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return field_header(number, len(body)) + body


def number_field(number, value):
    return varint(number << 3) + varint(value)


def blob(array, *, old=False):
    """A BlobProto. Old ones have four axes, each in a field of its own."""
    return _blob_head(array, old) + array.tobytes()


def _blob_head(array, old=False):
    data = field_header(8 if array.dtype == np.float64 else 5, array.nbytes)
    if old:
        sizes = (1,) * (4 - array.ndim) + array.shape
        return b"".join(number_field(n, size) for n, size in enumerate(sizes, 1)) + data
    return field(7, field(1, *map(varint, array.shape))) + data


def stored_layer(name, arrays, kind=""):
    return b"".join(_layer_pieces(name, arrays, kind))


def _layer_pieces(name, arrays, kind=""):
    """The values are not copied, since some are hundreds of megabytes."""
    pieces = [field(1, name), field(2, kind)]
    for array in map(np.asarray, arrays):
        head = _blob_head(array)
        pieces += [field_header(7, len(head) + array.nbytes), head, array.ravel().view("u1").data]
    return [field_header(100, sum(map(len, pieces))), *pieces]


def write(folder, prototxt, weights=None):
    """`weights` are a caffemodel's bytes, or each layer's arrays by its name."""
    path = Path(folder, "net.prototxt")
    path.write_bytes(prototxt.encode() if isinstance(prototxt, str) else prototxt)
    if weights:
        layers = (
            starmap(_layer_pieces, weights.items()) if isinstance(weights, dict) else [[weights]]
        )
        with path.with_suffix(".caffemodel").open("wb") as file:
            file.writelines(chain.from_iterable(layers))
    return path


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 1, shape).astype(np.float32)


def single_layer(kind, fields, feeds, tops="y"):
    """A prototxt of one layer, called 'it', whose bottoms are the inputs."""
    lines = [
        f'input: "{name}" input_shape {{ dim: {list(array.shape)} }}'
        for name, array in feeds.items()
    ]
    ends = [*(f'bottom: "{name}"' for name in feeds), *(f'top: "{top}"' for top in tops.split())]
    return "\n".join([*lines, f'layer {{ name: "it" type: "{kind}" {" ".join(ends)} {fields} }}\n'])


def open_sizes(feeds, axes=(0, 2, 3)):
    """The `inputs` option that leaves these axes of every input dynamic."""
    return [
        f"{name}[{','.join('?' if axis in axes else str(n) for axis, n in enumerate(a.shape))}]"
        for name, a in feeds.items()
    ]


def assert_computes(path, target, feeds, expected, **options):
    assert_same(run(convert(path, path.parent, target, **options), feeds), expected)
