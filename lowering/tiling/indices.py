"""Symbolic integers: the sizes, offsets and addresses that tiling reasons about.

An `Index` is a polynomial over atoms, in a normal form, so that equal sizes compare equal however they were spelled.
Each carries an interval, which decides most minima and maxima as they are built.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from math import inf
from typing import TypeAlias


class Atom:
    """A factor of a polynomial. Atoms compare by their parts, and hash alike in every process."""

    __slots__ = ("_hash", "_identity", "high", "low", "parts", "proved")

    def __init__(self, identity: tuple[int, int], parts: tuple[Index, ...], low: float, high: float) -> None:
        self._identity, self.parts, self.low, self.high = identity, parts, low, high
        self._hash = hash((identity, parts))
        self.proved: dict[int, float] = {}
        """For 1 and -1, an upper bound on that multiple of it, once one has been sought."""

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and (self._identity, self.parts) == (other._identity, other.parts)

    def rebuilt(self, parts: list[Index]) -> Index:
        """This atom over other parts."""
        return Index.of(self)


class Symbol(Atom):
    """An integer that is known only at run time. Its magnitude is at most that of one of `within`, if there are any."""

    __slots__ = ("serial", "within")

    def __init__(self, serial: int, low: float = -inf, high: float = inf, within: tuple[Index, ...] = ()) -> None:
        super().__init__((0, 2 * serial), (), low, high)
        self.serial, self.within = serial, within


class Variable(Atom):
    """An integer that takes every value from 0 to below `extent`."""

    __slots__ = ("extent", "serial")
    KIND = 1

    def __init__(self, serial: int, extent: Index) -> None:
        super().__init__((self.KIND, 2 * serial), (extent,), 0, max(extent.high - 1, 0))
        self.serial, self.extent = serial, extent

    def rebuilt(self, parts: list[Index]) -> Index:
        return Index.of(type(self)(self.serial, *parts))


class Counter(Variable):
    """The number of iterations that a loop has finished."""

    __slots__ = ()
    KIND = 2


class Axis(Variable):
    """A direction in a kernel's space of elements."""

    __slots__ = ()
    KIND = 3


class DataIndex(Variable):
    """An index that is read from a tensor. It may have any of its values at each point of `axes`."""

    __slots__ = ("axes",)
    KIND = 6

    def __init__(self, serial: int, extent: Index, axes: frozenset[Axis]) -> None:
        super().__init__(serial, extent)
        self.axes = axes


class Extremum(Atom):
    """The greatest of its parts if `sign` is 1, the least if -1."""

    __slots__ = ("sign",)

    def __init__(self, sign: int, parts: tuple[Index, ...]) -> None:
        pick = max if sign > 0 else min
        super().__init__((4, 2 * sign), parts, pick(p.low for p in parts), pick(p.high for p in parts))
        self.sign = sign

    def rebuilt(self, parts: list[Index]) -> Index:
        return _extremum(self.sign, parts)


class Quotient(Atom):
    """A number that is not negative, divided by a positive one and rounded down."""

    __slots__ = ()

    def __init__(self, dividend: Index, divisor: Index) -> None:
        low = 0 if divisor.high == inf else max(dividend.low, 0) // max(divisor.high, 1)
        high = inf if dividend.high == inf else dividend.high // max(divisor.low, 1)
        super().__init__((5, 0), (dividend, divisor), low, high)

    def rebuilt(self, parts: list[Index]) -> Index:
        return parts[0] // parts[1]


Monomial: TypeAlias = tuple[Atom, ...]


class Index:
    """A sum of products of atoms, with integer coefficients."""

    __slots__ = ("_hash", "constant", "high", "low", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}
        self.constant: int | None = None if any(self.terms) else self.terms.get((), 0)
        """The value, if it is known at compile time."""
        self.low: float = 0
        self.high: float = 0
        for monomial, factor in self.terms.items():
            low, high = interval(monomial, factor)
            self.low += low
            self.high += high
        self._hash = hash(frozenset(self.terms.items()) if self.constant is None else self.constant)

    @staticmethod
    def of(value: Index | Atom | int) -> Index:
        if isinstance(value, Index):
            return value
        return _constant(value) if isinstance(value, int) else Index({(value,): 1})

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self.terms == other.terms if isinstance(other, Index) else other is not None and self.constant == other

    def __add__(self, other: Index | Atom | int) -> Index:
        other = Index.of(other)
        if not (self.terms and other.terms):
            return self if self.terms else other
        terms = dict(self.terms)
        for monomial, factor in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Index(terms)

    def __neg__(self) -> Index:
        return Index({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Index | Atom | int) -> Index:
        return self + -Index.of(other)

    def __mul__(self, other: Index | Atom | int) -> Index:
        other = Index.of(other)
        if 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        terms: dict[Monomial, int] = {}
        for right, b in other.terms.items():
            for left, a in self.terms.items():
                monomial = tuple(sorted(left + right, key=hash))
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Index(terms)

    def __floordiv__(self, other: Index | int) -> Index:
        """The quotient, where `self` is not negative and `other` is positive."""
        divisor = Index.of(other)
        whole, rest = self.split(divisor)
        if rest.low >= 0 and rest.high < max(divisor.low, 1):
            return whole
        return Index.of(Quotient(self, divisor))

    def ceil_div(self, other: Index | int) -> Index:
        return (self + other - 1) // other

    def split(self, divisor: Index) -> tuple[Index, Index]:
        """`whole` and `rest` such that `self` is `whole * divisor + rest`, dividing the terms that allow it."""
        if len(divisor.terms) != 1:
            return ZERO, self
        ((atoms, size),) = divisor.terms.items()
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            others = _without(monomial, atoms)
            if others is not None and (factor % size == 0 or not monomial):
                terms[others] = factor // size
        whole = Index(terms)
        return whole, self - whole * divisor

    def coefficient(self, atom: Atom) -> Index:
        """What `atom` is multiplied by."""
        return Index({tuple(a for a in m if a != atom): factor for m, factor in self.terms.items() if atom in m})

    @property
    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    @property
    def axes(self) -> frozenset[Axis]:
        own = frozenset(atom for atom in self.atoms if isinstance(atom, Axis))
        return own.union(*(atom.axes for atom in self.atoms if isinstance(atom, DataIndex)))

    def replace(self, values: Mapping[Axis, Index]) -> Index:
        """With values put in for some axes."""
        return self.map_atoms(lambda atom: values.get(atom, atom) if isinstance(atom, Axis) else atom)

    def map_atoms(self, change: Callable[[Atom], Index | Atom]) -> Index:
        return sum((product(map(change, monomial)) * factor for monomial, factor in self.terms.items()), ZERO)


def interval(monomial: Monomial, factor: int = 1) -> tuple[float, float]:
    """The least and greatest values of `factor` times `monomial`."""
    low = high = factor
    for atom in monomial:
        corners = [a * b if a and b else 0 for a in (low, high) for b in (atom.low, atom.high)]
        low, high = min(corners), max(corners)
    return low, high


@lru_cache(maxsize=1024, typed=True)
def _constant(value: int) -> Index:
    return Index({(): value})


ZERO, ONE = Index.of(0), Index.of(1)


def data_indices(index: Iterable[Index]) -> tuple[DataIndex, ...]:
    return tuple(dict.fromkeys(atom for each in index for atom in each.atoms if isinstance(atom, DataIndex)))


def product(factors: Iterable[Index | Atom | int]) -> Index:
    return reduce(Index.__mul__, factors, ONE)


def least(*values: Index | int) -> Index:
    return _extremum(-1, map(Index.of, values))


def greatest(*values: Index | int) -> Index:
    return _extremum(1, map(Index.of, values))


def clamp(value: Index, limit: Index) -> Index:
    """`value`, kept between 0 and `limit`."""
    return least(greatest(value, 0), limit)


def _extremum(sign: int, values: Iterable[Index]) -> Index:
    def beats(a: Index, b: Index) -> bool:
        return a == b or ((a - b) * sign).low >= 0

    kept: list[Index] = []
    for value in values:
        atom = next(value.atoms, None)
        nested = isinstance(atom, Extremum) and atom.sign == sign and value.terms == {(atom,): 1}
        for part in atom.parts if atom is not None and nested else (value,):
            if not any(beats(other, part) for other in kept):
                kept = [*(other for other in kept if not beats(part, other)), part]
    return kept[0] if len(kept) == 1 else Index.of(Extremum(sign, tuple(sorted(kept, key=hash))))


def _without(monomial: Monomial, atoms: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in atoms:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)
