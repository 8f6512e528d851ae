"""The pass behind `--pipeline-config`. Its work is in the package `ssd`."""

from graphport import Pass, deferred

object_detection_ssd = Pass(
    "object-detection-ssd",
    deferred("graphport_tf.replacements.ssd.detections:add_detections"),
    phase="front",
    graph_condition=lambda graph, context: context.options["pipeline_config"] is not None,
    nested=False,
    summary="With --pipeline-config, end an SSD in prior boxes and one DetectionOutput.",
)
