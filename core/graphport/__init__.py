"""Graphport converts trained models between formats. This module is the public API."""

from graphport import dims, limits, patterns
from graphport._conversion.api import convert, load, optimize, save
from graphport._conversion.keywords import ConvertOptions, LoadOptions, OptimizeOptions, SaveOptions
from graphport._conversion.translation import Extraction
from graphport._errors import (
    Error,
    ModelError,
    OutputError,
    PluginError,
    ShapeError,
    UnsupportedError,
    UsageError,
    printable,
)
from graphport._graph.builder import Builder, Operand
from graphport._graph.effects import Effects, Variable
from graphport._graph.evaluation import evaluate
from graphport._graph.graph import Graph
from graphport._graph.node import Node
from graphport._graph.op import Arrays, AxisUse, Constant, Op, Parameter, Result, Types
from graphport._graph.ports import InPort, OutPort, Ports
from graphport._graph.source_file import SourceFile
from graphport._graph.tensors import Tensor
from graphport._graph.types import Array, DType, ListType, Shape, TensorType
from graphport._graph.unique_names import UniqueNames
from graphport._passes.passes import CLEANUP, LOWERING, IfPresent, Pass, graph_pass, passes_in
from graphport._passes.replacements import Decline, Match, replacement
from graphport._plugins.adapter import Adapter
from graphport._plugins.context import Context
from graphport._plugins.emitters import Emitter, emitter, emitters_in
from graphport._plugins.formats import (
    FinalObjection,
    Frontend,
    Interface,
    Runner,
    Session,
    StatefulSession,
    Writer,
)
from graphport._plugins.hooks import hookimpl
from graphport._plugins.lazy_imports import deferred, modules_of
from graphport._plugins.options import Option
from graphport._plugins.report import (
    Finding,
    MismatchError,
    PassRun,
    Report,
    Size,
    UnverifiedError,
)
from graphport._plugins.source_objects import ObjectKind
from graphport._reading.companion_files import companion_path
from graphport._reading.extractors import Extractor, extractor, extractors_in
from graphport._reading.input_specs import InputSpec
from graphport._reading.source_graph import SourceGraph, SourceNode
from graphport.dims import Dim, Symbol

# `make docs` copies it to the plugins. Its local label keeps package indexes from serving it.
__version__ = "0.2.0+src"

__all__ = [
    "CLEANUP",
    "LOWERING",
    "Adapter",
    "Array",
    "Arrays",
    "AxisUse",
    "Builder",
    "Constant",
    "Context",
    "ConvertOptions",
    "DType",
    "Decline",
    "Dim",
    "Effects",
    "Emitter",
    "Error",
    "Extraction",
    "Extractor",
    "FinalObjection",
    "Finding",
    "Frontend",
    "Graph",
    "IfPresent",
    "InPort",
    "InputSpec",
    "Interface",
    "ListType",
    "LoadOptions",
    "Match",
    "MismatchError",
    "ModelError",
    "Node",
    "ObjectKind",
    "Op",
    "Operand",
    "OptimizeOptions",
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
    "SaveOptions",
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
    "UnverifiedError",
    "UsageError",
    "Variable",
    "Writer",
    "__version__",
    "companion_path",
    "convert",
    "deferred",
    "dims",
    "emitter",
    "emitters_in",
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
