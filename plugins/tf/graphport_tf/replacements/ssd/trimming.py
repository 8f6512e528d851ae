"""Cutting a source graph down to what lies between an SSD's resize and its predictions."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphport import Context, DType, ModelError, SourceGraph, SourceNode, TensorType, UsageError
from graphport_tf.replacements.ssd.config import Config, read_config
from graphport_tf.replacements.ssd.dataflow import Producers, downstream, not_an_ssd, outputs_of
from graphport_tf.replacements.ssd.postprocessing import Postprocessing
from graphport_tf.replacements.ssd.preprocessing import find_resizing
from graphport_tf.replacements.ssd.sections import CORRECT_IT

SUPPRESSION = "object-detection-ssd.suppression"
"""The key of the metadata that tells the next pass the graph's clipping and its two thresholds."""

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


def trim(source: SourceGraph, context: Context) -> SourceGraph:
    """The outputs become the box predictions, the class predictions, and the anchors if found."""
    config = read_config(context)
    image, image_type = _image(source, config, context)
    nodes, producers = source.needed(source.outputs), Producers(source)
    convolutions = [node for node in downstream(nodes, [image]) if node.op_type in _CONVOLUTIONS]
    if not convolutions:
        raise not_an_ssd("it has no convolutions")
    network = source.needed(outputs_of(convolutions))
    later = set(downstream(network, outputs_of(convolutions)))
    resizing = find_resizing([n for n in downstream(network, [image]) if n not in later], image)
    inside = set(network)
    maps = set(outputs_of((*later, *convolutions)))
    post = Postprocessing([node for node in nodes if node not in inside], maps, producers)

    size = producers.constant(resizing.resize.inputs[-1]) if resizing else None
    _require_same("image size", config.size, size, context)
    _compare(config, post, context)
    score = _threshold("score_threshold", config.score_threshold, post.score_thresholds(), context)
    iou = _threshold("iou_threshold", config.iou_threshold, post.iou_thresholds(), context)
    kept: Sequence[SourceNode] = source.nodes
    if resizing:
        kept = [resizing.bypass if node is resizing.last else node for node in kept]
    return replace(
        source,
        outputs=[*post.boxes, *post.classes, *filter(None, [post.anchors()])],
        nodes=kept,
        types={image: image_type},
        metadata={**source.metadata, SUPPRESSION: json.dumps([post.clipping(), score, iou])},
    )


def _image(source: SourceGraph, config: Config, context: Context) -> tuple[str, TensorType]:
    named = [source.aliases.get(spec.name, spec.name) for spec in context.options["inputs"]]
    if context.options["outputs"] or any(name not in source.inputs for name in named):
        raise UsageError(
            "--pipeline-config decides where the model is cut, so --output cannot be given, "
            f"and --input can only name {' or '.join(map(repr, source.inputs[:3]))}",
            "Leave out either that flag or --pipeline-config.",
        )
    if len(source.inputs) != 1:
        raise not_an_ssd(f"it has {len(source.inputs)} inputs, not one image")
    (image,) = source.inputs
    stated = source.types.get(image)
    if stated is None or (stated.shape is not None and len(stated.shape) != 4):
        raise ModelError(
            f"--pipeline-config needs a 4-D image as input, but '{image}' is {stated or 'not one'}",
            "Export the model with --input_type image_tensor.",
        )
    channels = stated.shape[3] if stated.shape and isinstance(stated.shape[3], int) else 3
    return image, TensorType(DType.f32, (1, *config.size, channels))


def _compare(config: Config, post: Postprocessing, context: Context) -> None:
    """A config from another model would give plausible, wrong boxes."""
    converter, logit_scale = post.score_conversion()
    _require_same("number of feature maps", [len(config.grids)], [len(post.boxes)], context)
    _require_same("box coder's scales", config.box_scales, post.box_scales(), context)
    _require_same("logit_scale", [config.logit_scale], [logit_scale], context)
    if converter != config.score_converter:
        raise mismatch(f"score_converter is {config.score_converter}, not {converter}", context)
    most = post.most_detections()
    _require_same("limit on detections", [config.max_detections], [most] if most else None, context)


def _threshold(name: str, stated: float, found: set[float], context: Context) -> float:
    """The graph's threshold. Some published configs state another than their graphs have."""
    if not found or np.isclose(list(found), stated, atol=0).any():
        return stated
    if len(found) > 1:
        listed = " or ".join(f"{number:g}" for number in sorted(found)[:5])
        raise mismatch(f"{name} is {stated:g}, not {listed}", context)
    (own,) = found
    context.warn(f"the pipeline config's {name} is {stated:g}; the graph's own, {own:g}, is used")
    return own


def _require_same(
    what: str, stated: Sequence[float], found: Sequence[float] | None, context: Context
) -> None:
    if found is not None and (len(found) != len(stated) or not np.allclose(stated, found)):
        first, second = (", ".join(f"{n:g}" for n in numbers) for numbers in (stated, found))
        raise mismatch(f"{what} is {first}, not {second}", context)


def mismatch(difference: str, context: Context) -> ModelError:
    """`difference` gives the config's value and then the graph's."""
    error = ModelError(f"it does not describe this model: its {difference}", CORRECT_IT)
    return error.at(file=context.options["pipeline_config"])
