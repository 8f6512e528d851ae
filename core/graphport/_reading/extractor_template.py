"""The start of a plugin for an operator that no extractor knows."""

import keyword
import re
from collections.abc import Mapping

from graphport._reading.extractors import NODE_KEYWORD
from graphport._reading.source_graph import SourceNode

_MAX_INPUTS = 8


def extractor_template(node: SourceNode, frontend: str, types: Mapping[str, object]) -> list[str]:
    """Lines of Python. Text from the model stands only in literals and comments, as its repr."""
    words = re.findall("[A-Z]+(?![a-z])|[A-Za-z][a-z0-9]*", node.op_type.rpartition(".")[2])
    function = "_".join(["extract", *words]).lower()
    inputs = _inputs(node, types)
    taken = {
        "b",
        NODE_KEYWORD,
        *(parameter.partition(":")[0].strip("*") for parameter, _ in inputs),
    }
    plain = {name: value for name, value in node.attributes.items() if _is_free(name, taken)}
    keywords = [(name + _annotation(value), f"{value!r:.60}") for name, value in plain.items()]
    listed = len(node.inputs) <= _MAX_INPUTS
    if keywords and listed:
        keywords.insert(0, ("*", ""))
    if rest := [name for name in node.attributes if name not in plain]:
        keywords.append(("**attributes", f"{rest!r:.60}"))
        inputs.insert(len(inputs) if listed else 0, ("/", ""))  # One may be called "b" or "x".
    count = len(node.outputs)
    returned = "the output" if count == 1 else f"a list of the {count} outputs"
    return [
        "import graphport",
        "import graphport_ops as ops",
        "",
        f"@graphport.extractor({node.op_type!r})",
        f"def {function}(",
        "    b: graphport.Builder,",
        *(f"    {text},{f'  # {note}' if note else ''}" for text, note in inputs + keywords),
        "):",
        f"    raise NotImplementedError  # Return {returned}, built with b.add(ops.NAME(), ...).",
        "",
        "@graphport.hookimpl",
        "def graphport_extractors(frontend):",
        f"    return graphport.extractors_in({function}) if frontend == {frontend!r} else []",
    ]


def _inputs(node: SourceNode, types: Mapping[str, object]) -> list[tuple[str, str]]:
    if len(node.inputs) > _MAX_INPUTS:
        return [("*inputs: graphport.OutPort", f"{len(node.inputs)} of them")]
    listed, optional = [], False
    for index, name in enumerate(node.inputs):
        optional = optional or not name
        parameter = "x" if len(node.inputs) == 1 else f"x{index}"
        annotation = "graphport.OutPort | None = None" if optional else "graphport.OutPort"
        note = f"{name!r:.60} {types.get(name, '')}".rstrip() if name else "omitted"
        listed.append((f"{parameter}: {annotation}", note))
    return listed


def _is_free(name: str, taken: set[str]) -> bool:
    usable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return usable and name not in taken and name not in ("attributes", "__debug__")


def _annotation(value: object) -> str:
    simple = (bool, int, float, str, bytes)
    if isinstance(value, list | tuple):
        kinds = {type(item) for item in value}
        kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else None
        return f": list[{kind.__name__}]" if kind in simple and kind else ""
    return f": {type(value).__name__}" if type(value) in simple else ""
