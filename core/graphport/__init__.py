"""Graphport converts trained models between formats. This module is the public API."""

from graphport import dims, limits, patterns
from graphport.api import convert, load, optimize, save
from graphport.builder import Builder, Operand
from graphport.context import Context
from graphport.deferral import deferred, modules_of
from graphport.dims import Dim, Symbol
from graphport.effects import Effects, Variable
from graphport.errors import (
    Error,
    MismatchError,
    ModelError,
    OutputError,
    PluginError,
    ShapeError,
    UnsupportedError,
    UsageError,
    printable,
)
from graphport.evaluation import evaluate
from graphport.extractors import Extractor, extractor, extractors_in
from graphport.files import SourceFile, companion_path
from graphport.formats import Frontend, Interface, Runner, Session, StatefulSession, Writer
from graphport.graph import Graph
from graphport.hooks import hookimpl
from graphport.input_specs import InputSpec
from graphport.naming import UniqueNames
from graphport.node import Node
from graphport.op import Arrays, AxisUse, Constant, Op, Parameter, Result, Types
from graphport.options import Option
from graphport.passes import CLEANUP, LOWERING, IfPresent, Pass, graph_pass, passes_in
from graphport.ports import InPort, OutPort, Ports
from graphport.replacements import Decline, Match, replacement
from graphport.report import Finding, PassRun, Report, Size
from graphport.source import SourceGraph, SourceNode
from graphport.tensors import Tensor
from graphport.translation import Extraction
from graphport.types import Array, DType, ListType, Shape, TensorType

__version__ = "0.1.0"

__all__ = [
    "CLEANUP",
    "LOWERING",
    "Array",
    "Arrays",
    "AxisUse",
    "Builder",
    "Constant",
    "Context",
    "DType",
    "Decline",
    "Dim",
    "Effects",
    "Error",
    "Extraction",
    "Extractor",
    "Finding",
    "Frontend",
    "Graph",
    "IfPresent",
    "InPort",
    "InputSpec",
    "Interface",
    "ListType",
    "Match",
    "MismatchError",
    "ModelError",
    "Node",
    "Op",
    "Operand",
    "Option",
    "OutPort",
    "OutputError",
    "Parameter",
    "Pass",
    "PassRun",
    "PluginError",
    "Ports",
    "Report",
    "Result",
    "Runner",
    "Session",
    "Shape",
    "ShapeError",
    "Size",
    "SourceFile",
    "SourceGraph",
    "SourceNode",
    "StatefulSession",
    "Symbol",
    "Tensor",
    "TensorType",
    "Types",
    "UniqueNames",
    "UnsupportedError",
    "UsageError",
    "Variable",
    "Writer",
    "__version__",
    "companion_path",
    "convert",
    "deferred",
    "dims",
    "evaluate",
    "extractor",
    "extractors_in",
    "graph_pass",
    "hookimpl",
    "limits",
    "load",
    "modules_of",
    "optimize",
    "passes_in",
    "patterns",
    "printable",
    "replacement",
    "save",
]
