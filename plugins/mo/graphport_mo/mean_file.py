"""`--mean_file`: Caffe's mean image, which unlike `--mean` has a value for each pixel."""

import math
from pathlib import Path

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Context,
    Error,
    Graph,
    ModelError,
    Pass,
    SourceFile,
    graph_pass,
    hookimpl,
)
from graphport.wire import Schema

_SCHEMA = Schema(
    "mean",
    {
        "Shape": "repeated int64 dim = 1",
        "Blob": """
            int32 num = 1; int32 channels = 2; int32 height = 3; int32 width = 4; Shape shape = 7;
            repeated float data = 5; repeated double double_data = 8
        """,
    },
)


class MeanFile:
    """A plugin that subtracts the image from the model's only input."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._image = _read(path)

    @hookimpl
    def graphport_passes(self) -> list[Pass]:
        declare = graph_pass(
            "mean-file",
            phase="front",
            run_after=["batch"],
            run_before=["preprocessing"],
            nested=False,
        )
        return [declare(self._subtract)]

    def _subtract(self, graph: Graph, context: Context) -> None:
        if len(graph.inputs) != 1:
            cause = f"--mean_file needs a model with one input, not {len(graph.inputs)}"
            raise Error(cause, "Use --mean_values.")
        (node,) = graph.inputs
        port = node.out_port()
        if port.consumer_count == 1 and isinstance(port.consumers[0].node.op, ops.Convert):
            port = port.consumers[0].node.out_port()
        sizes = [size for size in port.dims[1:] if isinstance(size, int)]
        spare = np.subtract(self._image.shape, sizes) if len(sizes) == port.rank - 1 == 3 else None
        if spare is None or spare[0] or min(spare) < 0:
            raise Error(
                f"the mean image is {list(self._image.shape)}, but '{node.name}' is {port.type}",
                "It needs the input's channels, and at least its height and width.",
            ).at(file=self._path)
        top, left = spare[1:] // 2
        mean = self._image[:, top : top + sizes[1], left : left + sizes[2]]
        # Preprocessing will put the scale in front of this node, so the mean is scaled too.
        scale = context.options["scale"].values.get(node.name, [1])
        if len(scale) in (1, len(mean)):
            mean = mean / np.reshape(scale, (-1, 1, 1))
        consumers, b = port.consumers, node.builder()
        centered = b.add(ops.Subtract(), port, b.constant(mean[None], port.dtype))
        for consumer in consumers:
            consumer.connect(centered)


def _read(path: Path) -> Array:
    """The image, as channels, height and width."""
    try:
        with SourceFile(path) as file:
            blob = _SCHEMA.read("Blob", file, "a Caffe mean file")
    except OSError as error:
        cause = f"cannot read the file: {error.strerror}"
        raise ModelError(cause, "Check the path and its permissions.").at(file=path) from error
    shape = list(blob.shape.dim)[-3:] or [blob.channels, blob.height, blob.width]
    data = blob.data or blob.double_data
    if len(shape) != 3 or min(shape) < 1 or math.prod(shape) != len(data):
        remedy = "Give the .binaryproto file that Caffe's compute_image_mean wrote."
        raise ModelError("it does not hold one mean image", remedy).at(file=path)
    return np.array(data, np.float64).reshape(shape)
