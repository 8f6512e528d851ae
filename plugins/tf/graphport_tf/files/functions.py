"""A `tf.function` as a source. It is the program's own code, so it is traced in its process."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import tensorflow as tf

from graphport import (
    Context,
    Error,
    InputSpec,
    ModelError,
    UniqueNames,
    UnsupportedError,
    UsageError,
)
from graphport_tf.files.traces import save_trace

T = TypeVar("T")


def save(function: Any, folder: Path, context: Context) -> Path:
    if not isinstance(function, tf.types.experimental.ConcreteFunction):
        given = {} if function.input_signature is not None else argument_specs(function, context)
        function = traced(lambda: function.get_concrete_function(**given))
    arguments = function.structured_input_signature
    leaves = tf.nest.flatten(arguments)
    specs = [leaf for leaf in leaves if isinstance(leaf, tf.TypeSpec)]
    if other := next((spec for spec in specs if type(spec) is not tf.TensorSpec), None):
        cause = f"it takes a {type(other).__name__}, which is not supported"
        raise UnsupportedError(cause, "Wrap it in a function that takes only dense tensors.")
    names = UniqueNames()
    placeholders = zip(specs, function.inputs, strict=False)
    inputs = {names.claim(spec.name or tensor.op.name): spec for spec, tensor in placeholders}

    def named(*tensors: Any) -> dict[str, Any]:
        fed = iter(tensors)
        filled = [next(fed) if isinstance(leaf, tf.TypeSpec) else leaf for leaf in leaves]
        positional, keywords = tf.nest.pack_sequence_as(arguments, filled)
        results = function(*positional, **keywords)
        return by_name(output_keys(results), tf.nest.flatten(results), inputs)

    return traced(lambda: save_trace(named, inputs, "function", folder, autograph=False))


def argument_specs(function: Callable[..., Any], context: Context) -> dict[str, Any]:
    """The tensors to trace with, by parameter, from the option `inputs`."""
    kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind in kinds]
    given = {}
    for parameter, spec in zip(parameters, context.options["inputs"], strict=False):
        if not spec.name:  # mo gives shapes in order.
            given[parameter.name] = spec
    given |= {spec.name: spec for spec in context.options["inputs"]}
    shaped = {name for name, spec in given.items() if spec.shape is not None}
    required = [p.name for p in parameters if p.default is p.empty]
    if missing := [name for name in required if name not in shaped]:
        example = ", ".join(f"'{name}': [None, 3]" for name in required)
        cause = f"it does not state the shape of its argument '{missing[0]}'"
        raise UsageError(cause, f"Give the shapes by argument, like inputs={{{example}}}.")
    return {p.name: _tensor_spec(p.name, given[p.name]) for p in parameters if p.name in shaped}


def _tensor_spec(name: str, spec: InputSpec) -> Any:
    shape = [size if isinstance(size, int) else None for size in spec.shape or ()]
    return tf.TensorSpec(shape, spec.dtype.numpy if spec.dtype else tf.float32, name)


def output_keys(results: Any) -> list[str]:
    """The keys of a dict of tensors. Other results are numbered, as in a SavedModel."""
    count = len(tf.nest.flatten(results))
    if isinstance(results, Mapping) and len(results) == count:
        return list(map(str, sorted(results)))
    return [f"output_{index}" for index in range(count)]


def by_name(names: Iterable[str], tensors: Iterable[Any], taken: Iterable[str]) -> dict[str, Any]:
    unique = UniqueNames(taken)
    pairs = zip(names, tensors, strict=True)
    return {unique.claim(name): tensor for name, tensor in pairs if tensor is not None}


def traced(trace: Callable[[], T]) -> T:
    try:
        return trace()
    except (Error, OSError):
        raise
    except Exception as error:
        # TensorFlow puts the program's traceback into the message, before the cause.
        text = " ".join(str(error).split()).rpartition(f"{type(error).__name__}: ")[2]
        remedy = "Check that it runs in a tf.function, on inputs of these shapes and types."
        raise ModelError(f"TensorFlow cannot trace it: {text:.300}", remedy) from error
