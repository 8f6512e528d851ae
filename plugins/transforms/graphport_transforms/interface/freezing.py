"""`--freeze`: inputs become constants. Clean-up then removes the dead branches."""

import numpy as np

from graphport import Array, Context, Graph, TensorType, UsageError, dims


def freeze_inputs(graph: Graph, context: Context) -> None:
    values = context.options["freeze"].among(graph.input_types)
    for node in [node for node in graph.inputs if node.name in values]:
        port = node.out_port()
        value = _shaped(node.name, _typed(node.name, values[node.name], port.type), port.type)
        port.redirect(node.builder().constant(value, name=node.name))
        graph.remove(node)


def _typed(name: str, value: Array, type: TensorType) -> Array:
    with np.errstate(all="ignore"):
        typed = value.astype(type.dtype.numpy)
    if type.dtype.is_float:
        fits = np.array_equal(np.isfinite(typed), np.isfinite(value))
    else:
        fits = np.array_equal(typed, value)
    if not fits:
        cause = f"--freeze gives '{name}' a value that its type, {type.dtype}, cannot hold"
        raise UsageError(cause, "Correct the value.")
    return typed


def _shaped(name: str, value: Array, type: TensorType) -> Array:
    """A fixed shape is filled with one number, or with a flat list."""
    if type.shape is None:
        return value
    if type.size is not None:
        shape = [size for size in type.shape if isinstance(size, int)]
        if value.ndim == 0:
            return np.broadcast_to(value, shape)
        if value.ndim == 1 and value.size == type.size:
            return value.reshape(shape)
    if value.ndim == len(type.shape) and all(map(dims.may_equal, value.shape, type.shape)):
        return value
    raise UsageError(
        f"--freeze gives '{name}' a value of shape {list(value.shape)}, but it is {type}",
        "Give a value of that shape, or fix the shape with --input.",
    )
