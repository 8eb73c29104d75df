"""Python's operators on integers, where index arithmetic can give the same values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.bounds import Facts
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import active_trace, current_trace

OnSizes: TypeAlias = Callable[[Size, Size], Size | None]
"""An operation in index arithmetic. It gives None where that would differ from Python."""


def known_facts() -> Facts:
    return Facts() if (trace := active_trace()) is None else trace.facts


def _flooring(on_positive: Callable[[Size, Size], Size], *, sign: int) -> OnSizes:
    def divide(a: Size, b: Size) -> Size | None:
        holds = bool if isinstance(b, int) else current_trace().holds
        if holds(algebra.at_least(b, 1)):
            return on_positive(a, b)
        if holds(algebra.at_least(-1, b)):
            return on_positive(-a, -b) * sign
        if holds(algebra.truth(b)):
            return None
        if current_trace().ensures(algebra.at_least(b, 1), "a divisor that comes from data must be positive here"):
            return on_positive(a, b)
        raise error(f"cannot divide by {b}, which is zero here; put the division under an `if`")

    return divide


floor_quotient, floor_remainder = _flooring(algebra.quotient, sign=1), _flooring(algebra.remainder, sign=-1)


def power(base: Size, exponent: Size) -> Size | None:
    return algebra.product([base] * exponent) if isinstance(exponent, int) and 0 <= exponent <= 8 else None


def bitwise(on_conditions: Callable[[Size, Size], Size]) -> OnSizes:
    def combine(a: Size, b: Size) -> Size | None:
        if all(size in (0, 1) or algebra.is_condition(size) for size in (a, b)):
            return on_conditions(a, b)
        if on_conditions is algebra.both and isinstance(b, int) and b > 0 and b & (b + 1) == 0:
            return algebra.remainder(a, b + 1)
        return None

    return combine


def shift(apply: Callable[[Size, Size], Size]) -> OnSizes:
    return lambda a, count: apply(a, 1 << count) if isinstance(count, int) and 0 <= count < 62 else None


def is_within(size: Size, bound: int) -> bool:
    """Whether its magnitude is at most `bound`, in this call and in each that reuses its trace."""
    trace = current_trace()
    message = f"a number that comes from data is beyond {bound}, too large to compute this fraction as Python does"
    for side in (size, -size):
        ceiling = trace.facts.ceiling(side)
        is_bounded = ceiling is not None and trace.holds(algebra.at_least(bound, ceiling))
        if not (is_bounded or trace.ensures(algebra.at_least(bound, side), message)):
            return False
    return True


def cannot_overflow(size: Size) -> bool:
    terms = algebra.terms_of(size)
    degree, weight = max(map(len, terms)), sum(map(abs, terms.values()))
    if degree == 0 or active_trace() is None or (degree == 1 and weight < 2**20):
        return True
    if known_facts().depend_on_data(size):
        return algebra.is_modest(size)
    bound = int((2**62 // weight) ** (1 / degree))
    factors = (algebra.Polynomial({(atom,): 1}) for atom in set(algebra.atoms_of(size)))
    return bound > 0 and all(current_trace().scope.sees(x) and is_within(x, bound) for x in factors)
