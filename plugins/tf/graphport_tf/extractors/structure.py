"""Constants, variables, and operators that only pass values on."""

from graphport import Builder, DType, OutPort, Tensor, extractor


@extractor("Const")
def const(b: Builder, *, value: Tensor, dtype: DType | None = None) -> OutPort:
    return b.constant(value)


@extractor("Identity", "Snapshot", "StopGradient")
def identity(b: Builder, x: OutPort) -> OutPort:
    return x


@extractor("IdentityN")
def identity_n(b: Builder, *values: OutPort) -> list[OutPort]:
    return list(values)
