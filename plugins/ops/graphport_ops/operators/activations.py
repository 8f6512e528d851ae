"""Activation functions."""

import math

import numpy as np

from graphport import Array, AxisUse, Builder, Op, OutPort, TensorType, dims
from graphport_ops.checks import normalize_axis, widened
from graphport_ops.operators.elementwise import Binary, Elementwise, Erf, Exp, Log, Tanh
from graphport_ops.operators.reductions import ReduceMax
from graphport_ops.terms import Term


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -widened(x))))


class Relu(Elementwise):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return Term(b, x).at_least(0).port


class PRelu(Binary):
    """Inputs: data, and the slope for negative values, which broadcasts as in NumPy."""

    def may_enlarge(self, x: OutPort, slope: OutPort) -> bool:
        """Whether the result may be larger than the data, which the formats do not allow."""
        pairs = zip(x.dims[::-1], slope.dims[::-1], strict=False)
        grows = any(n not in (1, m) and dims.may_equal(m, 1) for m, n in pairs)
        return grows or slope.rank > x.rank

    def evaluate(self, x: Array, slope: Array) -> Array:
        return np.where(x < 0, x * slope, x)

    def decompose(self, b: Builder, x: OutPort, slope: OutPort) -> OutPort:
        return (Term(b, x) < 0).select(Term(b, x) * slope, x).port


class LeakyRelu(Elementwise):
    slope: float

    def evaluate(self, x: Array) -> Array:
        return np.where(x < 0, x * self.slope, x)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return b.add(PRelu(), x, self.slope)


class Clamp(Elementwise):
    min: float = -math.inf
    max: float = math.inf

    def evaluate(self, x: Array) -> Array:
        raised = x if self.min == -math.inf else np.maximum(x, np.asarray(self.min, x.dtype))
        return raised if self.max == math.inf else np.minimum(raised, np.asarray(self.max, x.dtype))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        y, dtype = Term(b, x), x.dtype.numpy
        with np.errstate(over="ignore"):  # Exporters write f32's ends for "no bound".
            y = y if self.min == -math.inf else y.at_least(np.asarray(self.min, dtype))
            y = y if self.max == math.inf else y.at_most(np.asarray(self.max, dtype))
        return y.port


class Sigmoid(Elementwise):
    function = _sigmoid


class HardSigmoid(Elementwise):
    """alpha * x + beta, clamped to [0, 1]."""

    alpha: float = 0.2
    beta: float = 0.5

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.clip(widened(x) * self.alpha + self.beta, 0, 1))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x) * self.alpha + self.beta).apply(Clamp(min=0.0, max=1.0)).port


class HardSwish(Elementwise):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(x * np.clip(widened(x) / 6 + 0.5, 0, 1))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x) * b.add(HardSigmoid(alpha=1 / 6), x)).port


class Swish(Elementwise):
    """x * sigmoid(x)."""

    def evaluate(self, x: Array) -> Array:
        return np.asarray(x * _sigmoid(x))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x) * b.add(Sigmoid(), x)).port


class Elu(Elementwise):
    alpha: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.where(x < 0, self.alpha * np.expm1(widened(x)), x)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        curve = (Term(b, x).apply(Exp()) - 1) * self.alpha
        return (Term(b, x) < 0).select(curve, x).port


class Selu(Elementwise):
    alpha: float = 1.6732632423543772
    gamma: float = 1.0507009873554805

    def evaluate(self, x: Array) -> Array:
        return self.gamma * Elu(alpha=self.alpha).evaluate(x)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x).apply(Elu(alpha=self.alpha)) * self.gamma).port


class Gelu(Elementwise):
    approximate: bool = False
    """Whether it uses the tanh approximation rather than erf."""

    def evaluate(self, x: Array) -> Array:
        x = widened(x)
        if self.approximate:
            curve = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
        else:
            curve = Erf().evaluate(x / math.sqrt(2))
        return np.asarray(0.5 * x * (1 + curve))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        t = Term(b, x)
        if self.approximate:
            curve = (t * (t * t * 0.044715 + 1) * math.sqrt(2 / math.pi)).apply(Tanh())
        else:
            curve = (t / math.sqrt(2)).apply(Erf())
        return (t * 0.5 * (curve + 1)).port


class Softplus(Elementwise):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(0, widened(x)))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        decay = (abs(Term(b, x)) * -1).apply(Exp())
        return (Term(b, x).apply(Relu()) + (decay + 1).apply(Log())).port


class Softsign(Elementwise):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(x / (1 + np.abs(widened(x))))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x) / (abs(Term(b, x)) + 1)).port


class Mish(Elementwise):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(x * np.tanh(Softplus().evaluate(x)))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return (Term(b, x) * b.add(Tanh(), b.add(Softplus(), x))).port


class _AlongAxis(Op):
    axis: int = -1

    def infer(self, x: OutPort) -> TensorType:
        if x.shape is not None:
            normalize_axis(self.axis, x.rank)
        return x.type

    def axis_use(self) -> AxisUse:
        return AxisUse(axis_attributes=("axis",))


class LogSoftmax(_AlongAxis):
    def evaluate(self, x: Array) -> Array:
        x = widened(x)
        shifted = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True)))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        shifted = Term(b, x) - b.add(ReduceMax(keep_dims=True), x, [self.axis])
        total = shifted.apply(Exp()).sum(self.axis, keep_dims=True)
        return (shifted - total.apply(Log())).port


class Softmax(_AlongAxis):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.exp(LogSoftmax(axis=self.axis).evaluate(x)))
