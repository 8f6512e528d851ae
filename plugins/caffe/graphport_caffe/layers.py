"""The layers of a prototxt that belong to its test network."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from graphport import Error, ModelError
from graphport.text_format import Message
from graphport_caffe.legacy import upgrade

_PHASES = {0: "TRAIN", 1: "TEST"}


@dataclass(eq=False)
class Layer:
    name: str
    type: str
    bottoms: list[str]
    tops: list[str]
    fields: Message
    """Everything else that the prototxt says of it."""
    stated_name: str = ""
    """What its weights are stored under. If that is empty, `name` is its first top's."""
    problem: str = ""
    """Why it cannot be converted, where that follows from the layers around it."""

    @property
    def label(self) -> str:
        return f"layer '{self.name}' ({self.type})"

    def settings(self, group: str) -> Message:
        return self.fields.one(group, Message())


def inference_layers(net: Message, known_types: Iterable[str]) -> list[Layer]:
    if "layer" in net and "layers" in net:
        raise ModelError("it mixes 'layer' with the older 'layers'", "Write them all one way.")
    listed = net.all("layer", Message) or upgrade(net.all("layers", Message), known_types)
    if not listed:
        if net.keys() & {"net", "train_net", "base_lr"}:
            raise ModelError("this is a solver, not a network", "Give the network's prototxt.")
        raise ModelError("the prototxt has no layers", "Give the network's prototxt.")
    state = net.one("state", Message())
    layers = []
    for number, message in enumerate(listed, 1):
        try:
            if _is_included(message, state):
                layers.append(_layer(message))
        except Error as error:
            name = next(iter(message.get("name", [])), "")
            raise error.at(node=f"layer '{name}'" if name else f"layer number {number}") from None
    return layers


def _layer(message: Message) -> Layer:
    kind, tops = message.one("type", ""), message.all("top", str)
    if not kind:
        raise ModelError("it has no type")
    described = ("name", "type", "bottom", "top", "include", "exclude")
    fields = Message({name: values for name, values in message.items() if name not in described})
    if "phase" in fields:
        fields["phase"] = [_phase(fields)]
    if kind == "Python":  # Known by the name of its class alone. The module is never imported.
        kind = f"Python.{fields.one('python_param', Message()).one('layer', '')}"
    name, bottoms = message.one("name", ""), message.all("bottom", str)
    return Layer(name or (tops[0] if tops else kind), kind, bottoms, tops, fields, name)


def _is_included(layer: Message, state: Message) -> bool:
    include, exclude = layer.all("include", Message), layer.all("exclude", Message)
    if include and exclude:
        raise ModelError("it has both include and exclude rules")
    met = any(_meets(state, rule) for rule in include or exclude)
    return met if include else not met


def _meets(state: Message, rule: Message) -> bool:
    if unknown := rule.keys() - {"phase", "min_level", "max_level", "stage", "not_stage"}:
        raise ModelError(f"its rule has the unknown field '{min(unknown)}'")
    level, stages = state.one("level", 0), set(state.all("stage", str))
    return (
        _phase(rule) == "TEST"
        and rule.one("min_level", level) <= level <= rule.one("max_level", level)
        and stages.issuperset(rule.all("stage", str))
        and stages.isdisjoint(rule.all("not_stage", str))
    )


def _phase(message: Message) -> str:
    values = message.get("phase", ["TEST"])
    for number, name in _PHASES.items():
        if values in ([number], [name]):
            return name
    raise ModelError(f"its phase is {values!r:.60}, not TRAIN or TEST")
