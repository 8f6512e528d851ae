"""Constants, variables, and operators that only pass values on."""

import graphport_ops as ops
from graphport import Builder, DType, Error, OutPort, Tensor, UnsupportedError, extractor
from graphport_tf.operations import PASSING


@extractor("Const", "HostConst")
def const(b: Builder, *, value: Tensor, dtype: DType | None = None) -> OutPort:
    return b.constant(value)


@extractor(*sorted(PASSING))
def identity(b: Builder, x: OutPort) -> OutPort:
    """The reader has inlined calls, and left a node of the call's type for each result."""
    return x


@extractor("PlaceholderWithDefault", "ReadVariableOp", "EnsureShape")
def stated_identity(
    b: Builder, x: OutPort, *, dtype: DType | None = None, shape: object = None
) -> OutPort:
    """A placeholder keeps its default unless --input names it."""
    return x


@extractor("CheckNumerics", "CheckNumericsV2", "PreventGradient")
def checked(b: Builder, x: OutPort, *, message: str = "") -> OutPort:
    """Like Assert, these can only stop a run, and a converted model does not."""
    return x


@extractor("VarHandleOp", "VariableV2", "Variable")
def variable(b: Builder, *, value: Tensor | Error | None = None, **_: object) -> OutPort:
    """The reader has looked up the saved value. A handle stands for that value."""
    if value is None:
        raise UnsupportedError("variables inside a branch or a loop are not supported")
    if isinstance(value, Error):
        raise value
    return b.constant(value)


@extractor("VariableShape")
def variable_shape(b: Builder, x: OutPort, *, out_type: DType = DType.i32) -> OutPort:
    return b.add(ops.Convert(to=out_type), b.add(ops.ShapeOf(), x))
