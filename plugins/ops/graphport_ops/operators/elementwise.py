"""Operators that work on each element alone, with NumPy broadcasting and no type promotion."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from graphport import (
    Array,
    AxisUse,
    Builder,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    Symbol,
    TensorType,
    dims,
)
from graphport_ops.checks import broadcast_shapes, same_dtype, widened


class Elementwise(Op, open_base=True):
    """Base of operators whose inputs share one element type and broadcast against each other."""

    arity: ClassVar[int] = 1
    function: ClassVar[Any]
    """The NumPy function that evaluates it."""
    gives_boolean: ClassVar[bool] = False

    def __init_subclass__(cls, **keywords: bool) -> None:
        super().__init_subclass__(**keywords)
        if "function" in vars(cls) and "decompose" not in vars(cls):
            # An inherited decomposition would be that of another function.
            cls.decompose = Op.decompose  # type: ignore[method-assign]

    def infer(self, *inputs: Any, **_: Any) -> TensorType:
        if len(inputs) != self.arity:
            raise ModelError(f"it takes {self.arity} inputs, not {len(inputs)}")
        dtype = same_dtype(*inputs)
        shape = broadcast_shapes(*(port.shape for port in inputs))
        return TensorType(DType.boolean if self.gives_boolean else dtype, shape)

    def evaluate(self, *inputs: Any, **_: Any) -> Array:
        return np.asarray(type(self).function(*map(widened, inputs)))

    def axis_use(self) -> AxisUse:
        return AxisUse()

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return next((port.dtype for port in inputs if port), None)


class Binary(Elementwise, open_base=True):
    """Base of elementwise operators with two inputs."""

    arity = 2

    def combine(self, a: Dim, b: Dim) -> Dim | None:
        """The result for two partly known integers, if anything can be said of it."""
        return None

    def infer_values(self, a: OutPort, b: OutPort) -> Array | None:
        if type(self).combine is Binary.combine:
            return None
        return _map_elements(self.combine, a, b)


def _map_elements(function: Callable[..., Dim | None], *ports: OutPort) -> Array | None:
    arrays = [elements for port in ports if (elements := port.elements) is not None]
    if len(arrays) < len(ports):
        return None
    together = np.broadcast(*arrays)
    results = (function(*items) for items in together)
    known = [Symbol(lower=-math.inf) if result is None else result for result in results]
    return np.array(known, object).reshape(together.shape)


class Identity(Elementwise):
    function = np.asarray

    def infer(self, x: OutPort) -> TensorType:
        return x.type

    def infer_values(self, x: OutPort) -> Array | None:
        return x.elements


class Convert(Elementwise):
    """Change the element type. Floats become integers by truncation."""

    to: DType

    @classmethod
    def converting_to(cls, dtype: DType) -> Op:
        return Convert(to=dtype)

    def infer(self, x: OutPort) -> TensorType:
        return TensorType(self.to, x.shape)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.to.numpy)

    def infer_values(self, x: OutPort) -> Array | None:
        # Sizes are taken to fit 32 bits, as they must on the runtimes.
        return x.elements if self.to in (DType.i32, DType.i64) else None


class Widen(Convert):
    """A Convert of compactly stored values. It is never folded, so that they stay compact."""

    @property
    def foldable(self) -> bool:
        return False


class Barrier(Elementwise):
    """Gives its input. No pass removes it, and a runtime fuses or moves nothing across it."""

    function = np.asarray

    @property
    def foldable(self) -> bool:
        return False

    def infer_values(self, x: OutPort) -> Array | None:
        return x.elements

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return x


class Abs(Elementwise):
    function = np.abs


class Negative(Elementwise):
    function = np.negative


class Sign(Elementwise):
    function = np.sign


class Floor(Elementwise):
    function = np.floor


class Ceiling(Elementwise):
    function = np.ceil


class Round(Elementwise):
    """Round to the nearest integer, and halves to the even one."""

    function = np.rint

    def evaluate(self, x: Array) -> Array:
        return x if x.dtype.kind in "iu" else super().evaluate(x)


class Sqrt(Elementwise):
    function = np.sqrt


class Exp(Elementwise):
    function = np.exp


class Log(Elementwise):
    function = np.log


class Erf(Elementwise):
    function = np.vectorize(math.erf, otypes=[float])


class Sin(Elementwise):
    function = np.sin


class Cos(Elementwise):
    function = np.cos


class Tan(Elementwise):
    function = np.tan


class Asin(Elementwise):
    function = np.arcsin


class Acos(Elementwise):
    function = np.arccos


class Atan(Elementwise):
    function = np.arctan


class Sinh(Elementwise):
    function = np.sinh


class Cosh(Elementwise):
    function = np.cosh


class Tanh(Elementwise):
    function = np.tanh


class Asinh(Elementwise):
    function = np.arcsinh


class Acosh(Elementwise):
    function = np.arccosh


class Atanh(Elementwise):
    function = np.arctanh


class LogicalNot(Elementwise):
    function = np.logical_not


class IsNaN(Elementwise):
    function = np.isnan
    gives_boolean = True


class IsInf(Elementwise):
    detect_negative: bool = True
    detect_positive: bool = True
    gives_boolean = True

    def evaluate(self, x: Array) -> Array:
        wanted = np.where(x > 0, self.detect_positive, self.detect_negative)
        return np.asarray(np.isinf(x) & wanted)


class Add(Binary):
    function = np.add
    commutative = True

    def combine(self, a: Dim, b: Dim) -> Dim:
        return a + b


class Subtract(Binary):
    function = np.subtract

    def combine(self, a: Dim, b: Dim) -> Dim:
        return a - b


class Multiply(Binary):
    function = np.multiply
    commutative = True

    def combine(self, a: Dim, b: Dim) -> Dim:
        return a * b


class Divide(Binary):
    """Divide. Integer quotients are truncated towards zero."""

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.asarray((a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b)

    def combine(self, a: Dim, b: Dim) -> Dim | None:
        return a // b if b != 0 and dims.bounds(a)[0] >= 0 and dims.bounds(b)[0] >= 0 else None


class Mod(Binary):
    """The remainder that has the sign of the dividend."""

    function = np.fmod


class FloorMod(Binary):
    """The remainder that has the sign of the divisor."""

    function = np.mod


class Power(Binary):
    def evaluate(self, a: Array, b: Array) -> Array:
        if a.dtype.kind == "i" and (b < 0).any():
            return np.asarray(np.power(a.astype(np.float64), b))
        return np.asarray(np.power(a, b))


class Maximum(Binary):
    function = np.maximum
    commutative = True

    def combine(self, a: Dim, b: Dim) -> Dim:
        return dims.maximum(a, b)


class Minimum(Binary):
    function = np.minimum
    commutative = True

    def combine(self, a: Dim, b: Dim) -> Dim:
        return dims.minimum(a, b)


class Comparison(Binary, open_base=True):
    """Base of operators that compare two inputs."""

    gives_boolean = True

    def combine(self, a: Dim, b: Dim) -> Dim | None:
        # The answer is known if it is the same for every sign that the difference can have.
        lower, upper = dims.bounds(a - b)
        signs = [s for s, can in ((-1, lower < 0), (0, lower <= 0 <= upper), (1, upper > 0)) if can]
        answers = {int(type(self).function(sign, 0)) for sign in signs}
        return answers.pop() if len(answers) == 1 else None


class Equal(Comparison):
    function = np.equal
    commutative = True


class NotEqual(Comparison):
    function = np.not_equal
    commutative = True

    def decompose(self, b: Builder, x: OutPort, y: OutPort) -> OutPort:
        return b.add(LogicalNot(), b.add(Equal(), x, y))


class Less(Comparison):
    function = np.less


class LessEqual(Comparison):
    function = np.less_equal


class Greater(Comparison):
    function = np.greater


class GreaterEqual(Comparison):
    function = np.greater_equal


class LogicalAnd(Binary):
    function = np.logical_and
    commutative = True


class LogicalOr(Binary):
    function = np.logical_or
    commutative = True


class LogicalXor(Binary):
    function = np.logical_xor
    commutative = True


class Select(Elementwise):
    """Take the second input where the first is true, and the third elsewhere."""

    function = staticmethod(np.where)

    def infer(self, condition: OutPort, a: OutPort, b: OutPort) -> TensorType:
        if condition.dtype is not DType.boolean:
            raise ModelError(f"its condition must be boolean, not {condition.dtype}")
        return TensorType(same_dtype(a, b), broadcast_shapes(condition.shape, a.shape, b.shape))

    def infer_values(self, condition: OutPort, a: OutPort, b: OutPort) -> Array | None:
        def choose(flag: Dim, x: Dim, y: Dim) -> Dim | None:
            return None if isinstance(flag, Symbol) else x if flag else y

        return _map_elements(choose, condition, a, b)

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return super().literal_type(index, inputs[1:]) if index else DType.boolean
