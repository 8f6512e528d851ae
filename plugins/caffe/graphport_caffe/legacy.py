"""Caffe's two older ways to write a layer, V1 and V0, upgraded to the present one."""

from collections.abc import Iterable

from graphport import ModelError
from graphport.text_format import Message

# In the order of V1's enum, whose names are these in capitals and with underscores.
_V1_TYPES = """
    None Accuracy BNLL Concat Convolution Data Dropout EuclideanLoss Flatten HDF5Data HDF5Output
    Im2col ImageData InfogainLoss InnerProduct LRN MultinomialLogisticLoss Pooling ReLU Sigmoid
    Softmax SoftmaxWithLoss Split TanH WindowData Eltwise Power SigmoidCrossEntropyLoss HingeLoss
    MemoryData ArgMax Threshold DummyData Slice MVN AbsVal Silence ContrastiveLoss Exp Deconvolution
""".split()  # noqa: SIM905
_OTHER_SPELLINGS = {
    "softmaxloss": "SoftmaxWithLoss",
    "conv": "Convolution",
    "pool": "Pooling",
    "images": "ImageData",
}
_V0_FIELDS = {"kernelsize": "kernel_size", "biasterm": "bias_term"}
_V0_OWN_FIELDS = ("name", "type", "blobs", "blobs_lr", "weight_decay")


def modern_type(old: str | int, known: Iterable[str] = ()) -> str:
    """The present name of a V1 or V0 type. `known` adds the types of forks."""
    if isinstance(old, int):
        return _V1_TYPES[old] if 0 <= old < len(_V1_TYPES) else str(old)
    names = {name.lower(): name for name in (*known, *_V1_TYPES)} | _OTHER_SPELLINGS
    return names.get(old.replace("_", "").lower(), str(old))


def upgrade(layers: list[Message], known: Iterable[str]) -> list[Message]:
    upgraded = [_from_v0(layer) if "layer" in layer else Message(layer) for layer in layers]
    for layer in upgraded:
        layer["type"] = [
            modern_type(old, known) if isinstance(old, str | int) else old
            for old in layer.get("type", [])
        ]
        layer["param"] = _parameter_specs(layer)
    return _merge_padding(upgraded)


def _from_v0(layer: Message) -> Message:
    inner = Message(layer.one("layer", Message()))
    own = {name: inner.pop(name) for name in _V0_OWN_FIELDS if name in inner}
    settings = Message({_V0_FIELDS.get(name, name): values for name, values in inner.items()})
    connections = {name: values for name, values in layer.items() if name != "layer"}
    return Message(connections | own | {"v0_param": [settings]})


def _parameter_specs(layer: Message) -> list[Message]:
    """V1 lists each property of the weights apart."""
    columns = {
        "name": layer.get("param", []),
        "lr_mult": layer.pop("blobs_lr", []),
        "share_mode": layer.pop("blob_share_mode", []),
    }
    return [
        Message({name: values[index : index + 1] for name, values in columns.items()})
        for index in range(max(map(len, columns.values())))
    ]


def _merge_padding(layers: list[Message]) -> list[Message]:
    """V0 had a layer for padding, which is now a field of the layer that reads it."""
    paddings: dict[str, Message] = {}
    kept = []
    for layer in layers:
        kind, bottoms = layer.one("type", ""), layer.all("bottom", str)
        if kind == "padding":
            paddings[layer.one("top", "")] = layer
            continue
        if padding := next((paddings[name] for name in bottoms if name in paddings), None):
            if kind not in ("Convolution", "Pooling") or "v0_param" not in layer:
                raise ModelError(f"the layer '{layer.one('name', '')}' cannot take a padding layer")
            layer["bottom"] = [padding.one("bottom", "")]
            layer["v0_param"][0]["pad"] = [padding.one("v0_param", Message()).one("pad", 0)]
        for top in layer.all("top", str):
            paddings.pop(top, None)
        kept.append(layer)
    return kept
