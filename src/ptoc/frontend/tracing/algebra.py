"""Integer expressions over argument sizes, loop indices and data, in a normal form so that equal ones compare equal.

A `Size` is a plain `int` whenever its value is known. A condition is a size that is 0 or 1.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Kind(Enum):
    """What an atom computes. Each value is how it prints."""

    VARIABLE = "{}"
    QUOTIENT = "({} // {})"
    REMAINDER = "({} % {})"
    MINIMUM = "min({}, {})"
    MAXIMUM = "max({}, {})"
    SELECT = "({1} if {0} else {2})"
    NOT_NEGATIVE = "({} >= 0)"
    ZERO = "({} == 0)"
    NOT_ZERO = "({} != 0)"
    BOTH = "({} and {})"
    EITHER = "({} or {})"


_CONDITIONS = frozenset({Kind.NOT_NEGATIVE, Kind.ZERO, Kind.NOT_ZERO, Kind.BOTH, Kind.EITHER})


class Datum(NamedTuple):
    """What is known of a variable that is read from a tensor."""

    scope: Any
    """Where it is read."""
    bits: int
    is_signed: bool


class Atom:
    """A variable, or an operation that sums and products cannot express. Its text is its identity."""

    __slots__ = ("data", "datum", "depth", "kind", "operands", "text", "variables")

    def __init__(
        self, kind: Kind, *operands: Size, name: str = "", depth: float = 0, datum: Datum | None = None
    ) -> None:
        self.kind, self.operands, self.datum = kind, operands, datum
        self.data: frozenset[Datum] = frozenset([datum] if datum else []).union(*map(data_of, operands))
        self.text = name or kind.value.format(*(f"({_text(x)})" if _is_sum(x) else _text(x) for x in operands))
        self.depth: float = max([depth, *map(depth_of, operands)])
        """How many loops deep its innermost index is; 0 if it depends on argument sizes only.

        Data count half a loop deeper than where they are read, since they may bound a loop that begins there.
        """
        self.variables: frozenset[str] = frozenset([name] if name else []).union(*map(variables_of, operands))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __lt__(self, other: Atom) -> bool:
        return self.text < other.text


Monomial: TypeAlias = tuple[Atom, ...]


class Polynomial:
    """A sum of products of atoms that is not a constant."""

    __slots__ = ("terms", "text")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (not term[0], term[0])))
        self.text = " + ".join(_term_text(*term) for term in self.terms.items()).replace("+ -", "- ")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        """As the user would write it: without the numbers that keep variables of one name apart."""
        return re.sub(r"#\d+", "", self.text)

    def __add__(self, other: Size) -> Size:
        return total([*self.terms.items(), *terms_of(other).items()])

    def __mul__(self, other: Size) -> Size:
        right = terms_of(other).items()
        return total((tuple(sorted(a + b)), m * n) for a, m in self.terms.items() for b, n in right)

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


Size: TypeAlias = int | Polynomial


def _term_text(monomial: Monomial, factor: int) -> str:
    product = "*".join(atom.text for atom in monomial)
    return {1: product, -1: f"-{product}"}.get(factor, f"{factor}*{product}") if product else str(factor)


def _text(size: Size) -> str:
    return size.text if isinstance(size, Polynomial) else str(size)


def _is_sum(size: Size) -> bool:
    return len(terms_of(size)) > 1


def terms_of(size: Size) -> Mapping[Monomial, int]:
    return size.terms if isinstance(size, Polynomial) else {(): size}


def total(terms: Iterable[tuple[Monomial, int]]) -> Size:
    sums: dict[Monomial, int] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, 0) + factor
    kept = {monomial: factor for monomial, factor in sums.items() if factor}
    return Polynomial(kept) if any(kept) else kept.get((), 0)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def atoms_of(size: Size) -> list[Atom]:
    return [atom for monomial in terms_of(size) for atom in monomial]


def as_atom(size: Size) -> Atom | None:
    """The atom that is the whole of `size`, if there is one."""
    atoms = atoms_of(size)
    return atoms[0] if len(atoms) == 1 and terms_of(size) == {(atoms[0],): 1} else None


def depth_of(size: Size) -> float:
    return max((atom.depth for atom in atoms_of(size)), default=0)


def variables_of(size: Size) -> frozenset[str]:
    return frozenset[str]().union(*(atom.variables for atom in atoms_of(size)))


def data_of(size: Size) -> frozenset[Datum]:
    return frozenset[Datum]().union(*(atom.data for atom in atoms_of(size)))


def variable(name: str, depth: float = 0, datum: Datum | None = None) -> Polynomial:
    return Polynomial({(Atom(Kind.VARIABLE, name=name, depth=depth, datum=datum),): 1})


def is_modest(size: Size) -> bool:
    """Whether it can overflow only for values that are too large to be sizes or indices."""
    terms = terms_of(size)
    return max(map(len, terms)) <= 3 and sum(map(abs, terms.values())) < 2**31


def may_overflow(size: Size) -> bool:
    """Whether some data may take it past 64 bits, so that what has been proved of it is false."""

    def bits(size: Size) -> int:
        return max(factor.bit_length() + sum(map(of_atom, monomial)) for monomial, factor in terms_of(size).items())

    def of_atom(atom: Atom) -> int:
        return atom.datum.bits if atom.datum else max(map(bits, atom.operands), default=32)

    return bool(data_of(size)) and bits(size) > 60


def _apply(kind: Kind, *operands: Size) -> Size:
    return Polynomial({(Atom(kind, *operands),): 1})


def exact_quotient(a: Size, b: Size) -> Size | None:
    """`a / b` if `b` is a single term that divides each term of `a`."""
    if len(terms_of(b)) != 1 or b == 0:
        return 1 if a == b != 0 else None
    [(divisors, scale)] = terms_of(b).items()
    terms: list[tuple[Monomial, int]] = []
    for monomial, factor in terms_of(a).items():
        rest = list(monomial)
        if factor % scale or (factor and any(rest.count(atom) < divisors.count(atom) for atom in divisors)):
            return None
        for atom in divisors if factor else ():
            rest.remove(atom)
        terms.append((tuple(rest), factor // scale))
    return total(terms)


def quotient(a: Size, b: Size) -> Size:
    """`a // b` for a positive `b`."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    exact = exact_quotient(a, b)
    return _apply(Kind.QUOTIENT, a, b) if exact is None else exact


def ceil_quotient(a: Size, b: Size) -> Size:
    exact = exact_quotient(a, b)
    return quotient(a + b - 1, b) if exact is None else exact


def remainder(a: Size, b: Size) -> Size:
    """`a % b` for a positive `b`."""
    if isinstance(a, int) and isinstance(b, int):
        return a % b
    return _apply(Kind.REMAINDER, a, b) if exact_quotient(a, b) is None else 0


def minimum(a: Size, b: Size) -> Size:
    if isinstance(gap := b - a, int):
        return a if gap >= 0 else b
    return _apply(Kind.MINIMUM, *sorted((a, b), key=_text))


def maximum(a: Size, b: Size) -> Size:
    if isinstance(gap := b - a, int):
        return b if gap >= 0 else a
    return _apply(Kind.MAXIMUM, *sorted((a, b), key=_text))


def select(condition: Size, a: Size, b: Size) -> Size:
    if isinstance(condition, int) or a == b:
        return a if condition else b
    if (a, b) in ((1, 0), (0, 1)):
        return condition if a else negation(condition)
    return _apply(Kind.SELECT, condition, a, b)


def at_least(a: Size, b: Size) -> Size:
    gap = a - b
    return int(gap >= 0) if isinstance(gap, int) else _apply(Kind.NOT_NEGATIVE, gap)


def equal(a: Size, b: Size) -> Size:
    gap = a - b
    return int(gap == 0) if isinstance(gap, int) else _apply(Kind.ZERO, gap)


def both(a: Size, b: Size) -> Size:
    if isinstance(a, int) or isinstance(b, int):
        return a * b
    return _apply(Kind.BOTH, a, b)


def either(a: Size, b: Size) -> Size:
    if isinstance(a, int) or isinstance(b, int):
        return 1 if 1 in (a, b) else a + b
    return _apply(Kind.EITHER, a, b)


def is_condition(size: Size) -> bool:
    atom = as_atom(size)
    return atom is not None and atom.kind in _CONDITIONS


def truth(size: Size) -> Size:
    """The condition that `size` is not zero."""
    return size if is_condition(size) else negation(equal(size, 0))


def negation(condition: Size) -> Size:
    if (atom := as_atom(condition)) is None:
        return 1 - condition
    match atom.kind:
        case Kind.NOT_NEGATIVE:
            return at_least(-1, atom.operands[0])
        case Kind.ZERO:
            return _apply(Kind.NOT_ZERO, *atom.operands)
        case Kind.NOT_ZERO:
            return _apply(Kind.ZERO, *atom.operands)
        case Kind.BOTH:
            return either(*map(negation, atom.operands))
        case _:
            return both(*map(negation, atom.operands))


Function: TypeAlias = Callable[[Size], Size] | Callable[[Size, Size], Size] | Callable[[Size, Size, Size], Size]

_CONSTRUCTORS: Mapping[Kind, Function] = {
    Kind.QUOTIENT: lambda a, b: quotient(a, max(b, 1) if isinstance(b, int) else b),
    Kind.REMAINDER: lambda a, b: remainder(a, max(b, 1) if isinstance(b, int) else b),
    Kind.MINIMUM: minimum,
    Kind.MAXIMUM: maximum,
    Kind.SELECT: select,
    Kind.NOT_NEGATIVE: lambda gap: at_least(gap, 0),
    Kind.ZERO: lambda gap: equal(gap, 0),
    Kind.NOT_ZERO: lambda gap: negation(equal(gap, 0)),
    Kind.BOTH: both,
    Kind.EITHER: either,
}


def substitute(size: Size, values: Mapping[str, Size]) -> Size:
    """`size` with `values` in place of the variables of those names."""

    def replaced(atom: Atom) -> Size:
        if atom.variables.isdisjoint(values):
            return Polynomial({(atom,): 1})
        if atom.kind is Kind.VARIABLE:
            return values[atom.text]
        return _CONSTRUCTORS[atom.kind](*(substitute(operand, values) for operand in atom.operands))

    return sum(product([factor, *map(replaced, monomial)]) for monomial, factor in terms_of(size).items())


def _positive(divisor: Any) -> Any:
    """A divisor is known to be positive wherever the kernel uses the result; this covers everywhere else."""
    return np.maximum(divisor, 1)


_EVALUATE: Mapping[Kind, Callable[[Sequence[Any]], Any]] = {
    Kind.QUOTIENT: lambda x: x[0] // _positive(x[1]),
    Kind.REMAINDER: lambda x: x[0] % _positive(x[1]),
    Kind.MINIMUM: lambda x: np.minimum(x[0], x[1]),
    Kind.MAXIMUM: lambda x: np.maximum(x[0], x[1]),
    Kind.SELECT: lambda x: x[2] + x[0] * (x[1] - x[2]),
    Kind.NOT_NEGATIVE: lambda x: x[0] >= 0,
    Kind.ZERO: lambda x: x[0] == 0,
    Kind.NOT_ZERO: lambda x: x[0] != 0,
    Kind.BOTH: lambda x: np.minimum(x[0], x[1]),
    Kind.EITHER: lambda x: np.maximum(x[0], x[1]),
}


def evaluate(size: Size, values: Mapping[str, Any], known: dict[Atom, Any] | None = None) -> Any:
    """The value of `size`, given an integer or an array of them for each variable. It adds to the `known` atoms."""
    known = {} if known is None else known

    def value_of(atom: Atom) -> Any:
        if atom.kind is Kind.VARIABLE:
            return values[atom.text]
        if atom not in known:
            known[atom] = _EVALUATE[atom.kind]([evaluate(operand, values, known) for operand in atom.operands])
        return known[atom]

    return sum(math.prod(map(value_of, monomial), start=factor) for monomial, factor in terms_of(size).items())
