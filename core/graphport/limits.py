"""Limits that keep a small file from exhausting the machine. docs/limits.md lists them all."""

from graphport._errors import UnsupportedError

__all__ = ["require_backed", "require_node_count", "require_shape"]

MAX_SOURCE_NODES = 300_000
"""In a source model, with its functions expanded."""
MAX_NODES = 1_000_000
"""In a graph, with constants and with what unrolling and decomposition add."""
MAX_NESTING = 32
MAX_RANK = 64
"""NumPy's own limit."""
MAX_DIMENSION = 2**63 - 1
MAX_FILLED_BYTES = 1 << 28
"""What computed data may take beyond `MAX_EXPANSION` times the data behind it."""
MAX_EXPANSION = 16
"""From 4-bit values to f64."""


def require_node_count(count: int) -> None:
    """For frontends, before they read or expand that many nodes."""
    if count > MAX_SOURCE_NODES:
        cause = f"the model has more than {MAX_SOURCE_NODES:,} nodes, which is the limit"
        raise UnsupportedError(cause, "Export it in parts, or with its loops not unrolled.")


def require_backed(nbytes: int, stored_bytes: int, what: str) -> None:
    """Refuse to compute data that is far larger than what it is made from."""
    if nbytes > MAX_FILLED_BYTES + MAX_EXPANSION * stored_bytes:
        raise UnsupportedError(
            f"{what} would take {nbytes:,} bytes, made from {stored_bytes:,}; "
            f"the limit is {MAX_FILLED_BYTES >> 20} MiB more than {MAX_EXPANSION} times those",
            "If the model is sound, export it with those values stored in full.",
        )


def require_shape(rank: int, largest: int = 0) -> None:
    """Refuse a shape of this rank and largest dimension if no runtime could hold it."""
    if rank > MAX_RANK:
        cause = f"a tensor would have {rank:,} dimensions; the limit is {MAX_RANK}"
    elif largest > MAX_DIMENSION:
        cause = "a tensor would have a dimension that does not fit in 64 bits"
    else:
        return
    raise UnsupportedError(cause, "Correct the model, or export it again.")
