"""Dimensions: numbers, or symbols for sizes that are only known at run time.

Arithmetic keeps symbols in a canonical polynomial form, so `a * b * 6 // (b * 2) == a * 3`.
Two symbols compare equal only when they are sure to have the same value.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from math import inf
from typing import TypeAlias

__all__ = ["as_size", "bounds", "broadcast", "maximum", "may_equal", "minimum", "product"]

_Monomial: TypeAlias = "frozenset[tuple[Symbol, int]]"
_Terms: TypeAlias = "dict[_Monomial, int]"

_ONE: _Monomial = frozenset()
# Past these, an expression becomes a fresh symbol: comparing stays cheap in any graph.
_MAX_TERMS = 8
_MAX_DEPTH = 12


class Symbol:
    """An unknown integer within bounds.

    The name is only a label. Exporters reuse names for unrelated sizes, so it proves nothing.
    """

    __slots__ = ("_depth", "_hash", "_key", "_terms", "lower", "name", "upper")

    def __init__(self, name: str = "", lower: float = 0, upper: float = inf) -> None:
        self.name = name
        self.lower = lower
        self.upper = upper
        self._key: Hashable = object()
        self._hash = hash(self._key)
        self._terms: _Terms | None = None
        self._depth = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self._hash == other._hash and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type[Symbol], tuple[str, float, float]]:
        # Its relations to other symbols mean nothing in another process.
        return Symbol, (self.name, self.lower, self.upper)

    def __repr__(self) -> str:
        return self.name or self.range_text()

    def range_text(self) -> str:
        """The bounds, as in `2..8` or `4..`; `?` when there are none."""
        lower = str(int(self.lower)) if self.lower > 0 else ""
        upper = str(int(self.upper)) if self.upper < inf else ""
        return f"{lower}..{upper}" if lower or upper else "?"

    def __add__(self, other: Dim) -> Dim:
        if other == 0:
            return self
        terms = dict(_terms_of(self))
        for monomial, factor in _terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        lower, upper = bounds(other)
        return _polynomial(terms, self.lower + lower, self.upper + upper)

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        terms: _Terms = {}
        for left, left_factor in _terms_of(self).items():
            for right, right_factor in _terms_of(other).items():
                powers = Counter(dict(left)) + Counter(dict(right)) if right else dict(left)
                monomial = frozenset(powers.items())
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        corners = [a * b if a and b else 0 for a in bounds(self) for b in bounds(other)]
        return _polynomial(terms, min(corners), max(corners))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)


Dim: TypeAlias = int | Symbol


def bounds(dim: Dim) -> tuple[float, float]:
    """The least and the greatest value that a dimension can have."""
    return (dim.lower, dim.upper) if isinstance(dim, Symbol) else (dim, dim)


def as_size(dim: Dim) -> Dim:
    """The same value, now known to be a size and so not negative."""
    if isinstance(dim, Symbol) and dim.lower < 0:
        return _derived(dim._key, dim._depth, 0, dim.upper, dim._terms)
    return dim


def may_equal(a: Dim, b: Dim) -> bool:
    """False only when the two are sure to differ."""
    (a_lower, a_upper), (b_lower, b_upper) = bounds(a), bounds(b)
    return a_lower <= b_upper and b_lower <= a_upper


def product(sizes: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for size in sizes:
        total = total * size
    return total


def minimum(a: Dim, b: Dim) -> Dim:
    (a_lower, a_upper), (b_lower, b_upper) = bounds(a), bounds(b)
    if a == b or a_upper <= b_lower:
        return a
    if b_upper <= a_lower:
        return b
    key = ("min", frozenset((a, b)))
    return _derived(key, _depth_above((a, b)), min(a_lower, b_lower), min(a_upper, b_upper))


def maximum(a: Dim, b: Dim) -> Dim:
    return -minimum(-a, -b)


def broadcast(a: Dim, b: Dim) -> Dim | None:
    """The size that broadcasting gives, or None where the two cannot be broadcast."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not isinstance(a, Symbol):
        return a if may_equal(a, b) or may_equal(b, 1) else None
    if not isinstance(b, Symbol):
        return broadcast(b, a)
    members = _broadcast_members(a) | _broadcast_members(b)
    depth = _depth_above(members) if len(members) <= _MAX_TERMS else _MAX_DEPTH + 1
    name = a.name if a.name == b.name else ""
    lower, upper = min(a.lower, b.lower), max(a.upper, b.upper)
    return _derived(("broadcast", members), depth, lower, upper, name=name)


def _broadcast_members(symbol: Symbol) -> frozenset[Symbol]:
    match symbol._key:
        case ("broadcast", frozenset() as members):
            return members
    return frozenset((symbol,))


def _terms_of(dim: Dim) -> _Terms:
    if not isinstance(dim, Symbol):
        return {_ONE: int(dim)}
    return dim._terms or {frozenset(((dim, 1),)): 1}


def _depth_above(dims: Iterable[Dim]) -> int:
    return 1 + max((dim._depth for dim in dims if isinstance(dim, Symbol)), default=0)


def _derived(
    key: Hashable,
    depth: int,
    lower: float,
    upper: float,
    terms: _Terms | None = None,
    name: str = "",
) -> Dim:
    if lower == upper:
        return int(lower)
    # Dropping huge bounds keeps repeated squaring from growing numbers without end.
    symbol = Symbol(name, lower if abs(lower) < 2**63 else -inf, upper if upper < 2**63 else inf)
    if depth <= _MAX_DEPTH:
        symbol._key, symbol._hash, symbol._depth, symbol._terms = key, hash(key), depth, terms
    return symbol


def _polynomial(terms: _Terms, lower: float, upper: float) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    atoms = [pair for monomial in terms for pair in monomial]
    if not atoms:
        return terms.get(_ONE, 0)
    if len(atoms) == 1 == atoms[0][1] and list(terms.values()) == [1]:
        return atoms[0][0]
    simple = len(atoms) <= 4 * _MAX_TERMS and all(abs(f) < 2**64 for f in terms.values())
    depth = _depth_above(atom for atom, _ in atoms) if simple else _MAX_DEPTH + 1
    return _derived(frozenset(terms.items()), depth, lower, upper, terms)


def _floor_divide(a: Dim, b: Dim) -> Dim:
    if b == 1:
        return a
    if a == b:
        return 1
    lower, upper = bounds(a)
    if isinstance(b, Symbol) or b < 0:
        lower, upper = (0, upper) if lower >= 0 and bounds(b)[0] >= 0 else (-inf, inf)
    else:
        lower, upper = (end if abs(end) == inf else end // b for end in (lower, upper))
    quotient = _divide_terms(_terms_of(a), _terms_of(b))
    if quotient is not None:
        return _polynomial(quotient, lower, upper)
    return _derived(("//", a, b), _depth_above((a, b)), lower, upper)


def _divide_terms(dividend: _Terms, divisor: _Terms) -> _Terms | None:
    """The floor of the quotient, where a one-term divisor divides every symbolic term."""
    if len(divisor) > 1:
        return None
    ((monomial, factor),) = divisor.items()
    removed = Counter(dict(monomial))
    quotient: _Terms = {}
    for term, coefficient in dividend.items():
        powers = Counter(dict(term))
        if not removed <= powers or (term and coefficient % factor):
            return None
        quotient[frozenset((powers - removed).items())] = coefficient // factor
    return quotient
