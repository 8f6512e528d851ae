"""Enforcing the range of an input's size, which rewrites rely on and ONNX cannot state."""

from graphport import DType, Node, Symbol
from graphport_onnx.graph_writer import GraphWriter


def guard_sizes(e: GraphWriter, parameter: Node) -> None:
    """Pass the input through a Gather that fails if a size is out of range, and says so by name."""
    port = parameter.out_port()
    sizes = enumerate(port.shape or ())
    ranged = {axis: n for axis, n in sizes if isinstance(n, Symbol) and n.range_text() != "?"}
    if not ranged:
        return
    given = e.node("Gather", e.node("Shape", port), list(ranged))
    small = e.node("Less", given, [int(size.lower) for size in ranged.values()])
    large = e.node(
        "Greater", given, [int(min(size.upper, DType.i64.limits[1])) for size in ranged.values()]
    )
    faults = e.node(
        "ReduceSum", e.node("Cast", e.node("Or", small, large), to=DType.i64), keepdims=0
    )
    checked = e.node("Gather", e.node("Unsqueeze", port, [0]), faults)
    shape = ",".join(n.range_text() if isinstance(n, Symbol) else str(n) for n in port.dims)
    e.rebind(port, checked, f"the shape of {parameter.name} must be within [{shape}]")
