"""Turns symbolic integers into sizes that a caller can work out from the arguments alone."""

from collections.abc import Callable
from functools import reduce
from math import inf

from ptoc.dialects.pto.program import Formula, Size
from ptoc.lowering.tiling.bounds import upper_bound
from ptoc.lowering.tiling.indices import (
    ZERO,
    Atom,
    Extremum,
    Index,
    Quotient,
    Symbol,
    Variable,
    greatest,
    interval,
    least,
    product,
)


def ceiling(value: Index) -> Index | None:
    """An upper bound of `value` in which only arguments occur, if one can be found."""
    if all(map(_is_known_to_caller, value.atoms)):
        return value
    bound = upper_bound(value)
    return _ceiling(value) if bound == inf else Index.of(int(max(bound, 0)))


def to_size(value: Index, leaf: Callable[[Atom], Size]) -> Size:
    """`leaf` gives the size of each symbol or variable."""

    def combine(operator: str, sizes: list[Size]) -> Size:
        # Balanced, so that a long sum does not nest deeply.
        half = len(sizes) // 2
        return Formula(operator, combine(operator, sizes[:half]), combine(operator, sizes[half:])) if half else sizes[0]

    def size_of(atom: Atom) -> Size:
        if isinstance(atom, Symbol | Variable):
            return leaf(atom)
        operator = ("max" if atom.sign > 0 else "min") if isinstance(atom, Extremum) else "div"
        return combine(operator, [to_size(part, leaf) for part in atom.parts])

    if value.constant is not None:
        return min(value.constant, (1 << 63) - 1)
    terms = [[factor] * (factor != 1 or not m) + [size_of(atom) for atom in m] for m, factor in value.terms.items()]
    return combine("add", [combine("mul", factors) for factors in terms])


def _is_known_to_caller(atom: Atom) -> bool:
    if isinstance(atom, Symbol | Variable):
        return isinstance(atom, Symbol) and atom.serial < 0
    return all(_is_known_to_caller(inner) for part in atom.parts for inner in part.atoms)


def _ceiling(value: Index) -> Index | None:
    bounds: list[Index] = []
    for monomial, factor in value.terms.items():
        if all(map(_is_known_to_caller, monomial)):
            bounds.append(Index({monomial: factor}))
        elif (high := interval(monomial, factor)[1]) < inf:
            bounds.append(Index.of(int(high)))
        elif len(monomial) == 1:
            if (bound := _atom_ceiling(monomial[0], 1 if factor > 0 else -1)) is None:
                return None
            bounds.append(bound * abs(factor))
        else:
            if (sizes := _all([_magnitude(Index.of(atom)) for atom in monomial])) is None:
                return None
            bounds.append(product(sizes) * abs(factor))
    return reduce(Index.__add__, bounds, ZERO)


def _atom_ceiling(atom: Atom, sign: int) -> Index | None:
    """An upper bound of `sign` times `atom`."""
    match atom:
        case Extremum():
            bounds = [_ceiling(part * sign) for part in atom.parts]
            if atom.sign != sign:
                found = [bound for bound in bounds if bound is not None]
                return least(*found) if found else None
        case Variable():
            bounds = [_ceiling(atom.extent)]
        case Quotient():
            dividend, divisor = _ceiling(atom.parts[0]), atom.parts[1].constant
            return None if dividend is None else greatest(dividend, 0) // (divisor or 1)
        case _:
            bounds = [_magnitude(part) for part in atom.within] if isinstance(atom, Symbol) else []
    found = _all(bounds)
    return greatest(*found) if found else None


def _magnitude(value: Index) -> Index | None:
    bounds = _all([_ceiling(value), _ceiling(-value)])
    return None if bounds is None else greatest(*bounds)


def _all(bounds: list[Index | None]) -> list[Index] | None:
    found = [bound for bound in bounds if bound is not None]
    return found if len(found) == len(bounds) else None
