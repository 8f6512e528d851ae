"""Which function rewrites each operator."""

from graphport import Ports
from graphport_openvino.old.table import Table

REWRITES = Table[Ports | None]()
"""Each takes a builder, the operator and its inputs, and gives None if it cannot help."""
