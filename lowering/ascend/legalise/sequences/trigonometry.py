"""Sine and cosine of any f32, without branches, tables in memory or products wider than 32 bits.

The angle is reduced as by Payne and Hanek. It is written as X * 2^(8k - 24) with X an integer below 2^31, so that
only 96 bits of 1/(2 pi), chosen by k, affect the fraction of a turn. That fraction comes out good to 2^-55; the
nearest that an f32 gets to a multiple of a quarter turn is 2^-32.
"""

import math
from collections.abc import Sequence

from ptoc.dialects.elements import Cast, Constant, Expr, RoundMode
from ptoc.dialects.elements.primitives import bitcast, convert, where
from ptoc.dialects.elements.types import F32, I32

_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EA
"""1/(2 pi), times 2^224."""
_EXPONENT_CLASSES = 17
_SMALL = 0.5
"""Smaller angles need no reduction."""
_SINE = (-0.1666666, 0.0083330755, -0.000198101937, 2.60694857e-06)
"""A least-squares fit of (sin(r) / r - 1) / r^2 in r^2, for |r| up to pi/2."""


def sine(x: Expr) -> Expr:
    size = abs(x)
    turns, rest = _turns(size)
    angle = _folded(turns, rest)
    return _near_zero(where(size < _SMALL, x, where(x < 0, -angle, angle)))


def cosine(x: Expr) -> Expr:
    size = abs(x)
    turns, rest = _turns(size)
    return _near_zero(where(size < _SMALL, math.pi / 2 - size, _folded(turns + (1 << 30), rest)))


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """The polynomial with these coefficients, lowest power first."""
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        total = (total + coefficient) * x
    return total + coefficients[0]


def _near_zero(angle: Expr) -> Expr:
    square = angle * angle
    return angle * polynomial(square, (1, *_SINE))


def _folded(turns: Expr, rest: Expr) -> Expr:
    """The angle within a quarter turn of zero that has the same sine as (turns + rest) / 2^32 turns."""
    angle = (convert(turns * 2, F32) * 0.5 + rest) * (2 * math.pi / 2**32)
    return where(turns + (1 << 30) < 0, -angle, angle)


def _turns(size: Expr) -> tuple[Expr, Expr]:
    """size / (2 pi) modulo 1 in units of 2^-32: a wrapped i32, and an f32 below 1 that is NaN unless size is finite."""
    offset = bitcast(size, I32) - (126 << 23)
    scaled = bitcast(offset - (offset >> 26 << 26) + (150 << 23), F32)
    whole = Cast(I32, RoundMode.TRUNC, saturate=True)(scaled)
    first, second, third = zip(*map(_digits, range(_EXPONENT_CLASSES)), strict=True)
    middle = _by_class(size, [Constant(digit, I32) for digit in second])
    low = convert(whole * middle, F32)
    carry = _high_product(whole, middle, low)
    turns = whole * _by_class(size, [Constant(digit, I32) for digit in first]) + carry
    rest = low * 2.0**-32 + scaled * _by_class(size, [Constant(digit * 2.0**-64, F32) for digit in third])
    return turns, rest + size * 0


def _high_product(a: Expr, b: Expr, low: Expr) -> Expr:
    """The h with a * b = h * 2^32 + low. The small cross terms are summed in f32, which is exact once rounded."""
    a_high, b_high = a >> 16, b >> 16
    a_low, b_low = convert(a - (a_high << 16), F32), convert(b - (b_high << 16), F32)
    cross = (convert(a, F32) * b_low - low) * 2.0**-32 + a_low * convert(b_high, F32) * 2.0**-16
    return a_high * b_high + Cast(I32, RoundMode.RINT, saturate=True)(cross)


def _digits(exponent_class: int) -> tuple[int, int, int]:
    """The first three signed base-2^32 digits after the point of 2^(8k - 24) / (2 pi)."""
    window = _TURNS_PER_RADIAN >> (224 - 96 + 24 - 8 * exponent_class)
    half = 1 << 31
    biased = window + half + (half << 32) + (half << 64)
    first, second, third = ((biased >> shift) % (1 << 32) - half for shift in (64, 32, 0))
    return first, second, third


def _by_class(size: Expr, choices: Sequence[Expr]) -> Expr:
    chosen = choices[0]
    for exponent_class, choice in enumerate(choices[1:], start=1):
        chosen = where(size < 2.0 ** (8 * exponent_class - 1), chosen, choice)
    return chosen
