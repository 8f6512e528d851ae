"""`--state` and `--stateless`: pairs of inputs and outputs become variables, and the reverse."""

import json
import shlex
from collections.abc import Sequence

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Context,
    Dim,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    Symbol,
    Tensor,
    UsageError,
    Variable,
    dims,
)
from graphport_ops import build
from graphport_ops.variables import expose_variables


def make_state(graph: Graph, context: Context) -> None:
    pairs = state_pairs(graph, context)
    for given, result in pairs.items():
        first, port = first_value(given, result), given.out_port()
        growing = growing_axis(port)
        sizes = [port.dims[a] if a == growing else n for a, n in enumerate(first.shape)]
        keep_as_state(given, result, first, sizes)
    for result in set(pairs.values()):  # Several inputs may share one.
        graph.remove(result)


def state_pairs(graph: Graph, context: Context) -> dict[Node, Node]:
    """Each input that --state names, with its output."""
    inputs, outputs = ({node.name: node for node in side} for side in (graph.inputs, graph.outputs))
    pairs: dict[Node, Node] = {}
    for name, wanted in context.options["state"].among(inputs).items():
        result = outputs.get(wanted) or outputs.get(f"{wanted}:0")
        if result is None:
            listed = ", ".join(map(repr, list(outputs)[:10]))
            cause = f"--state names '{wanted}', which is not an output"
            raise UsageError(cause, f"The model has {listed}. --output makes a tensor one.")
        pairs[inputs[name]] = result
    if pairs and set(graph.outputs) <= set(pairs.values()):
        cause = "--state would leave the model without an output"
        raise UsageError(cause, "Name another tensor with --output.")
    return pairs


def keep_as_state(given: Node, result: Node, first: Array, stays: Sequence[Dim]) -> OutPort:
    """Put a variable in the place of an input, write it from an output, and return its value."""
    graph, port = given.graph, given.out_port()
    varies = any(isinstance(size, Symbol) for size in stays)
    variable = Variable(given.name, Tensor.of(first), tuple(stays) if varies else None)
    read = given.builder().add(ops.ReadVariable(variable=variable), name=given.name)
    port.redirect(read)
    read.names = []
    graph.remove(given)
    graph.infer()
    b, value = result.builder(), result.sources[0]
    if value.shape is None or any(
        isinstance(size, int) and size != new for size, new in zip(stays, value.dims, strict=True)
    ):  # At other sizes, this stops the run.
        sizes = (n if isinstance(n, int) else build.size(b, value, a) for a, n in enumerate(stays))
        value = build.reshape(b, value, *sizes)
    b.add_node(ops.WriteVariable(variable=variable), value, name=result.name)
    return read


def first_value(given: Node, result: Node, batch: int | None = None) -> Array:
    """Zeros. An axis that the model appends to starts empty, and an open first one at `batch`."""
    old, new = given.out_port(), result.sources[0]
    flag = f"--state {shlex.quote(f'{given.name}={result.name}')}"
    if old.shape is None:
        remedy = f"Give its shape, as in --input {shlex.quote(f'{given.name}[1,128]')}."
        raise UsageError(f"{flag} needs the rank of '{given.name}'", remedy)
    after: tuple[Dim, ...] = tuple(Symbol() for _ in old.dims) if new.shape is None else new.dims
    fits = old.rank == len(after) and all(map(dims.may_equal, old.dims, after))
    if old.dtype is not new.dtype or not fits:
        cause = f"{flag} cannot feed {new.type} to an input of {old.type}"
        raise UsageError(cause, "Pair each input with the output that holds its next value.")
    growing = growing_axis(old)
    sizes = [
        size if isinstance(size, int) else 0 if axis == growing and not size.lower else later
        for axis, (size, later) in enumerate(zip(old.dims, after, strict=True))
    ]
    if batch and isinstance(sizes[0], Symbol):
        sizes[0] = batch
    if any(isinstance(size, Symbol) for size in sizes):
        shown = ",".join(
            str(n) if isinstance(n, int) and (n or a != growing) else "?" if a == growing else "1"
            for a, n in enumerate(sizes)
        )
        raise UsageError(
            f"{flag} starts from zeros, but '{given.name}' is {old.type}, of no fixed shape",
            f"Give the sizes, as in --input {shlex.quote(f'{given.name}[{shown}]')}.",
        )
    return np.zeros([int(dims.bounds(size)[0]) for size in sizes], old.dtype.numpy)


def growing_axis(port: OutPort) -> int | None:
    """The open axis along which the model joins other data to this tensor."""
    joins = (c.node.op for c in port.consumers if isinstance(c.node.op, ops.Concat))
    axes = {op.axis % port.rank for op in joins}
    axes = {axis for axis in axes if isinstance(port.dims[axis], Symbol)}
    return axes.pop() if len(axes) == 1 else None


def remove_state(graph: Graph, context: Context) -> None:
    if not graph.variables:
        context.note("the model has no state, so --stateless changes nothing")
        return
    _decompose_users(graph)
    expose_variables(graph)
    for node in graph.nodes(ops.VariableInput):
        variable = node.op_as(ops.VariableInput).variable
        _require_free(variable.name, graph.inputs)
        node.op = Parameter(type=variable.type)
        _record_first_value(graph, variable, context)
    for node in graph.nodes(ops.VariableOutput):
        _require_free(node.name, graph.outputs)
        node.op = Result()
    context.note("feed each output 'X.next' to the input 'X' on the next call")


def _decompose_users(graph: Graph) -> None:
    """Another plugin's operator may hold the reads and writes within it."""
    standard = (ops.ReadVariable, ops.WriteVariable, ops.If, ops.Loop)
    while users := [
        node
        for node in graph.nodes()
        if (node.effects.reads or node.effects.writes) and not isinstance(node.op, standard)
    ]:
        for node in users:
            b = node.builder()
            if (ports := node.op.decompose(b, *node.sources)) is None:
                cause = "it keeps state, and has no decomposition that --stateless could use"
                raise UsageError(cause, "Leave out --stateless.").at(node=node.label)
            b.replace(node, ports)


def _require_free(name: str, side: list[Node]) -> None:
    if sum(node.name == name for node in side) > 1:
        cause = f"--stateless needs the name '{name}', which the model's interface has"
        raise UsageError(cause, "Rename one of them in the source.")


def _record_first_value(graph: Graph, variable: Variable, context: Context) -> None:
    """An input has no place for it, and the caller cannot do without it."""
    first = variable.initial.array()
    if first.any():
        key = f"first value of {variable.name}"
        graph.metadata[key] = json.dumps(first.tolist())
        context.warn(f"'{variable.name}' does not start from zeros: see the metadata '{key}'")
    else:
        context.note(f"'{variable.name}' starts from zeros of shape {list(first.shape)}")
