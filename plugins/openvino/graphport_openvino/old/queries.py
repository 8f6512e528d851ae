"""What the old targets ask about ports and nodes."""

from typing import Any

import numpy as np

import graphport_ops as ops
from graphport import Node, OutPort, Tensor


def sizes(port: OutPort) -> list[int]:
    """The shape, which is known to be static."""
    return [size for size in port.dims if isinstance(size, int)]


def resizable(port: OutPort) -> bool:
    return port.node.graph.resizable


def weights(port: OutPort) -> Tensor:
    """The value of a port that is known to be constant."""
    tensor = port.constant
    assert tensor is not None
    return tensor


def ints(port: OutPort) -> list[int]:
    """The values of a port that is known to be constant."""
    return [int(item) for item in weights(port).array().reshape(-1).tolist()]


def number(port: OutPort) -> float | None:
    """The value, if the port is a constant of one element."""
    tensor = port.constant
    return float(tensor.array().item()) if tensor is not None and tensor.size == 1 else None


def follows_shapes(node: Node) -> bool:
    """Whether it computes on sizes alone, which a runtime does while it loads or reshapes."""
    return all(p.current_value is not None and p.constant is None for p in node.out_ports)


def is_per_channel(values: OutPort, x: OutPort) -> bool:
    """Whether `values` is a constant with an entry for each channel of `x`, laid out to match."""
    if values.constant is None or x.rank < 2 or values.rank > x.rank:
        return False
    padded = [1] * (x.rank - values.rank) + sizes(values)
    return padded == [1, x.dims[1], *[1] * (x.rank - 2)]


def enlarged(*operands: OutPort) -> OutPort | None:
    """The data of a binary operator, if its other operand is a constant with more elements."""
    data = [port for port in operands if port.constant is None]
    if len(data) != 1 or data[0].current_value is not None:
        return None
    return data[0] if np.broadcast_shapes(*map(sizes, operands)) != data[0].dims else None


def geometry(op: ops.Windowed, x: OutPort, kernel: list[int]) -> dict[str, Any]:
    """Strides and pads. These runtimes need automatic pads worked out for the present size."""
    at = x.dims[2:]
    windows = op.floor_windows(at) if isinstance(op, ops.Pool) else op.windows(kernel, at)
    data: dict[str, Any] = {
        "strides": [window.stride for window in windows],
        "pads_begin": [window.begin for window in windows],
        "pads_end": [window.end for window in windows],
    }
    if isinstance(op, ops.Pool):
        data |= {"kernel": kernel, "rounding_type": "floor"}
        if isinstance(op, ops.AvgPool):
            data["exclude-pad"] = "false" if op.count_pads else "true"
    else:
        data["dilations"] = [window.dilation for window in windows]
    if op.auto_pad != "explicit":
        data["auto_pad"] = op.auto_pad
    return data
