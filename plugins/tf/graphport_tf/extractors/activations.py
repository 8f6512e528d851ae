"""Activation functions and losses."""

import graphport_ops as ops
from graphport import Builder, Extraction, Op, OutPort, extractor
from graphport_ops import build
from graphport_ops.terms import Term

_PLAIN: dict[str, Op] = {
    "Elu": ops.Elu(),
    "LogSoftmax": ops.LogSoftmax(),
    "Relu": ops.Relu(),
    "Relu6": ops.Clamp(min=0.0, max=6.0),
    "Selu": ops.Selu(),
    "Sigmoid": ops.Sigmoid(),
    "Softmax": ops.Softmax(),
    "Softplus": ops.Softplus(),
    "Softsign": ops.Softsign(),
}


@extractor(*_PLAIN)
def plain(b: Builder, x: OutPort, *, node: Extraction) -> OutPort:
    return b.add(_PLAIN[node.source.op_type], x)


@extractor("LeakyRelu")
def leaky_relu(b: Builder, x: OutPort, *, alpha: float = 0.2) -> OutPort:
    return b.add(ops.LeakyRelu(slope=alpha), x)


@extractor("L2Loss")
def l2_loss(b: Builder, x: OutPort) -> OutPort:
    return ((Term(b, x) * x).apply(ops.ReduceSum(), list(range(x.rank))) * 0.5).port


@extractor("SoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Builder, logits: OutPort, labels: OutPort) -> list[OutPort]:
    """Outputs: the loss and its gradient."""
    logarithms = Term(b, logits).apply(ops.LogSoftmax())
    return [(-(logarithms * labels).sum(1)).port, (logarithms.apply(ops.Exp()) - labels).port]


@extractor("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(b: Builder, logits: OutPort, labels: OutPort) -> list[OutPort]:
    classes = Term(b, build.positions(b, logits, 1)).to(labels.dtype)
    chosen = Term(b, labels).unsqueeze([1]).equals(classes)
    logarithms = Term(b, logits).apply(ops.LogSoftmax())
    gradient = logarithms.apply(ops.Exp()) - chosen.to(logits.dtype)
    return [(-chosen.select(logarithms, 0).sum(1)).port, gradient.port]
