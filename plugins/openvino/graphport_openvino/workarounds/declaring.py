"""Declaring OpenVINO's defects, and the order of the passes that follow the lowerings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphport import Array, Context, Graph, Pass, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops.terms import Term
from graphport_ops.workarounds import Defect, Example

OLDEST, NEWEST = "2024.6", "2026.5"

# Each may write what a later one has to mend, and nothing that an earlier one would.
_ORDER = (
    "decompose",
    "ir-half-precision",
    "ir-number-ranges",
    "ir-wrapping-integers",
    "ir-exact-integers",
    "ir-integer-reduction",
    "ir-nans",
    "ir-infinities",
    "ir-exact-division",
    "ir-exact-remainder",
    "ir-float-ranges",
    "ir-softplus",
    "ir-nan-tests",
    "ir-tiling",
    "ir-explicit-broadcasts",
    "ir-merged-pads",
    "ir-product-fusions",
    "ir-tied-weights",
    "ir-float-barriers",
    "ir-integer-weights",
    "ir-loop-results",
    "ir-passthrough",
)


def late(name: str, nested: bool = True) -> Callable[[Callable[[Graph, Context], None]], Pass]:
    """A pass over the graph as it will be written. It may add only what IR has layers for."""
    previous = _ORDER[_ORDER.index(name) - 1]
    return graph_pass(
        name, phase="back", graph_condition=writes_ir, run_after=[previous], nested=nested
    )


def defect(
    symptom: str,
    function: Callable[..., Term | Sequence[Term]],
    *inputs: Any,
    then: Sequence[Any] = (),
    dynamic: bool = False,
    seen_in: Sequence[str] = (OLDEST, NEWEST),
) -> Defect:
    example = Example(function, *inputs, then=then, dynamic=dynamic)
    return Defect("OpenVINO", seen_in, symptom, example)


def varied(*shape: int) -> Array:
    """Floats between -2 and 2 that follow no simple pattern, for examples."""
    return np.sin(np.arange(1, np.prod(shape) + 1, dtype=np.float32) ** 2).reshape(shape) * 2
