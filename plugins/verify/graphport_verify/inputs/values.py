"""The values to verify with: seeded ones, or the user's."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from graphport import Array, DType, Error, Graph, TensorType, dims
from graphport_verify.inputs.integer_use import IntegerUse, integer_use
from graphport_verify.inputs.shapes import Shapes

Feeds = dict[str, Array]


class InputGenerator:
    """Makes valid inputs. Each trial has another kind, to reach more of the model."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self._dtypes = {name: type.dtype for name, type in graph.input_types.items()}
        self._uses = {node.name: integer_use(node.out_port()) for node in graph.inputs}
        self._seed = seed

    def make(self, shapes: Shapes, trial: int, *, cautious: bool = False) -> Feeds:
        """If `cautious`, only values that the graph is seen to expect are used."""
        random = np.random.default_rng([self._seed, trial])
        feeds: Feeds = {}
        for name, dtype in self._dtypes.items():
            shape = shapes[name]
            if dtype.is_integer:
                longest = min((s[-1] for s in shapes.values() if len(s) > 1), default=3)
                use = self._uses[name]
                values = _integers(random, shape, dtype, use, 0 if cautious else trial, longest)
            elif dtype is DType.boolean:
                values = _mask(shape) if shape else np.array(cautious or trial % 2 == 0)
            else:
                values = _floats(random, shape, 0 if cautious else trial)
            feeds[name] = np.asarray(values).astype(dtype.numpy)
        return feeds


def _floats(random: np.random.Generator, shape: tuple[int, ...], trial: int) -> Array:
    if trial % 3 == 0:
        return np.asarray(random.uniform(0.05, 1, shape))
    if trial % 3 == 1:
        return np.asarray(random.standard_normal(shape))
    # Detectors answer noise with silence. Patches with sharp edges get a response.
    patches = random.choice([-1.0, 1.0], [-(-size // 3) if size > 8 else 1 for size in shape])
    for axis, size in enumerate(shape):
        patches = patches.take(np.arange(size) // 3 if size > 8 else [0] * size, axis)
    return np.asarray(patches + random.normal(0, 0.1, shape))


def _integers(
    random: np.random.Generator,
    shape: tuple[int, ...],
    dtype: DType,
    use: IntegerUse,
    trial: int,
    longest: int,
) -> Array:
    least, greatest = dtype.limits
    if use.index_limit is not None:
        return np.asarray(random.integers(0, min(use.index_limit, greatest + 1), shape))
    if codes := sorted(set(use.tested_for) - {0, 1}):
        choices = [*codes, codes[-1] // 2]  # One for each branch, and one for "otherwise".
        return np.full(shape, choices[trial % len(choices)])
    if use.is_size:
        lengths = np.asarray(random.integers((longest + 1) // 2, longest + 1, shape))
        lengths.flat[:1] = longest
        return lengths
    if dtype.bits <= 8:
        return np.asarray(random.integers(least, greatest + 1, shape))
    return _mask(shape)


def _mask(shape: tuple[int, ...]) -> Array:
    """Ones, which are valid as masks, counts and divisors, with the last row of a batch padded."""
    mask = np.ones(shape, np.int64)
    if len(shape) > 1 and shape[0] > 1 and shape[-1] > 3:
        mask[-1, ..., -(shape[-1] // 4) :] = 0
    return mask


def types_of(feeds: Feeds) -> dict[str, TensorType]:
    return {name: TensorType(DType.of(array.dtype), array.shape) for name, array in feeds.items()}


def perturbed(feeds: Feeds, epsilon: float) -> Feeds:
    """The inputs, off by a rounding error. What that does to an output is no fault of ours."""
    random = np.random.default_rng(0)
    return {
        name: (array * (1 + epsilon * random.choice([-1, 1], array.shape))).astype(array.dtype)
        if array.dtype.kind == "f" and array.ndim > 1
        else array
        for name, array in feeds.items()
    }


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
