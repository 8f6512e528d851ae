"""Poolings."""

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, extractor
from graphport_ops.checks import fixed_ints
from graphport_ops.layouts import Layout
from graphport_tf.extractors.common import Ints
from graphport_tf.extractors.convolution import Format, Padding, geometry


@extractor("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(
    b: Builder,
    x: OutPort,
    *,
    node: Extraction,
    ksize: Ints,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    data_format: Format | None = None,
) -> OutPort:
    name = node.source.op_type
    layout = Layout.of(data_format or ("NDHWC" if name.endswith("3D") else "NHWC"))
    kernel = layout.spatial(ksize, "window sizes")
    window = geometry(layout, kernel, strides, padding, (), explicit_paddings)
    kind = ops.MaxPool if name.startswith("Max") else ops.AvgPool
    return layout.apply(b, kind(kernel=kernel, **window), x)


@extractor("MaxPoolV2")
def max_pool_v2(
    b: Builder,
    x: OutPort,
    ksize: OutPort,
    strides: OutPort,
    *,
    node: Extraction,
    padding: Padding,
    data_format: Format = "NHWC",
) -> OutPort:
    kernel, steps = fixed_ints(ksize, "window sizes"), fixed_ints(strides, "strides")
    return pool(
        b, x, node=node, ksize=kernel, strides=steps, padding=padding, data_format=data_format
    )
