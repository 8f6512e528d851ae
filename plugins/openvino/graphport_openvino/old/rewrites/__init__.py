"""Exact rewrites into forms that old runtimes take. One is tried on a node that is not accepted."""

from graphport import Ports, modules_of
from graphport_openvino.old.op_table import OpTable

REWRITES = OpTable[Ports | None]()
"""Each takes a builder, the operator and its inputs, and gives None if it cannot help."""

modules_of(__name__)  # Each fills in its part of the table.
