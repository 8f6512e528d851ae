"""Where a network's data comes from: its `input` fields, and its data layers."""

from graphport import DType, ModelError, Shape, Symbol, TensorType
from graphport.text_format import Message
from graphport_caffe.layers import Layer

_OLD_AXES = ("num", "channels", "height", "width")


def declared_inputs(net: Message) -> dict[str, TensorType]:
    names, sizes = net.all("input", str), net.all("input_dim", int)
    shapes = _shapes(net, "input_shape") or [sizes[i : i + 4] for i in range(0, len(sizes), 4)]
    if (sizes and "input_shape" in net) or len(sizes) % 4 or len(shapes) not in (0, len(names)):
        raise ModelError("each input needs either one input_shape or four input_dim fields")
    return _typed(names, shapes)


def is_data(layer: Layer) -> bool:
    """Whether it only brings data in, so that its tops are inputs of the converted model."""
    if layer.type == "DummyData":
        fillers = layer.settings("dummy_data_param").all("data_filler", Message)
        return any(filler.one("type", "constant") != "constant" for filler in fillers)
    reads_files = layer.type.endswith("Data") or layer.type.startswith("Python.")
    return not layer.bottoms and (layer.type == "Input" or reads_files)


def data_inputs(layer: Layer) -> dict[str, TensorType]:
    shapes: list[list[int]] = []
    if layer.type == "Input":
        shapes = _shapes(layer.settings("input_param"), "shape")
    elif layer.type == "DummyData":
        shapes = dummy_shapes(layer.settings("dummy_data_param"), len(layer.tops))
    elif layer.type == "MemoryData":
        settings = layer.settings("memory_data_param")
        sizes = [settings.one(name, 0) for name in ("batch_size", *_OLD_AXES[1:])]
        shapes = [sizes, sizes[:1]][: len(layer.tops)]
    if len(shapes) not in (0, 1, len(layer.tops)):
        raise ModelError(f"it has {len(shapes)} shapes for {len(layer.tops)} tops")
    return _typed(layer.tops, shapes)


def dummy_shapes(settings: Message, count: int) -> list[list[int]]:
    """A shape for each top, where one value may serve them all."""
    shapes, columns = _shapes(settings, "shape"), [settings.all(axis, int) for axis in _OLD_AXES]
    if any(len(values) not in (1, count) for values in ([shapes] if shapes else columns)):
        raise ModelError("it needs one shape, or one for each top")
    if shapes:
        return [shapes[index % len(shapes)] for index in range(count)]
    return [[column[index % len(column)] for column in columns] for index in range(count)]


def transforms_data(layer: Layer) -> bool:
    """Whether it scales the data or subtracts a mean. Older files say so among other settings."""
    groups = (v for values in layer.fields.values() for v in values if isinstance(v, Message))
    steps = {"scale", "mean_file", "mean_value", "meanfile"}
    return layer.type != "Input" and any(steps & group.keys() for group in groups)


def _shapes(message: Message, name: str) -> list[list[int]]:
    return [shape.all("dim", int) for shape in message.all(name, Message)]


def _typed(names: list[str], shapes: list[list[int]]) -> dict[str, TensorType]:
    def shape(index: int) -> Shape:
        # Exporters write 0 or -1 for a size that is set when the network runs.
        return tuple(size if size > 0 else Symbol() for size in shapes[index % len(shapes)])

    return {n: TensorType(DType.f32, shape(i) if shapes else None) for i, n in enumerate(names)}
