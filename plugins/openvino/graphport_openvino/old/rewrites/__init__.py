"""Exact rewrites into forms that old runtimes take. One is tried on a node that is not accepted."""

from graphport import modules_of
from graphport_openvino.old.rewrites.table import REWRITES

modules_of(__name__)  # Each fills in its part of the table.

__all__ = ["REWRITES"]
