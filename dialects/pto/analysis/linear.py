"""Offsets as sums of run-time values with constant factors, so that two of them can be subtracted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final, TypeAlias

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ptoc.dialects.building import Index, constant_of, folded
from ptoc.dialects.pto.analysis.ranges import Range, range_of
from ptoc.dialects.pto.handles import Numbers


@dataclass(frozen=True)
class Linear:
    """`constant`, plus each value of `terms` times its factor."""

    constant: int = 0
    terms: frozenset[tuple[SSAValue, int]] = frozenset()

    @staticmethod
    def of(number: Index | Linear) -> Linear:
        if isinstance(number, Linear):
            return number
        number = folded(number)
        return Linear(number) if isinstance(number, int) else Linear(0, frozenset([(number, 1)]))

    def __add__(self, other: Linear) -> Linear:
        terms = dict(self.terms)
        for value, factor in other.terms:
            terms[value] = terms.get(value, 0) + factor
        return Linear(self.constant + other.constant, frozenset(term for term in terms.items() if term[1]))

    def __sub__(self, other: Linear) -> Linear:
        return self + other * -1

    def __mul__(self, scale: int) -> Linear:
        terms = frozenset((value, factor * scale) for value, factor in self.terms if scale)
        return Linear(self.constant * scale, terms)

    @property
    def variation(self) -> Range:
        """The range of the terms, without the constant."""
        total = Range.exactly(0)
        for value, factor in self.terms:
            total = total.plus(range_of(value).times(Range.exactly(factor)))
        return total

    def expanded(self, depth: int = 8) -> Linear:
        """The same number, with the sums and products that compute its terms multiplied out."""
        total = Linear(self.constant)
        for value, factor in self.terms:
            parts = _parts(value) if depth else None
            total += (Linear.of(value) if parts is None else parts.expanded(depth - 1)) * factor
        return total


def _parts(value: SSAValue) -> Linear | None:
    match op := value.owner:
        case arith.AddiOp():
            return Linear.of(op.lhs) + Linear.of(op.rhs)
        case arith.SubiOp():
            return Linear.of(op.lhs) - Linear.of(op.rhs)
        case arith.MuliOp() if (scale := constant_of(op.rhs)) is not None:
            return Linear.of(op.lhs) * scale
        case arith.MuliOp() if (scale := constant_of(op.lhs)) is not None:
            return Linear.of(op.rhs) * scale
        case arith.MaxSIOp() if range_of(op.lhs).low >= range_of(op.rhs).high:
            return Linear.of(op.lhs)
        case _:
            return None


Symbolic: TypeAlias = SSAValue | Linear | None
"""A number that is known only at run time. None is one that is not linear."""


def _add(a: Symbolic | int, b: Symbolic | int) -> Symbolic | int:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    return None if a is None or b is None else Linear.of(a) + Linear.of(b)


def _mul(a: Symbolic | int, b: Symbolic | int) -> Symbolic | int:
    scale, other = (a, b) if isinstance(a, int) else (b, a)
    if not isinstance(scale, int):
        return None
    if scale == 0 or isinstance(other, int):
        return scale * other if isinstance(other, int) else 0
    return other if scale == 1 or other is None else Linear.of(other) * scale


SYMBOLIC: Final = Numbers[Symbolic](_add, _mul, lambda value: value)
SYMBOLIC_BYTES: Final = replace(SYMBOLIC, addresses_bytes=True)
