"""The steps that the formulas of the transcendental functions share. All of them work in f32.

Their error bounds hold whether or not a target fuses `mul_add`: no step relies on an unrounded product.
"""

import math
from collections.abc import Sequence

from ptoc.dialects.elements import coefficients
from ptoc.dialects.elements.arithmetic import mul_add
from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.primitives import bitcast
from ptoc.dialects.elements.types import F32, FLOATS, I32

LN2 = math.log(2)
HEADROOM = 64
"""A result that may be subnormal is first computed 2^HEADROOM times too large, so that it only underflows once."""
_LN2_HEAD = 355 / 512  # so short that its product with any exponent is exact
_ROUNDER = 1.5 * 2**23  # a sum with this has no bits left for a fraction


class Transcendental(Function):
    """A function of reals that is approximated in f32."""

    arity = 1
    types = FLOATS
    promotes_integers = True
    widens_halves = True


def polynomial(x: Expr, terms: Sequence[float]) -> Expr:
    """The polynomial with the coefficients `terms`, lowest first, by Horner's rule."""
    total: Expr = x.like(terms[-1])
    for term in reversed(terms[:-1]):
        total = mul_add(total, x, term)
    return total


def odd_series(x: Expr, square: Expr, terms: Sequence[float]) -> Expr:
    """x + x^3 P(x^2). Keeps -0 if P(0) is positive."""
    return mul_add(x, square * polynomial(square, terms), x)


def nearest_power(x: Expr, factor: float, *, headroom: int = 0) -> tuple[Expr, Expr]:
    """The whole number n nearest to x * factor, and 2^(n + headroom), which must be a normal number.

    It converts no float to an integer, so a NaN is harmless.
    """
    offset = _ROUNDER + 127 + headroom
    biased = mul_add(x, factor, offset)
    return biased - offset, bitcast(bitcast(biased, I32) << 23, F32)


def split(x: Expr) -> Expr:
    """The multiple of 1/256 nearest to x. For |x| < 16 its square is exact."""
    return (x + _ROUNDER / 256) - _ROUNDER / 256


def scaled_exp(scale: Expr, exact: Expr, tiny: Expr, small: Expr) -> Expr:
    """scale * exp(exact + tiny + small), for an exponent between -130 and 1 that one f32 could not hold.

    `exact` is a multiple of 2^-17, and `small` is less than 1 in size.
    """
    n, power = nearest_power(exact + small, 1 / LN2, headroom=HEADROOM)
    reduced = (mul_add(n, -_LN2_HEAD, exact) + mul_add(n, _LN2_HEAD - LN2, tiny)) + small
    growth = mul_add(reduced * reduced, polynomial(reduced, coefficients.EXP_REDUCED), reduced)
    return mul_add(scale, growth, scale) * power * 2.0**-HEADROOM


def raised_gaussian(scale: Expr, x: Expr) -> Expr:
    """scale * exp(-x^2 / 2) * 2^HEADROOM, for 0 <= x <= 16."""
    head = bitcast(bitcast(x, I32) & -(1 << 12), F32)  # half of the bits, so its square is exact
    square = head * head
    n, power = nearest_power(square, -0.5 / LN2, headroom=HEADROOM)
    reduced = mul_add(n, 2 * (LN2 - _LN2_HEAD), mul_add(x - head, x + head, mul_add(n, 2 * _LN2_HEAD, square)))
    terms = [term * (-0.5) ** order for order, term in enumerate((1, *coefficients.EXP_REDUCED), 1)]
    return mul_add(scale, reduced * polynomial(reduced, terms), scale) * power
