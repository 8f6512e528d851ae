"""Which file holds the model, which frontend reads it, and the options that go with that."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from graphport import Context, Error, Frontend, ModelError, PluginError, UsageError, hookimpl
from graphport_mo.request import Request

_PIPELINE = "tensorflow_object_detection_api_pipeline_config"
_OWN_FLAGS = {
    "caffe": ("input_proto", "mean_file"),
    "onnx": (),
    "tf": (
        "saved_model_dir",
        "saved_model_tags",
        "input_checkpoint",
        "input_meta_graph",
        "input_model_is_text",
        _PIPELINE,
    ),
}
_SSD_CONFIG = re.compile(r"ssd_(v2_support|support(_api_v[0-9.]+)?)\.json", re.I)


@dataclass(frozen=True)
class ModelFiles:
    path: Path
    name: str
    """What mo calls the written files."""
    framework: str
    options: dict[str, Any]
    plugins: list[object] = field(default_factory=list)


class _Forced:
    """A plugin that has one frontend read the file, whatever it is called."""

    def __init__(self, frontends: list[Frontend], chosen: str) -> None:
        self._frontends = frontends
        self._chosen = chosen

    @hookimpl
    def graphport_frontends(self) -> list[Frontend]:
        return [self._forced(each, each.name == self._chosen) for each in self._frontends]

    def _forced(self, frontend: Frontend, chosen: bool) -> Frontend:
        return replace(frontend, recognizes=lambda path: chosen, overrides=True)


def model_files(request: Request) -> ModelFiles:
    request.at_most_one("input_model", "saved_model_dir", "input_meta_graph")
    given = request.input_model or request.saved_model_dir or request.input_meta_graph
    if not (main := given or request.input_proto):
        remedy = "Give --input_model, --saved_model_dir or --input_meta_graph."
        raise UsageError("no model is given", remedy)
    path = Path(request.input_proto or main)
    for file in (Path(main), path):
        if not os.path.exists(file):  # Path.exists raises for a name that is too long.
            remedy = "Check the path and its permissions."
            raise ModelError("there is no such file", remedy).at(file=file)
    options = {
        "weights": request.input_proto and request.input_model,
        "tags": request.saved_model_tags,
        "checkpoint": request.input_checkpoint,
        "pipeline_config": _pipeline_config(request),
    }
    framework, plugins = _frontend(request, path)
    name = "saved_model" if request.saved_model_dir else Path(main).absolute().stem
    options = {key: value for key, value in options.items() if value}
    return ModelFiles(path, request.model_name or name, framework, options, plugins)


def _pipeline_config(request: Request) -> object:
    config = request.transformations_config
    if config and not _SSD_CONFIG.fullmatch(PureWindowsPath(config).name):
        raise UsageError(
            f"--transformations_config '{config}' is not one of mo's files for SSD models",
            "Leave it out, and the model converts with its own outputs. For a replacement of "
            "your own, give a plugin to 'graphport convert --plugin FILE.py'.",
        )
    if request.has(_PIPELINE) != bool(config):
        raise UsageError(
            f"--transformations_config and --{_PIPELINE} only work together",
            "For an SSD, give both, the first as ssd_v2_support.json. Otherwise give neither.",
        )
    return getattr(request, _PIPELINE)


def _frontend(request: Request, path: Path) -> tuple[str, list[object]]:
    frontends = Context().plugins.frontends
    fitting = [name for name, frontend in frontends.items() if frontend.recognizes(path)]
    claims = {
        framework: f"--{flag}"
        for framework, flags in _OWN_FLAGS.items()
        for flag in flags
        if request.has(flag)
    }
    if request.framework:
        if request.framework not in {*_OWN_FLAGS, *frontends}:
            remedy = f"Use {', '.join(_OWN_FLAGS)}, or export the model to ONNX."
            raise UsageError(f"--framework {request.framework} is not supported", remedy)
        claims.setdefault(request.framework, f"--framework {request.framework}")
    if len(claims) > 1:
        cause = f"{' and '.join(claims.values())} are for different frameworks"
        raise UsageError(cause, "Leave out the one that does not suit the model.")
    if not claims:
        return fitting[0] if len(fitting) == 1 else "", []
    ((chosen, flag),) = claims.items()
    if chosen not in frontends:
        cause = f"{flag} needs the {chosen} frontend, which is not installed"
        raise PluginError(cause, "Install Graphport's extra 'mo'.")
    if fitting and chosen not in fitting and not request.framework:
        cause = f"{flag} is for {chosen} models, but this one is for {fitting[0]}"
        raise Error(cause, f"Leave it out, or add --framework {chosen}.").at(file=path)
    return chosen, [] if fitting == [chosen] else [_Forced([*frontends.values()], chosen)]
