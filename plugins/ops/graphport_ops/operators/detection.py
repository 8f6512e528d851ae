"""The default boxes and the final table of SSD detectors.

A box is (left, top, right, bottom), in fractions of the image.
"""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from graphport import Array, Builder, Dim, DType, ModelError, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import checked_size, current_dims, merge, require_one_of, same_dtype
from graphport_ops.operators.activations import Clamp
from graphport_ops.operators.elementwise import (
    Add,
    Divide,
    Equal,
    Exp,
    Greater,
    Less,
    Maximum,
    Minimum,
    Multiply,
    Select,
    Subtract,
)
from graphport_ops.operators.indexing import Gather, GatherElements, ScatterND
from graphport_ops.operators.movement import Concat
from graphport_ops.operators.reductions import ReduceSum, TopK
from graphport_ops.operators.shaping import Broadcast, Range, Transpose
from graphport_ops.operators.suppression import NonMaxSuppression

BoxCode = Literal["corner", "center_size", "corner_size"]


class Priors(Op):
    """Base of operators that put the same boxes around each cell of a grid.

    Inputs: the (height, width) of the grid, and of the image. Output: f32 [2, 4 * boxes], the
    boxes and then their variances. Sizes and steps are in pixels of the image.
    """

    variance: Sequence[float] = (0.1, 0.1, 0.1, 0.1)
    steps: Sequence[float] = ()
    """The (height, width) of a cell. If empty, the grid spans the image."""
    offset: float = 0.5
    clip: bool = False

    @property
    def box_sizes(self) -> list[tuple[float, float]]:
        """The (width, height) of each box of a cell."""
        raise NotImplementedError

    def infer(self, grid: OutPort, image: OutPort) -> TensorType:
        cells = current_dims(grid)
        if cells is None or grid.shape != (2,) or image.shape != (2,):
            raise ShapeError("it needs a height and a width for both the grid and the image")
        if len(self.variance) != 4 or len(self.steps) not in (0, 2) or not self.box_sizes:
            raise ModelError("it needs at least one box size, 4 variances, and 2 steps or none")
        count = checked_size(cells[0]) * checked_size(cells[1]) * len(self.box_sizes)
        return TensorType(DType.f32, (2, 4 * count))

    @property
    def _reach(self) -> Array:
        """From a cell's center to the sides of each of its boxes."""
        return np.array([(-w / 2, -h / 2, w / 2, h / 2) for w, h in self.box_sizes], np.float32)

    def evaluate(self, grid: Array, image: Array) -> Array:
        steps = np.array(self.steps or image / grid, np.float32)
        cells = np.indices(grid.tolist(), np.float32).reshape(2, -1).T
        centers = np.tile(((cells + np.float32(self.offset)) * steps)[:, ::-1], 2)
        boxes = (centers[:, None] + self._reach) / np.tile(image[::-1], 2).astype(np.float32)
        boxes = boxes.clip(0, 1) if self.clip else boxes
        variances = np.broadcast_to(np.array(self.variance, np.float32), boxes.shape)
        return np.stack([boxes, variances]).reshape(2, -1)


class PriorBox(Priors):
    """For each of `min_sizes`: its square, a square between it and its `max_sizes` entry if there
    are any, and a box of the first square's area for each of `aspect_ratios`."""

    min_sizes: Sequence[float]
    max_sizes: Sequence[float] = ()
    aspect_ratios: Sequence[float] = ()
    """Widths over heights, other than 1."""

    @property
    def box_sizes(self) -> list[tuple[float, float]]:
        if self.max_sizes and len(self.max_sizes) != len(self.min_sizes):
            raise ModelError("it needs as many maximum sizes as minimum sizes, or none")
        if any(not value > 0 for value in (*self.min_sizes, *self.max_sizes, *self.aspect_ratios)):
            raise ModelError("its sizes and aspect ratios must be positive")
        sizes = []
        for index, side in enumerate(self.min_sizes):
            between = [math.sqrt(side * most) for most in self.max_sizes[index : index + 1]]
            sizes += [(square, square) for square in (side, *between)]
            sizes += [(side * math.sqrt(r), side / math.sqrt(r)) for r in self.aspect_ratios]
        return sizes

    def decompose(self, b: Builder, grid: OutPort, image: OutPort) -> OutPort:
        widths, heights = zip(*self.box_sizes, strict=True)
        shared = {name: getattr(self, name) for name in ("variance", "steps", "offset", "clip")}
        return b.add(PriorBoxClustered(widths=widths, heights=heights, **shared), grid, image)


class PriorBoxClustered(Priors):
    """Boxes of the listed sizes."""

    widths: Sequence[float]
    heights: Sequence[float]

    @property
    def box_sizes(self) -> list[tuple[float, float]]:
        return list(zip(self.widths, self.heights, strict=True))

    def decompose(self, b: Builder, grid: OutPort, image: OutPort) -> OutPort:
        pixels = build.cast(b, image, DType.f32)
        if self.steps:
            steps = b.constant(self.steps, DType.f32)
        else:
            steps = b.add(Divide(), pixels, build.cast(b, grid, DType.f32))
        boxes = b.constant(self._reach)
        for axis, sides in ((1, [1, 0, 1, 0]), (0, [0, 1, 0, 1])):
            cells = build.cast(b, b.add(Range(), 0, b.add(Gather(), grid, axis), 1), DType.f32)
            step = b.add(Multiply(), b.add(Gather(), steps, axis), sides)
            cells = build.along_axis(b, b.add(Add(), cells, self.offset), axis, 4)
            boxes = b.add(Add(), boxes, b.add(Multiply(), cells, step))
        boxes = b.add(Divide(), boxes, b.add(Gather(), pixels, [1, 0, 1, 0]))
        if self.clip:
            boxes = b.add(Clamp(min=0, max=1), boxes)
        variances = b.add(Broadcast(), b.constant(self.variance, DType.f32), build.shape(b, boxes))
        return build.reshape(b, b.add(Concat(axis=0), boxes, variances), 2, -1)


class DetectionOutput(Op):
    """Decode boxes, suppress overlapping ones in each class, and list the best of each image.

    Inputs: offsets [batch, priors * 4] (for each class in turn, unless `share_location`), scores
    [batch, priors * classes], and priors [1 or batch, 2, priors * 4], boxes and then variances.

    Output: [1, 1, rows, 7], a row of (image, class, score, *box) for each detection, by image,
    then class, then falling score. If rows are left, the first starts with -1; all else is 0.
    """

    classes: int
    nms_threshold: float
    background: int = 0
    """The class that is never listed, or -1."""
    confidence_threshold: float = 0.0
    """Only scores above it are listed."""
    top_k: int = -1
    """The most boxes of one class that enter suppression, or -1."""
    keep_top_k: int = -1
    """The most detections for one image, or -1."""
    code: BoxCode = "center_size"
    share_location: bool = True
    variance_in_offsets: bool = False
    """Whether the offsets are already scaled, so that the priors need no variances."""
    clip_before_nms: bool = False
    clip_after_nms: bool = False

    def infer(self, offsets: OutPort, scores: OutPort, priors: OutPort) -> TensorType:
        require_one_of("box code", self.code, get_args(BoxCode))
        if self.classes <= (self.background == 0):
            raise ModelError("it has no class but the background")
        if 0 in (self.top_k, self.keep_top_k):
            raise ModelError("it keeps no detections, since its top_k or keep_top_k is 0")
        if (offsets.rank, scores.rank, priors.rank) != (2, 2, 3):
            raise ShapeError("its offsets and scores need a rank of 2, and its priors of 3")
        if not self.variance_in_offsets:
            merge(priors.dims[1], 2, "the rows of its priors and those needed")
        count = priors.dims[2] // 4
        batch = merge(offsets.dims[0], scores.dims[0], "the batches of the offsets and the scores")
        merge(offsets.dims[1], count * 4 * self._box_sets, "the offsets given and those needed")
        merge(scores.dims[1], count * self.classes, "the scores given and those needed")
        each: Dim = self._rows_for_image or count * self.classes
        return TensorType(same_dtype(offsets, scores, priors), (1, 1, batch * each, 7))

    @property
    def _box_sets(self) -> int:
        return 1 if self.share_location else self.classes

    @property
    def _rows_for_image(self) -> int:
        """0 if there is a row for every prior and class."""
        return self.keep_top_k if self.keep_top_k > 0 else max(self.top_k, 0) * self.classes

    def decompose(self, b: Builder, offsets: OutPort, scores: OutPort, priors: OutPort) -> OutPort:
        labels = [label for label in range(self.classes) if label != self.background]
        batch = build.size(b, scores, 0)
        count = b.add(Divide(), build.size(b, priors, 2), 4)
        boxes = self._decode(b, build.reshape(b, offsets, batch, count, self._box_sets, 4), priors)
        scores = b.add(Gather(axis=2), build.reshape(b, scores, batch, count, self.classes), labels)
        scores = b.add(Transpose(order=(0, 2, 1)), scores)

        # The candidates, as [batch, labels, ranked], are in the order that the table has.
        ranked = b.add(Minimum(), count, self.top_k) if self.top_k > 0 else count
        scores, chosen = b.add_node(TopK(axis=2), scores, ranked).out_ports
        images = build.along_axis(b, b.add(Range(), 0, batch, 1), 0, 3)
        classes = b.constant(np.array(labels).reshape(1, -1, 1))
        chosen = b.add(Add(), chosen, b.add(Multiply(), images, count))
        if not self.share_location:
            chosen = b.add(Add(), b.add(Multiply(), chosen, self.classes), classes)
        boxes = b.add(Gather(), build.reshape(b, boxes, -1, 4), chosen)
        survivors = self._suppress(b, boxes, scores, ranked)

        if self.clip_after_nms:
            boxes = b.add(Clamp(min=0, max=1), boxes)
        columns = [
            b.add(Broadcast(), build.cast(b, column, scores.dtype), build.shape(b, scores))
            for column in (images, classes, scores)
        ]
        rows = b.add(Concat(axis=3), *(build.unsqueeze(b, c, [3]) for c in columns), boxes)
        each = b.constant(self._rows_for_image)
        if not self._rows_for_image:
            each = b.add(Multiply(), count, self.classes)
        table = _table(b, rows, build.reshape(b, survivors, batch, -1), each)
        return build.unsqueeze(b, table, [0, 1])

    def _decode(self, b: Builder, offsets: OutPort, priors: OutPort) -> OutPort:
        """The boxes, shaped like the offsets: [batch, priors, sets, 4]."""

        def row(index: int) -> OutPort:
            values = b.add(Gather(axis=1), priors, index)
            return build.reshape(b, values, build.size(b, priors, 0), -1, 1, 4)

        prior = row(0)
        if not self.variance_in_offsets:
            offsets = b.add(Multiply(), offsets, row(1))
        low, high = _halves(b, prior)
        size = b.add(Subtract(), high, low)
        if self.code == "center_size":
            shift, growth = _halves(b, offsets)
            center = b.add(Multiply(), b.add(Add(), low, high), 0.5)
            center = b.add(Add(), b.add(Multiply(), shift, size), center)
            reach = b.add(Multiply(), b.add(Exp(), growth), b.add(Multiply(), size, 0.5))
            corners = b.add(Subtract(), center, reach), b.add(Add(), center, reach)
            boxes = b.add(Concat(axis=3), *corners)
        else:
            if self.code == "corner_size":
                offsets = b.add(Multiply(), offsets, b.add(Concat(axis=3), size, size))
            boxes = b.add(Add(), prior, offsets)
        return b.add(Clamp(min=0, max=1), boxes) if self.clip_before_nms else boxes

    def _suppress(self, b: Builder, boxes: OutPort, scores: OutPort, ranked: OutPort) -> OutPort:
        """The scores, with minus infinity for each candidate that is dropped."""
        boxes, scores = (
            build.reshape(b, boxes, -1, ranked, 4),
            build.reshape(b, scores, -1, 1, ranked),
        )
        if self.code != "center_size":
            # A box that is inside out overlaps nothing, where suppression would turn it around.
            low, high = _halves(b, boxes)
            boxes = b.add(Concat(axis=2), low, b.add(Maximum(), low, high))
        thresholds = self.nms_threshold, self.confidence_threshold
        picked = b.add(NonMaxSuppression(), boxes, scores, ranked, *thresholds)
        marks = build.full(b, build.shape(b, picked, [0]), 1, scores.dtype)
        blank = build.full(b, build.shape(b, scores), 0, scores.dtype)
        kept = b.add(Greater(), b.add(ScatterND(), blank, picked, marks), 0)
        return b.add(Select(), kept, scores, -math.inf)


def _halves(b: Builder, boxes: OutPort) -> tuple[OutPort, OutPort]:
    axis = boxes.rank - 1
    return build.slice_axis(b, boxes, axis, 0, 2), build.slice_axis(b, boxes, axis, 2, 4)


def _table(b: Builder, rows: OutPort, scores: OutPort, each: OutPort) -> OutPort:
    """The rows of the `each` best finite scores of every image, in their own order, and padding."""
    batch, candidates = build.size(b, scores, 0), build.size(b, scores, 1)
    taken, total = b.add(Minimum(), each, candidates), build.count(b, scores)
    best, where = b.add_node(TopK(axis=1), scores, taken).out_ports
    numbers = build.reshape(b, b.add(Range(), 0, total, 1), batch, candidates)
    where = b.add(GatherElements(axis=1), numbers, where)
    # What is missing points past the last row, at the padding, and so sorts to the end.
    where = build.reshape(b, b.add(Select(), b.add(Greater(), best, -math.inf), where, total), -1)
    length = b.add(Multiply(), batch, each)
    spare = b.add(Multiply(), batch, b.add(Subtract(), each, taken))
    where = b.add(Concat(axis=0), where, b.add(Broadcast(), total, build.vector(b, spare)))
    where = b.add(TopK(axis=0, largest=False), where, length)
    found = b.add(ReduceSum(), build.cast(b, b.add(Less(), where, total), DType.i64), [0])
    is_end = b.add(Equal(), b.add(Range(), 0, length, 1), found)
    padding = np.zeros((2, 7), rows.dtype.numpy)
    padding[1, 0] = -1
    padded = b.add(Concat(axis=0), build.reshape(b, rows, -1, 7), padding)
    return b.add(Gather(), padded, b.add(Add(), where, build.cast(b, is_end, DType.i64)))
