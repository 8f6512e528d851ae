"""A custom Caffe layer: filter response normalization, with three weights for each channel.

layer {
  name: "frn" type: "FilterResponseNorm" bottom: "x" top: "y"
  frn_param { eps: 1e-5 threshold: true }
}
"""

import graphport
import graphport_ops as ops
from graphport import Builder, OutPort
from graphport_caffe.weights import Blobs


# The fields of the layer's own parameter block arrive as keywords, and its weights as `blobs`.
@graphport.extractor("FilterResponseNorm")
def filter_response_norm(
    b: Builder, x: OutPort, *, blobs: Blobs, eps: float = 1e-6, threshold: bool = True
) -> OutPort:
    # Weights that are missing or have other shapes become an error that names the layer.
    weights = blobs.take(b, *[[x.dims[1]]] * (3 if threshold else 2))
    gamma, beta, *floor = (ops.build.along_axis(b, vector, 1, x.rank) for vector in weights)

    spatial = list(range(2, x.rank))
    power = b.add(ops.ReduceMean(keep_dims=True), b.add(ops.Multiply(), x, x), spatial)
    normalized = b.add(ops.Divide(), x, b.add(ops.Sqrt(), b.add(ops.Add(), power, eps)))
    y = b.add(ops.Add(), b.add(ops.Multiply(), normalized, gamma), beta)
    return b.add(ops.Maximum(), y, *floor) if threshold else y


@graphport.hookimpl
def graphport_extractors(frontend: str) -> list[graphport.Extractor]:
    return graphport.extractors_in(filter_response_norm) if frontend == "caffe" else []
