"""Finds a formula in f32 for a number that Python computes in double precision, with the same result after rounding."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from ptoc.frontend.language.symbolic import Deferred, Symbolic, SymbolicScalar, ratio_of, scalar
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.operators import is_within
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.ratios import Ratio
from ptoc.frontend.tracing.tables import Point, Table
from ptoc.frontend.tracing.trace import current_trace

EXACT_IN_F32: Final = 2**24
_MOST_ROUNDINGS: Final = 8
"""A ratio of two 24-bit numbers is further than this many roundings of a double from any tie between two f32."""


class Formula(NamedTuple):
    """An elementwise function in f32, of constants, symbolic integers and other formulas."""

    function: str
    operands: tuple[object, ...]


def in_f32(number: Deferred) -> object:
    """A constant or a `Formula`."""
    if (formula := _proved(number, 1)) is not None:
        return formula
    table = number.table()
    if any(isinstance(value, complex) for value in table.rows.values()):
        raise error(f"{number.text} is a complex number, which no tensor can hold")
    ratio = ratio_of(number)
    if table.names and ratio is not None and _is_small(ratio):
        differs = Table.of(number.text, lambda point: _differs(number, ratio, point), number.variables)
        if not any(differs.rows.values()):
            return _quotient(ratio)
    return table.choice(_choice)


def _proved(number: Any, guard: Size) -> object | None:
    """A formula that rounds once, and so is right for any sizes. Its value matters only where `guard` holds."""
    if not isinstance(number, Deferred):
        return number
    name, operands, ratio = number.function, number.operands, ratio_of(number)

    def holds(condition: Size) -> bool:
        message = "Python cannot compute this number for these data: it divides by zero, or needs a negative's root"
        return current_trace().ensures(algebra.either(algebra.negation(guard), condition), message)

    if name == "where" and isinstance(test := operands[0], SymbolicScalar):
        a = _proved(operands[1], algebra.both(guard, test.size))
        b = _proved(operands[2], algebra.both(guard, algebra.negation(test.size)))
        return None if a is None or b is None else _choice(test.size, a, b)
    if name in ("minimum", "maximum", "identity") or (name == "mul" and any(map(_is_power_of_two, operands))):
        parts = [_proved(operand, guard) for operand in operands]
        is_nan = any(isinstance(part, float) and math.isnan(part) for part in parts)
        return None if is_nan or any(part is None for part in parts) else Formula(name, tuple(parts))
    if name == "sqrt" and (root := ratio_of(operands[0])) is not None and root[1:] == (1, 0):
        return Formula(name, (scalar(root.top),)) if _is_small(root) and holds(algebra.at_least(root.top, 0)) else None
    if ratio is not None and ratio.roundings <= _MOST_ROUNDINGS and _is_small(ratio):
        return _quotient(ratio) if holds(algebra.truth(ratio.bottom)) else None
    return None


def _choice(condition: Size, a: object, b: object) -> Formula:
    return Formula("where", (scalar(condition), a, b))


def _quotient(ratio: Ratio) -> Formula:
    return Formula("div", (scalar(ratio.top), scalar(ratio.bottom)))


def _is_small(ratio: Ratio) -> bool:
    return is_within(ratio.top, EXACT_IN_F32) and is_within(ratio.bottom, EXACT_IN_F32)


def _is_power_of_two(number: Any) -> bool:
    return type(number) in (int, float) and 2**-16 <= abs(number) <= 2**16 and abs(math.frexp(number)[0]) == 0.5


def _differs(number: Symbolic, ratio: Ratio, point: Point) -> bool:
    top, bottom = (np.float32(algebra.evaluate(size, point)) for size in ratio[:2])
    return bool(top / bottom != np.float32(number.at(point)))
