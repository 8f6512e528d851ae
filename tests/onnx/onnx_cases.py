"""Tables of single ONNX nodes, which may belong to onnxruntime's own domain."""

import numpy as np
import pytest
from onnx import helper

from tests.onnx.onnx_models import Fixed, single_node


def node_model(op_type, *inputs, all_dynamic=False, **settings):
    """As `single_node`. A type that starts with 'ms.' is in com.microsoft.

    With `all_dynamic`, each input's sizes are dynamic but for the last of a float tensor.
    """
    model, feeds = single_node(op_type.removeprefix("ms."), *inputs, **settings)
    if op_type.startswith("ms."):
        model.graph.node[0].domain = "com.microsoft"
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for info in model.graph.input if all_dynamic else ():
        sizes = info.type.tensor_type.shape.dim
        for size in sizes[: -1 if feeds[info.name].dtype.kind == "f" else None]:
            size.Clear()
    return model, feeds


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


def integers(dtype, *shape, low=None, high=None, seed=0):
    """Seeded values over the whole range of the type, unless that is narrowed."""
    import ml_dtypes

    limits = ml_dtypes.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    values = np.random.default_rng([seed, *shape]).integers(low, high, shape, endpoint=True)
    return np.asarray(values).astype(dtype)


def scales(*shape, around=0.02, dtype=np.float32):
    return Fixed(np.random.default_rng([1, *shape]).uniform(around / 2, around * 2, shape), dtype)
