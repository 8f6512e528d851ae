"""Non-maximum suppression."""

from collections.abc import Sequence

import numpy as np

from graphport import Array, DType, Op, OutPort, ShapeError, Symbol, TensorType
from graphport_ops.checks import merge, require_integer, same_dtype


class NonMaxSuppression(Op):
    """Pick boxes by falling score, and drop those that overlap an earlier pick, as ONNX defines.

    Inputs: boxes [batch, count, 4], scores [batch, classes, count], then the scalars `limit`
    (the most boxes for one class), `overlap` and, optionally, `least_score`. A box is dropped if
    its intersection over union is above `overlap`, or its score is not above `least_score`.
    Output: i64 rows of (batch, class, box), by batch, then class, then falling score.
    """

    centers: bool = False
    """Whether a box is its center and its size, rather than any two opposite corners."""

    def infer(
        self, boxes: OutPort, scores: OutPort, limit: OutPort, *thresholds: OutPort
    ) -> TensorType:
        same_dtype(boxes, scores, *thresholds)
        require_integer(limit, "limit")
        if len(thresholds) not in (1, 2) or any(p.shape != () for p in (limit, *thresholds)):
            raise ShapeError("its limit and its one or two thresholds must be scalars")
        if any(port.shape is not None and port.rank != 3 for port in (boxes, scores)):
            raise ShapeError("its boxes and its scores need a rank of 3")
        if boxes.shape is not None and scores.shape is not None:
            merge(boxes.dims[0], scores.dims[0], "the batches of the boxes and the scores")
            merge(boxes.dims[1], scores.dims[2], "the numbers of boxes and of scores")
            merge(boxes.dims[2], 4, "the numbers in a box")
        return TensorType(DType.i64, (Symbol(), 3))

    def evaluate(
        self,
        boxes: Array,
        scores: Array,
        limit: Array,
        overlap: Array,
        least_score: Array | None = None,
    ) -> Array:
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.centers:
            low, high = first - second / 2, first + second / 2
        else:
            low, high = np.minimum(first, second), np.maximum(first, second)
        rows = []
        for item, label in np.ndindex(*scores.shape[:2]):
            ranked = np.argsort(-scores[item, label], kind="stable")
            if least_score is not None:
                ranked = ranked[scores[item, label, ranked] > least_score]
            picked = _pick(low[item], high[item], ranked, int(limit), overlap)
            rows += [(item, label, box) for box in picked]
        return np.array(rows, np.int64).reshape(-1, 3)

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return inputs[0].dtype if index > 2 and inputs[0] else None


def _pick(low: Array, high: Array, ranked: Array, limit: int, overlap: Array) -> list[int]:
    areas = (high - low).prod(-1)
    picked: list[int] = []
    while ranked.size and len(picked) < limit:
        best, rest = ranked[0], ranked[1:]
        picked.append(int(best))
        sides = np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])
        shared = np.maximum(sides, 0).prod(-1)
        union = np.where(shared > 0, areas[best] + areas[rest] - shared, 1)
        ranked = rest[~(shared / union > overlap)]
    return picked
