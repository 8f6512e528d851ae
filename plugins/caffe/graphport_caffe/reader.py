"""Reading a prototxt and its caffemodel as a source graph."""

from functools import cache
from pathlib import Path
from typing import Any

from graphport import Context, Error, SourceGraph, SourceNode
from graphport_caffe.attributes import attributes_of, keywords_of
from graphport_caffe.files import find_caffemodel, find_prototxt
from graphport_caffe.layers import Layer
from graphport_caffe.network import read_network
from graphport_caffe.weights import Blobs, assign


def read(path: Path, context: Context) -> SourceGraph:
    network = read_network(find_prototxt(path, context), context)
    caffemodel = find_caffemodel(path, context)
    for note in network.notes:
        context.warn(note)
    weights = assign(network.layers, caffemodel, context)

    @cache
    def keywords(kind: str) -> dict[str, Any] | None:
        extractor = context.plugins.extractor("caffe", kind, 1)
        return keywords_of(extractor) if extractor else None

    return SourceGraph(
        list(network.inputs),
        network.outputs,
        [_node(layer, keywords(layer.type), weights[layer]) for layer in network.layers],
        types=network.inputs | network.labels,
        problems=dict.fromkeys(network.labels, "it is a label, so it is an input only on request"),
        aliases=network.aliases,
        name=network.name,
        format=f"Caffe, with {caffemodel.name if isinstance(caffemodel, Path) else 'no weights'}",
    )


def _node(layer: Layer, keywords: dict[str, Any] | None, blobs: Blobs) -> SourceNode:
    node = SourceNode(layer.name, layer.type, layer.bottoms, layer.tops, problem=layer.problem)
    try:
        attributes = attributes_of(layer, keywords or {})
    except Error as error:
        attributes, node.problem = {}, error.cause
    if "blobs" in (keywords or ()) or (keywords is None and blobs.tensors):
        attributes["blobs"] = blobs
    elif blobs.tensors:
        node.problem = "it has weights, which its extractor does not take"
    node.attributes = attributes
    return node
