"""Graphport's messages in mo's words, and Graphport's options as a command line."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Context, Error
from graphport_mo.request import Request

_SPELLINGS = {
    "--mean": "--mean_values",
    "--reverse-channels": "--reverse_input_channels",
    "--freeze": "--freeze_placeholder_with_value",
    "--tags": "--saved_model_tags",
    "--checkpoint": "--input_checkpoint",
    "--pipeline-config": "--tensorflow_object_detection_api_pipeline_config",
    "--weights": "--input_model",
    "--fp16": "--compress_to_fp16",
    "-o": "--output_dir or --model_name",
}
_PHRASES = {
    r"--layout '(.+?)=([^'=]+)'": r"--layout '\1(\2)'",
    r"Write it as --freeze NAME=VALUE.*": "Write it like 'training->False,size->[20,15]'.",
    r", or the input with --reverse-channels-of": "",
    r"with one --input for each tensor": "with commas between the tensors",
    r"Give the prototxt, and --weights": "Give --input_proto PROTOTXT, and --weights",
}
_FOREIGN = re.compile(r"(?<!convert )(--(?:signature|plugin|disable|enable|keep-shape-ops))\b")


def reworded(text: str, request: Request) -> str:
    spellings = _SPELLINGS | ({} if request.has("scale") else {"--scale": "--scale_values"})
    for pattern, phrase in _PHRASES.items():
        text = re.sub(pattern, phrase, text)
    text = re.sub(r"(?<!\S)--?[a-z][\w-]*", lambda flag: spellings.get(flag[0], flag[0]), text)
    return _FOREIGN.sub(r"graphport convert's \1", text)


def reword(error: Error, request: Request) -> None:
    error.cause, error.remedy = reworded(error.cause, request), reworded(error.remedy, request)
    error.example = tuple(reworded(line, request) for line in error.example[:1]) + error.example[1:]


def command_line(source: Path, output: Path, options: Mapping[str, Any]) -> str:
    words = ["graphport", "convert", str(source), "-o", str(output)]
    declared = Context().plugins.options
    for name, value in options.items():
        flag = declared[name].spelling
        if value is True:
            words.append(flag)
        elif value:
            texts = _texts(value) if declared[name].repeatable else [_text(value)]
            words += (word for text in texts for word in (flag, text))
    return shlex.join(words)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        return (f"{name}={_text(item)}" for name, item in value.items())
    return map(str, value)


def _text(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
