"""Variables, which the CPU plugin keeps rightly only in some types and arrangements."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Node, Tensor, UnsupportedError, Variable
from graphport_openvino.analysis.dataflow import opaque_scalar, reachable, reroute
from graphport_openvino.workarounds import defect, late_pass
from graphport_ops.terms import Term

_HELD_AS = {
    DType.f64: DType.f32,
    **dict.fromkeys((DType.i16, DType.u16, DType.u32, DType.i64, DType.u64), DType.i32),
}


def _pairs(graph: Graph) -> list[tuple[Node, Node]]:
    """The nodes that read and write each variable."""
    reads = {
        node.op_as(ops.VariableInput).variable: node for node in graph.nodes(ops.VariableInput)
    }
    writes = graph.nodes(ops.VariableOutput)
    return [(reads[node.op_as(ops.VariableOutput).variable], node) for node in writes]


def _delayed(x: Term) -> Term:
    """What a vector was in the last call."""
    variable = Variable("last", Tensor.of(np.ones(x.port.type.size or 0, x.port.dtype.numpy)))
    x.b.add_node(ops.WriteVariable(variable=variable), x.port)
    return Term(x.b, x.b.add(ops.ReadVariable(variable=variable)))


def _only_written(x: Term) -> Term:
    _delayed(-x)
    return x * 2


@defect(
    "cannot keep a variable of f64, or of 16-bit or 64-bit integers",
    _delayed,
    np.array([3, 4], np.int16),
    then=[np.array([5, 6], np.int16)],
)
@late_pass("ir-state-types", nested=False)
def state_types(graph: Graph, context: Context) -> None:
    """Keep each variable in the type in which the runtime computes with it."""
    for read, write in _pairs(graph):
        port = read.out_port()
        if (held := _HELD_AS.get(dtype := port.dtype)) is None:
            continue
        variable, consumers = _narrowed(read, held), port.consumers
        read.op = ops.VariableInput(type=variable.type, variable=variable)
        reroute(port, consumers, read.builder().add(ops.Convert(to=dtype), port))
        write.op = ops.VariableOutput(variable=variable)
        write.in_port().insert(ops.Convert(to=held))
        context.note(f"the variable '{variable.name}' is {dtype}, which OpenVINO keeps as {held}")


def _narrowed(read: Node, dtype: DType) -> Variable:
    variable = read.op_as(ops.VariableInput).variable
    values = variable.initial.array()
    with np.errstate(all="ignore"):
        narrow = values.astype(dtype.numpy)
    if (np.isinf(narrow) if dtype.is_float else narrow != values).any():
        cause = f"its first value is beyond the range of {dtype}, in which OpenVINO keeps it"
        raise UnsupportedError(cause, "Convert the model to ONNX.").at(node=read.label)
    return Variable(variable.name, Tensor.of(narrow), variable.shape)


@defect(
    "cannot load a variable whose old value no output needs", _only_written, [2.0], then=[[3.0]]
)
@defect(
    "does not set a variable to a constant",
    lambda x: x * _delayed(Term(x.b, x.b.constant([7.0, 8.0]))),
    [2.0, 3.0],
    then=[[4.0, 5.0]],
)
@late_pass("ir-state-copies", nested=False)
def state_copies(graph: Graph, context: Context) -> None:
    """Read and write each variable through a copy, the second of which needs the first."""
    every = _pairs(graph)
    _require_read([read for read, _ in every if read.out_port().type.size is None], graph)
    # One that grows has no value of its own shape to select, and attention reads it in place.
    if not (pairs := [p for p in every if p[0].out_port().type.size is not None]):
        return
    never = (opaque_scalar(Builder(graph, "state")) < 0).port
    for read, write in pairs:
        port, consumers = read.out_port(), read.out_port().consumers
        old = Term(read.builder(), port)
        # The runtime would select integers in f32, and fuse their Barrier with layers that do too.
        whole = port.dtype.is_integer
        old = old.apply(ops.BitwiseOr(), port) if whole else old.apply(ops.Barrier())
        reroute(port, consumers, old.port)
        new, flag = (Term(write.builder(), x) for x in (write.sources[0], never))
        if whole:  # The new value comes second, as the result may share the first one's memory.
            new = flag.to(port.dtype).apply(ops.BitwiseAnd(), old).apply(ops.BitwiseOr(), new)
        else:
            new = flag.select(old, new)
        write.in_port().connect(new.port)


def _require_read(reads: list[Node], graph: Graph) -> None:
    ends = [n.sources[0] for n in graph.outputs if not isinstance(n.op, ops.VariableOutput)]
    needed = reachable(ends if reads else [], lambda port: port.node.sources)
    for read in reads:
        if read.out_port() not in needed:
            cause = "OpenVINO cannot keep a variable that grows, unless an output depends on it"
            raise UnsupportedError(cause, "Leave it an input and an output.").at(node=read.label)
