"""The files that a TensorFlow graph comes in, and which part of one is wanted."""

import json
import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphport import Context, Error, ModelError, SourceFile, UsageError, companion_path
from graphport_tf.files.checkpoint import Prefix
from graphport_tf.files.messages import SCHEMA
from graphport_tf.files.recognition import is_checkpoint, is_trace, saved_model_file

_DEFAULT_SIGNATURE = "serving_default"
_TEXT_STARTS = (b"node {", b"meta_info_def {", b"#")


@dataclass
class Model:
    format: str
    file: SourceFile
    message: str
    """The type of the file's message."""
    meta: Any
    """A MetaGraphDef. A bare graph is wrapped in one."""
    checkpoint: Prefix | None
    """The files that should hold its variables."""
    position: int = 0
    """Which of a SavedModel's meta graphs it is."""
    inputs: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    """The signature's tensors by their keys, if there is a signature."""

    @property
    def is_text(self) -> bool:
        return _is_text(self.file)


def open_model(path: Path, context: Context) -> Model:
    if is_trace(path):
        return _traced(path, context)
    if is_checkpoint(path):
        remedy = (
            "Give the SavedModel's folder, the .meta file, or a graph with --checkpoint PREFIX."
        )
        raise ModelError("this is a checkpoint, which holds weights but no graph", remedy)
    if found := saved_model_file(path):
        model = _saved_model(context.open(found), context)
    elif path.name.lower().endswith((".meta", ".meta.pbtxt")):
        file = context.open(path)
        meta = _parse(file, "MetaGraphDef", "meta graph")
        prefix = Prefix(path, path.name[: path.name.lower().rindex(".meta")])
        model = Model("meta graph", file, "MetaGraphDef", meta, prefix)
    else:
        file = context.open(path)
        meta = SCHEMA.new("MetaGraphDef", graph_def=_parse(file, "GraphDef", "GraphDef"))
        model = Model("GraphDef", file, "GraphDef", meta, None)
    if not model.meta.graph_def.node:
        remedy = "Check that this is the model file, or download or export it again."
        raise ModelError(f"not a TensorFlow {model.format}: it has no nodes", remedy)
    if context.options["tags"] is not None and model.message != "SavedModel":
        raise UsageError("--tags is only for a SavedModel", "Leave it out.")
    if given := context.options["checkpoint"]:
        model.checkpoint = _checkpoint_prefix(given)
    _choose_signature(model, context)
    return model


def refuse_saved_model_options(context: Context, what: str) -> None:
    for option in ("signature", "tags", "checkpoint"):
        if context.options[option] is not None:
            raise UsageError(f"--{option} is not for a {what}", "Leave it out.")


def _traced(path: Path, context: Context) -> Model:
    trace = json.loads(path.read_bytes())
    refuse_saved_model_options(context, trace["format"])
    model = open_model(companion_path(path, "model/saved_model.pb"), context)
    model.format = trace["format"]
    model.inputs = dict(zip(trace["inputs"], model.inputs.values(), strict=True))
    model.outputs = dict(zip(trace["outputs"], model.outputs.values(), strict=True))
    return model


def _is_text(file: SourceFile) -> bool:
    """TensorFlow writes text under any name if asked to, and `write_graph` does so by default."""
    start = file.read(0, min(file.size, 20)).removeprefix(BOM_UTF8)
    return file.path.suffix.lower() == ".pbtxt" or start.startswith(_TEXT_STARTS)


def _parse(file: SourceFile, message: str, what: str) -> Any:
    read = SCHEMA.read_text if _is_text(file) else SCHEMA.read
    return read(message, file, f"a TensorFlow {what}")


def _checkpoint_prefix(given: Path) -> Prefix:
    """Accept any of a checkpoint's files too, or a folder that holds just one checkpoint."""
    if given.is_dir():
        found = sorted(given.glob("*.index"))
        if len(found) != 1:
            cause = f"the folder '{given}' holds {len(found)} checkpoints"
            raise Error(cause, "Give --checkpoint the path of an .index file.")
        given = found[0]
    name = given.stem if is_checkpoint(given) or given.suffix == ".meta" else given.name
    return Prefix(given.with_name(f"{name}.index"), name)


def _saved_model(file: SourceFile, context: Context) -> Model:
    graphs = _parse(file, "SavedModel", "SavedModel").meta_graphs
    if not graphs:
        raise ModelError("the SavedModel holds no graph", "Download or export it again.")
    offered = [frozenset(meta.meta_info_def.tags) for meta in graphs]
    given = context.options["tags"]
    wanted = given if given is not None else offered[0] if len(offered) == 1 else {"serve"}
    if wanted not in offered:
        listed = " or ".join(repr(",".join(sorted(tags))) for tags in offered)
        cause = f"the SavedModel has no graph with the tags '{','.join(sorted(wanted))}'"
        raise Error(cause, f"Choose one with --tags: {listed}.")
    position = offered.index(frozenset(wanted))
    prefix = Prefix(file.path, "variables/variables")
    return Model("SavedModel", file, "SavedModel", graphs[position], prefix, position)


def _choose_signature(model: Model, context: Context) -> None:
    offered = {e.key: e.value for e in model.meta.signature_def if not e.key.startswith("__")}
    name = context.options["signature"]
    if name is None and not offered:
        if model.message == "SavedModel" and not context.options["outputs"]:
            remedy = "Save it with signatures=..., or name the tensors you want with --output."
            raise ModelError("the SavedModel has no signature", remedy)
        return
    if name is None and (_DEFAULT_SIGNATURE in offered or len(offered) == 1):
        name = _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in offered else next(iter(offered))
    if name not in offered:
        cause = "several signatures" if name is None else f"no signature '{name}'"
        listed = ", ".join(map(repr, sorted(offered)))
        remedy = f"Choose one with --signature: {listed}." if offered else "Leave --signature out."
        raise Error(f"the {model.format} has {cause}", remedy)
    model.format += f", signature '{name}'"
    model.inputs, model.outputs = _by_key(offered[name].inputs), _by_key(offered[name].outputs)
    for key in sorted(model.inputs.keys() & model.outputs.keys()):
        other = f"{key}:output"
        context.warn(f"'{key}' names an input and an output, so the output is called '{other}'")
        model.outputs = {other if k == key else k: info for k, info in model.outputs.items()}


def _by_key(entries: Any) -> dict[str, Any]:
    """The file keeps no order, so sort: `output_2` comes before `output_10`."""
    padded = {e.key: re.sub(r"\d+", lambda digits: digits[0].zfill(20), e.key) for e in entries}
    return {entry.key: entry.value for entry in sorted(entries, key=lambda e: padded[e.key])}
