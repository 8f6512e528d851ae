"""Sums of products in Einstein's notation."""

import re
import string
from collections.abc import Sequence

import numpy as np

from graphport import Array, Dim, ModelError, Op, OutPort, ShapeError, TensorType, dims
from graphport_ops.checks import same_dtype, widened

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


class Einsum(Op):
    """NumPy's einsum. The equation may have ellipses, and may leave its output implicit."""

    equation: str

    def spelled_out(self, ranks: Sequence[int]) -> tuple[list[str], str]:
        """A letter for each axis of each operand and of the output."""
        left, arrow, output = self.equation.replace(" ", "").partition("->")
        terms = left.split(",")
        if len(terms) != len(ranks) or not all(map(_TERM.fullmatch, (*terms, output))):
            raise ModelError(f"'{self.equation}' is not an equation for {len(ranks)} operands")
        hidden = [rank - len(t.replace("...", "")) for t, rank in zip(terms, ranks, strict=True)]
        free = "".join(c for c in string.ascii_letters if c not in self.equation)[: max(hidden)]
        for term, count in zip(terms, hidden, strict=True):
            if not 0 <= count <= (len(free) if "..." in term else 0):
                raise ShapeError(f"the term '{term}' does not suit the rank of its operand")
        if not arrow:
            output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
        rows = zip(terms, hidden, strict=True)
        spelled = [term.replace("...", free[len(free) - count :]) for term, count in rows]
        output = output.replace("...", free)
        if len(set(output)) < len(output) or not set(output) <= set("".join(spelled)):
            raise ModelError(f"the output of '{self.equation}' has a repeated or unknown letter")
        return spelled, output

    def explicit(self, ranks: Sequence[int]) -> str:
        """The equation with its output, and without ellipses."""
        terms, output = self.spelled_out(ranks)
        return f"{','.join(terms)}->{output}"

    def infer(self, *operands: OutPort) -> TensorType:
        terms, output = self.spelled_out([x.rank for x in operands])
        sizes: dict[str, Dim] = {}
        for term, x in zip(terms, operands, strict=True):
            for letter, size in zip(term, x.dims, strict=True):
                if (merged := dims.broadcast(sizes.get(letter, 1), size)) is None:
                    raise ShapeError(f"the sizes of '{letter}' differ: {sizes[letter]} and {size}")
                sizes[letter] = merged
        return TensorType(same_dtype(*operands), tuple(sizes[letter] for letter in output))

    def evaluate(self, *operands: Array) -> Array:
        equation = self.explicit([x.ndim for x in operands])
        return np.asarray(np.einsum(equation, *map(widened, operands), optimize=True))
