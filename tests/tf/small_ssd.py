"""Small SSDs, built from TensorFlow's operators in the shapes that the API's exporter gives them.

They stand in for the exports that the public graph does not cover. Anchors here are NumPy's.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tests.tf.tf_graphs import tf, weights

CLASSES = 3
"""With the background that makes 4 scores a box, so sizes cannot tell classes from boxes."""
SIZE = (32, 40)
MOST = 20

CONFIG = """
model {{ ssd {{
  num_classes: 3
  add_background_class: {s.background}
  image_resizer {{ fixed_shape_resizer {{ height: 32 width: 40 }} }}
  box_coder {{ faster_rcnn_box_coder {{ y_scale: 2 x_scale: 3 height_scale: 4 width_scale: 5 }} }}
  anchor_generator {{ {generator} }}
  post_processing {{
    batch_non_max_suppression {{
      score_threshold: 0.25 iou_threshold: 0.5
      max_detections_per_class: 20 max_total_detections: 20
    }}
    score_converter: {s.converter}
    logit_scale: 2
  }}
}} }}
train_config {{ fine_tune_checkpoint: "a # b {{" }}
"""
GENERATORS = {
    "ssd": "ssd_anchor_generator { num_layers: 2 min_scale: 0.3 max_scale: 0.7 "
    "aspect_ratios: [1.0, 2.0] }",
    "placed": "ssd_anchor_generator { num_layers: 2 scales: [0.2, 0.5] aspect_ratios: 3 "
    "reduce_boxes_in_lowest_layer: false interpolated_scale_aspect_ratio: 0.5 "
    "base_anchor_height: 0.5 height_stride: [8, 16] width_stride: [7, 15] "
    "height_offset: [1, 2] width_offset: [3, 4] }",
    "pyramid": "multiscale_anchor_generator { min_level: 3 max_level: 4 anchor_scale: 1.5 "
    "aspect_ratios: [1.0, 2.0] }",
}


def grid_anchors(cells, stride, offset, boxes, base):
    """(top, left, bottom, right) for boxes of (scale, aspect ratio). Pairs are (y, x)."""
    rows = []
    for y, x, (scale, ratio) in itertools.product(range(cells[0]), range(cells[1]), boxes):
        center = np.multiply((y, x), stride) + offset
        half = np.multiply((scale / math.sqrt(ratio), scale * math.sqrt(ratio)), base) / 2
        rows.append([*(center - half), *(center + half)])
    return np.array(rows, np.float32)


def spanning_anchors(size, cells, boxes):
    """Those of an `ssd_anchor_generator` that states no strides."""
    stride = 1 / np.array(cells)
    return grid_anchors(cells, stride, stride / 2, boxes, min(size) / np.array(size))


def anchors(generator, size, layer, cells):
    size = np.array(size)
    if generator == "ssd":
        boxes = [[(0.1, 1), (0.3, 2), (0.3, 0.5)], [(0.7, 1), (0.7, 2), (math.sqrt(0.7), 1)]]
        return spanning_anchors(size, cells, boxes[layer])
    if generator == "placed":
        boxes = [[(0.2, 3), (math.sqrt(0.1), 0.5)], [(0.5, 3), (math.sqrt(0.5), 0.5)]][layer]
        stride, offset = [[(8, 7), (1, 3)], [(16, 15), (2, 4)]][layer] / size
        return grid_anchors(cells, stride, offset, boxes, min(size) / size * (0.5, 1))
    stride = 8 << layer
    boxes = [(1, 1), (math.sqrt(2), 1), (1, 2), (math.sqrt(2), 2)]
    offset = np.where(size % stride, 0, stride / 2)
    return grid_anchors(cells, stride / size, offset / size, boxes, 1.5 * stride / size)


@dataclass(frozen=True)
class SmallSsd:
    generator: str = "ssd"
    converter: str = "SIGMOID"
    background: bool = True
    clipping: str = "before"
    """`before` or `after` suppression, or `combined` for CombinedNonMaxSuppression."""
    looped: bool = True
    """Whether images are resized in a loop, rather than side by side after the arithmetic."""
    size: tuple = SIZE

    @property
    def config(self):
        return CONFIG.format(s=self, generator=GENERATORS[self.generator])

    def __call__(self, images):
        """For each image, `MOST` rows of (class, score, top, left, bottom, right)."""
        x = self._preprocess(tf.cast(images, tf.float32))
        fine = tf.tanh(tf.nn.conv2d(x, weights(8, 8, 3, 6) / 6, 8, "SAME"))
        coarse = tf.tanh(tf.nn.conv2d(fine, weights(3, 3, 6, 6) / 3, 2, "SAME"))
        offsets, logits, priors = [], [], []
        for layer, features in enumerate((fine, coarse)):
            cells = features.shape[1:3]
            priors.append(anchors(self.generator, self.size, layer, cells))
            count = len(priors[-1])
            for found, shape, kernel in (
                (offsets, [count, 1, 4], 1 + layer),
                (logits, [count, CLASSES + self.background], 3 + layer),
            ):
                channels = math.prod(shape) // math.prod(cells)
                y = tf.nn.conv2d(features, weights(kernel, kernel, 6, channels), 1, "SAME")
                y = tf.nn.bias_add(y, weights(channels))
                found.append(tf.reshape(y, [tf.shape(features)[0], *shape]))
        boxes = _decode(tf.squeeze(tf.concat(offsets, 1), 2), np.concatenate(priors))
        convert = {"SIGMOID": tf.sigmoid, "SOFTMAX": tf.nn.softmax, "IDENTITY": tf.identity}
        scores = convert[self.converter](tf.concat(logits, 1) / 2.0)[:, :, int(self.background) :]
        if self.clipping == "combined":
            boxes, scores, classes, _ = tf.image.combined_non_max_suppression(
                boxes[:, :, None], scores, MOST, MOST, 0.5, 0.25
            )
            return tf.concat([classes[..., None] + 1, scores[..., None], boxes], 2)
        return tf.map_fn(self._suppress, (boxes, scores), fn_output_signature=tf.float32)

    def _preprocess(self, x):
        def resize(image):
            return tf.image.resize(image, self.size)

        if self.looped:
            return tf.map_fn(resize, x) * (2 / 255) - 1
        blue_first = tf.stack(tf.unstack(x - [120.0, 110.0, 100.0], axis=3)[::-1], 3) / 128
        return tf.stack([resize(image) for image in tf.unstack(blue_first)])

    def _suppress(self, pair):
        found = []
        for label, scores in enumerate(tf.unstack(pair[1], axis=1), 1):
            rows = tf.concat([pair[0], scores[:, None]], 1)
            boxes = pair[0]
            if self.clipping == "before":
                rows = _clipped(rows)
                boxes, scores = rows[:, :4], rows[:, 4]
            rows = tf.gather(rows, tf.image.non_max_suppression(boxes, scores, MOST, 0.5, 0.25))
            found.append(tf.pad(rows, [[0, 0], [0, 1]], constant_values=label))
        rows = _clipped(tf.concat(found, 0))
        rows = tf.gather(rows, tf.argsort(-rows[:, 4])[:MOST])
        rows = tf.pad(rows, [[0, MOST - tf.shape(rows)[0]], [0, 0]])
        return tf.gather(rows, [5, 4, 0, 1, 2, 3], axis=1)


def _clipped(rows):
    """Rows that start with a box, clipped to the image, without those that this leaves empty."""
    boxes = tf.maximum(tf.minimum(rows[:, :4], 1.0), 0.0)
    areas = tf.reduce_prod(boxes[:, 2:] - boxes[:, :2], 1)
    return tf.gather(tf.concat([boxes, rows[:, 4:]], 1), tf.where(areas > 0)[:, 0])


def _decode(offsets, priors):
    tiled = tf.tile(tf.constant(priors)[None], [tf.shape(offsets)[0], 1, 1])
    top, left, bottom, right = tf.unstack(tf.transpose(tf.reshape(tiled, [-1, 4])))
    ty, tx, th, tw = tf.unstack(tf.transpose(tf.reshape(offsets, [-1, 4])))
    height, width = bottom - top, right - left
    y, x = ty / 2.0 * height + (top + bottom) / 2, tx / 3.0 * width + (left + right) / 2
    h, w = tf.exp(th / 4.0) * height / 2, tf.exp(tw / 5.0) * width / 2
    return tf.reshape(tf.transpose(tf.stack([y - h, x - w, y + h, x + w])), tf.shape(offsets))
