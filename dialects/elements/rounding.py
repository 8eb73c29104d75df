"""Quotients that are rounded to whole numbers, and rounding to a step other than 1."""

import math

from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.primitives import eq, floor, fmod, ne, rint, where
from ptoc.dialects.elements.signs import copysign
from ptoc.dialects.elements.types import FLOATS


class FloorDiv(Function):
    """The exact quotient rounded down, as Python's `//`: 1 // 0.1 is 9.

    For floats, a zero divisor gives a / b, and otherwise an infinite a gives NaN. For integers, a zero divisor gives 0
    and the minimum over -1 wraps.
    """

    name = "floor_div"
    arity = 2
    widens_halves = True
    divisor = 1

    def formula(self, a: Expr, b: Expr) -> Expr:
        quotient = a / b
        if a.type.is_integer:
            return where(_opposed(a - quotient * b, b), quotient - 1, quotient) if a.type.is_signed else quotient
        rest = fmod(a, b)
        truncated = (a - rest) / b  # a whole number, but for two roundings
        nearly = where(_opposed(rest, b), truncated - 1, truncated)
        below = floor(nearly)
        return where(eq(b, 0), quotient, copysign(where(nearly - below > 0.5, below + 1, below), quotient))


class CeilDiv(Function):
    """The exact quotient rounded up. Zero divisors, infinities and overflow are as in `floor_div`."""

    name = "ceil_div"
    arity = 2
    widens_halves = True
    divisor = 1

    def formula(self, a: Expr, b: Expr) -> Expr:
        if a.type.is_float:
            return -floor_div(-a, b)
        quotient = a / b
        rest = a - quotient * b
        short = (rest > 0) & (b > 0)
        return where(short | ((rest < 0) & (b < 0)) if a.type.is_signed else short, quotient + 1, quotient)


class RoundToFraction(Function):
    """rint(a * n) / n, which is `round` with n = 10^decimals. Keeps a where a * n is NaN or overflows."""

    name = "round_to_fraction"
    arity = 2
    types = FLOATS
    widens_halves = True

    def formula(self, a: Expr, n: Expr) -> Expr:
        scaled = a * n
        return where(abs(scaled) < math.inf, rint(scaled) / n, a)


class RoundToMultiple(Function):
    """rint(a / n) * n for n > 0, which is `round` with n = 10^-decimals.

    Keeps NaN, infinities and the sign of a zero. Integers are rounded exactly, and wrap.
    """

    name = "round_to_multiple"
    arity = 2
    widens_halves = True

    def formula(self, a: Expr, n: Expr) -> Expr:
        if a.type.is_float:
            return rint(a / n) * n
        steps = floor_div(a, n)
        down = a - steps * n
        up = n - down
        return where((up < down) | (eq(up, down) & ne(steps & 1, 0)), a + up, a - down)


def _opposed(a: Expr, b: Expr) -> Expr:
    return ((a < 0) & (b > 0)) | ((a > 0) & (b < 0))


floor_div = FloorDiv()
