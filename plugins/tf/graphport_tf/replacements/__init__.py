"""Front passes for TensorFlow's idioms, and the options that they take."""

from pathlib import Path

from graphport import Context, Option, SourceGraph

OPTIONS = (
    Option(
        "pipeline_config",
        "Convert an Object Detection API SSD to prior boxes and one DetectionOutput, "
        "as its pipeline.config describes.",
        metavar="FILE",
        parse=Path,
        stage="load",
        needs=("object-detection-ssd",),
        unverifiable_outputs=("detections",),
    ),
)


def prepare_source(source: SourceGraph, context: Context) -> SourceGraph:
    """The reader's last step: leave out what the options ask to have replaced."""
    if context.options["pipeline_config"] is None:
        return source
    from graphport_tf.replacements.ssd.trimming import trim

    return trim(source, context)
