"""What can be proved about sizes at one point of a kernel, from the loops and branches around it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Atom, Kind, Size
from ptoc.frontend.tracing.samples import samples_within

_STEPS = 400
"""How many substitutions one question may take. Giving up costs a run-time `min`, never a wrong answer."""
_SHORT = 40
"""The length of a formula that is sooner searched than sampled."""


@dataclass(frozen=True)
class Facts:
    """The first and last value of each loop index in scope, and sizes that are known not to be negative.

    Any other variable is a datum, or an argument's extent, of which only the sign is known.
    """

    ranges: Mapping[str, tuple[Size, Size]] = field(default_factory=dict[str, tuple[Size, Size]])
    not_negative: tuple[Size, ...] = ()
    unforeseeable: frozenset[str] = frozenset()
    """The indices of the loops whose ranges depend on data."""

    def with_index(self, name: str, first: Size, last: Size, *given_by: Size) -> Facts:
        """Its values may also depend on the sizes that they are `given_by`."""
        names = self.unforeseeable | ({name} if self.depend_on_data(first, last, *given_by) else set[str]())
        return Facts({**self.ranges, name: (first, last)}, self.not_negative, names).given(
            algebra.at_least(last, first)
        )

    def depend_on_data(self, *sizes: Size) -> bool:
        """Whether any of `sizes` cannot be worked out before the call."""
        atoms = (atom for size in sizes for atom in algebra.atoms_of(size))
        return any(atom.data or not self.unforeseeable.isdisjoint(atom.variables) for atom in atoms)

    def given(self, condition: Size) -> Facts:
        return Facts(self.ranges, (*self.not_negative, *self._consequences(condition)), self.unforeseeable)

    def _consequences(self, condition: Size) -> list[Size]:
        if (atom := algebra.as_atom(condition)) is None:
            return []
        operand = atom.operands[0]
        match atom.kind:
            case Kind.NOT_NEGATIVE:
                return [operand]
            case Kind.ZERO:
                return [operand, -operand]
            case Kind.NOT_ZERO:
                return [gap - 1 for gap in (operand, -operand) if self.at_least(gap, 0)]
            case Kind.BOTH:
                return [fact for part in atom.operands for fact in self._consequences(part)]
            case _:
                return []

    def at_least(self, a: Size, b: Size) -> bool:
        """Whether `a >= b` is certain."""
        if isinstance(gap := a - b, int):
            return gap >= 0
        related = (fact for fact in self.not_negative if algebra.variables_of(fact) & algebra.variables_of(gap))
        return any(_Search(self).is_not_negative(gap - fact) for fact in (0, *related))

    def proves(self, condition: Size) -> bool:
        if (atom := algebra.as_atom(condition)) is None:
            return condition == 1
        operand = atom.operands[0]
        match atom.kind:
            case Kind.NOT_NEGATIVE:
                return self.at_least(operand, 0)
            case Kind.ZERO:
                return self.at_least(operand, 0) and self.at_least(0, operand)
            case Kind.NOT_ZERO:
                return self.at_least(operand, 1) or self.at_least(-1, operand)
            case Kind.BOTH:
                return all(map(self.proves, atom.operands))
            case _:
                return any(map(self.proves, atom.operands))

    def minimum(self, a: Size, b: Size) -> Size:
        if self.not_negative and self.depend_on_data(a, b):  # memory is sized by the formula alone, so keep its cap
            return Facts(self.ranges, (), self.unforeseeable).minimum(a, b)
        if isinstance(b, int):
            a, b = b, a  # of two equal sizes, a constant is the more useful
        return a if self.at_least(b, a) else b if self.at_least(a, b) else algebra.minimum(a, b)

    def maximum(self, a: Size, b: Size) -> Size:
        if isinstance(b, int):
            a, b = b, a
        return a if self.at_least(a, b) else b if self.at_least(b, a) else algebra.maximum(a, b)

    def clamp(self, size: Size, low: Size, high: Size) -> Size:
        return self.maximum(self.minimum(size, high), low)

    def ceiling(self, size: Size) -> Size | None:
        """An upper bound on `size` that depends on no loop index and no data, if one can be found."""
        floor = _Search(self).floor(-size, lambda atom: atom.depth > 0)
        return None if floor is None else -floor


class _Search:
    """Finds a lower bound by replacing one atom after another with its own bounds, innermost first."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._steps = _STEPS

    def is_not_negative(self, size: Size) -> bool:
        if self._is_refuted(size):
            return False
        floor = self.floor(size, lambda _: True)
        return isinstance(floor, int) and floor >= 0

    def _is_refuted(self, size: Size) -> bool:
        is_long = not isinstance(size, int) and len(size.text) > _SHORT
        return is_long and samples_within(*self._facts.ranges.items()).have_negative(size)

    def floor(self, size: Size, is_unwanted: Callable[[Atom], bool]) -> Size | None:
        unwanted = [atom for atom in algebra.atoms_of(size) if is_unwanted(atom)]
        if not unwanted:
            return size
        self._steps -= 1
        if self._steps < 0:
            return None
        atom = max(unwanted, key=lambda atom: (atom.depth, atom.kind is not Kind.VARIABLE, len(atom.text)))
        factor, rest = _split(size, atom)
        if atom in algebra.atoms_of(factor):
            return None
        rises = self.is_not_negative(factor)
        if not rises and not self.is_not_negative(-factor):
            return None

        def at(values: Iterable[Size]) -> list[Size | None]:
            return [self.floor(factor * value + rest, is_unwanted) for value in values]

        operands = atom.operands
        match atom.kind:
            case Kind.VARIABLE if atom.text in self._facts.ranges:
                return _best(at([self._facts.ranges[atom.text][not rises]]))
            case Kind.VARIABLE if atom.datum is not None:
                return _best(at([0] if rises and not atom.datum.is_signed else []))
            case Kind.VARIABLE:
                return _best(at([0] if rises and atom.depth == 0 else []))
            case Kind.MINIMUM | Kind.MAXIMUM:
                return (_worst if rises == (atom.kind is Kind.MINIMUM) else _best)(at(operands))
            case Kind.SELECT:
                return _worst(at(operands[1:]))
            case Kind.REMAINDER:
                highs = [operands[1] - 1, *operands[:1] * self.is_not_negative(operands[0])]
                return _best(at([0] if rises else highs))
            case Kind.QUOTIENT:
                dividend, divisor = operands
                signed = self.is_not_negative(dividend)
                floors = at([0 if rises else dividend] if signed else [])
                if isinstance(divisor, int):
                    multiple = dividend - divisor + 1 if rises else dividend
                    scaled = self.floor(factor * multiple + rest * divisor, is_unwanted)
                    floors.append(None if scaled is None else algebra.ceil_quotient(scaled, divisor))
                return _best(floors)
            case _:
                return _best(at([int(not rises)]))


def _split(size: Size, atom: Atom) -> tuple[Size, Size]:
    """The `factor` and `rest` with `size == factor * atom + rest`."""
    terms = algebra.terms_of(size).items()
    with_atom = [(monomial, monomial.index(atom), factor) for monomial, factor in terms if atom in monomial]
    return (
        algebra.total((monomial[:at] + monomial[at + 1 :], factor) for monomial, at, factor in with_atom),
        algebra.total(term for term in terms if atom not in term[0]),
    )


def _best(floors: Sequence[Size | None]) -> Size | None:
    """The greatest of several lower bounds on one value."""
    found = [floor for floor in floors if floor is not None]
    return reduce(algebra.maximum, found) if found else None


def _worst(floors: Sequence[Size | None]) -> Size | None:
    """A lower bound on a value that is one of several."""
    found = [floor for floor in floors if floor is not None]
    return reduce(algebra.minimum, found) if len(found) == len(floors) else None
