"""Running a Caffe model on OpenCV 4.

OpenCV is given the test network, cut as the converted model is, with every layer's own fields.
It reads the caffemodel itself, so neither the extractors nor our reading of weights take part.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Array, Context, Error, Interface, PluginError, UniqueNames
from graphport.text_format import Message
from graphport_caffe.caffemodel import StoredLayer, stored_layers
from graphport_caffe.files import find_caffemodel, find_prototxt
from graphport_caffe.layers import Layer
from graphport_caffe.network import read_network
from graphport_caffe.opencv_limits import objection, spelled_for_opencv


class OpenCVSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        import cv2

        if not hasattr(cv2.dnn, "readNetFromCaffe"):
            cause = f"OpenCV {cv2.__version__} no longer reads Caffe models"
            raise PluginError(cause, "Install with: pip install 'opencv-python-headless<5'")
        network = read_network(find_prototxt(path, context), context)
        self.interface = wanted or Interface(network.inputs, network.outputs)
        layers = network.needed(self.interface.outputs, self.interface.inputs)
        weights = find_caffemodel(path, context)
        file = context.open(weights) if isinstance(weights, Path) else None
        by_name = {item.name: item for item in stored_layers(file)} if file else {}
        _require_runnable(layers, by_name)
        self._normalizers = [layer for layer in layers if layer.type == "MVN"]
        self._producers = {top: layer for layer in layers for top in layer.tops}

        # OpenCV finds results by the names of layers, so each output gets a layer of its own.
        names = UniqueNames(layer.name for layer in layers)
        blobs = _BlobNames(self.interface.inputs)
        tapped = [blobs.read(name) for name in self.interface.outputs]
        tapped += [blobs.read(layer.bottoms[0]) for layer in self._normalizers]
        # It also divides a Slice by the number of tops that are read, so all of them are.
        tapped += [
            blobs.write(top) for layer in layers if layer.type == "Slice" for top in layer.tops
        ]
        self._taps = [names.claim("output") for _ in tapped]
        net = Message(input=[blobs.read(name) for name in self.interface.inputs], layer=[])
        for layer in layers:
            bottoms, tops = map(blobs.read, layer.bottoms), map(blobs.write, layer.tops)
            ends = {"name": [layer.stated_name], "bottom": [*bottoms], "top": [*tops]}
            net["layer"].append(Message(spelled_for_opencv(layer) | ends))
        for tap, blob in zip(self._taps, tapped, strict=True):
            ends = {"name": [tap], "bottom": [blob], "top": [tap]}
            net["layer"].append(Message(ends, type=["Identity"]))
        self._inputs = dict(zip(self.interface.inputs, net["input"], strict=True))

        stored = file.read() if file else b""
        buffers = (np.frombuffer(data, np.uint8) for data in (net.text().encode(), stored))
        self._net: Any = cv2.dnn.readNetFromCaffe(*buffers)
        self._net.enableWinograd(False)  # It is less exact than the other algorithms.

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        for name, array in feeds.items():
            self._net.setInput(_as_blob(array), self._inputs[name])
        count = len(self.interface.outputs)
        arrays = self._net.forward(self._taps[: count + len(self._normalizers)])
        for layer, bottom in zip(self._normalizers, arrays[count:], strict=True):
            if bottom.ndim < 4:  # Caffe adds the missing axes, and OpenCV does not.
                raise _no_reference({"OpenCV is known to get fewer than four axes wrong": layer})
        pairs = zip(self.interface.outputs, arrays[:count], strict=True)
        return [self._as_caffe_gives(name, np.array(array), feeds) for name, array in pairs]

    def _as_caffe_gives(self, name: str, array: Array, feeds: Mapping[str, Array]) -> Array:
        producer = self._producers.get(name)
        if producer and producer.type == "DetectionOutput":
            return _padded_table(array, producer, len(next(iter(feeds.values()))))
        return array


def _as_blob(array: Array) -> Any:
    """Without the wrapper, OpenCV would take the last of three axes for an image's channels."""
    import cv2

    return cv2.Mat(np.ascontiguousarray(array, np.float32), wrap_channels=False)


class _BlobNames:
    """Plain names for tensors. A layer does not overwrite what the caller feeds."""

    def __init__(self, fed: Mapping[str, object]) -> None:
        self._numbers = {name: number for number, name in enumerate(fed)}
        self._fed = fed

    def read(self, name: str) -> str:
        return f"blob{self._numbers.setdefault(name, len(self._numbers))}"

    def write(self, name: str) -> str:
        return self.read(name) + ("_unused" if name in self._fed else "")


def _require_runnable(layers: Sequence[Layer], stored: Mapping[str, StoredLayer]) -> None:
    found: dict[str, Layer] = {}
    for layer in layers:
        if reason := objection(layer, stored):
            found.setdefault(reason, layer)
    if found:
        raise _no_reference(found)


def _no_reference(found: Mapping[str, Layer]) -> Error:
    """`found` has the first layer that each reason applies to, in the network's order."""
    first = next(iter(found.values()))
    cut = "".join(f" --output '{name}'" for name in first.bottoms[:3])
    return Error(
        "cannot verify, because OpenCV is no reference for this model",
        f"Convert it without --verify{cut and ', or verify the part before with'}{cut}.",
        details=tuple(f"{layer.label}: {reason}" for reason, layer in found.items()),
    )


def _padded_table(table: Array, layer: Layer, batch: int) -> Array:
    """OpenCV's detections in the converted model's form, which has another order and padding."""
    rows = table.reshape(-1, 7)
    found = rows[(rows[:, 1] >= 0) & rows[:, 2:].any(1)]
    found = found[np.lexsort((-found[:, 2], found[:, 1], found[:, 0]))]
    limit = layer.settings("detection_output_param").one("keep_top_k", 0)
    padded = np.zeros((batch * limit, 7), np.float32)
    padded[: len(found)] = found
    padded[len(found) : len(found) + 1, 0] = -1
    return padded[None, None]
