"""The arrays that the user gives with --inputs."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from graphport import Array, Error, TensorType, dims
from graphport_verify.inputs.values import Feeds


def read_inputs(path: Path, types: Mapping[str, TensorType]) -> Feeds:
    remedy = f"Save one with numpy.savez, with an array for each of {', '.join(map(repr, types))}."
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise Error(f"cannot read it as an .npz file: {reason}", remedy).at(file=path) from None
    if len(types) == 1 and list(arrays) == ["arr_0"]:
        arrays = dict.fromkeys(types, arrays["arr_0"])
    for name in sorted(types.keys() ^ arrays.keys(), key=lambda name: (name in arrays, name)):
        cause = f"it lacks the input '{name}'" if name in types else f"'{name}' is not an input"
        raise Error(cause, remedy).at(file=path)
    return {name: _fitted(name, np.asarray(arrays[name]), types[name], path) for name in types}


def _fitted(name: str, array: Array, type: TensorType, path: Path) -> Array:
    shape = array.shape if type.shape is None else type.shape
    fits = len(shape) == array.ndim and all(map(dims.may_equal, shape, array.shape))
    if fits and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(type.dtype.numpy)
        if type.dtype.is_float or np.array_equal(converted, array):
            return converted
    cause = f"'{name}' is {array.dtype}{list(array.shape)}, but the model takes {type}"
    raise Error(cause, "Save an array of that type and shape.").at(file=path)
