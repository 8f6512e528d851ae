"""Cutting a file for a runner.

A cut is made in the file's own terms, so that nothing here shares code with the translation
that is being checked.
"""

from collections.abc import Callable, Iterator
from typing import Any

from graphport import Interface, TensorType
from graphport_onnx.messages import SCHEMA, text
from graphport_onnx.values import value_info


def cut(graph: Any, wanted: Interface, types: dict[str, TensorType]) -> list[str]:
    """Edit a GraphProto, add the new inputs to `types`, and give the names to ask for."""
    fed = wanted.inputs
    producers = {text(out): i for i, node in enumerate(graph.node) for out in node.output if out}
    needed: set[int] = set()
    read = set(wanted.outputs)
    pending = [producers[name] for name in wanted.outputs if name in producers]
    while pending:
        if (index := pending.pop()) not in needed:
            needed.add(index)
            names = set(map(text, _reads(graph.node[index])))
            read |= names
            pending += [producers[name] for name in names - fed.keys() if name in producers]
    renamed = {name: f"{name} (computed)" for name in fed if name in producers}
    fetched = [renamed.get(name, name) for name in wanted.outputs]
    _keep(graph.node, lambda index, node: index in needed)
    for node in graph.node:
        node.output[:] = [renamed.get(text(name), "").encode() or name for name in node.output]
    read -= fed.keys()
    _keep(graph.initializer, lambda _, tensor: text(tensor.name) in read)
    weights = {tensor.name for tensor in graph.initializer}
    _keep(graph.input, lambda _, info: info.name in weights)
    for name, type in fed.items():
        types[name] = TensorType(types.get(name, type).dtype, type.shape)
        graph.input.append(value_info(name, types[name]))
    del graph.value_info[:]
    del graph.output[:]
    graph.output.extend(SCHEMA.new("ValueInfo", name=name.encode()) for name in fetched)
    return fetched


def _reads(node: Any) -> Iterator[bytes]:
    yield from node.input
    for attribute in node.attribute:
        yield from (info.name for info in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)


def _keep(items: Any, wanted: Callable[[int, Any], bool]) -> None:
    for index in reversed(range(len(items))):
        if not wanted(index, items[index]):
            del items[index]
