"""a * b + c with one rounding, from f32 operations that each round. The method is Boldo and Melquiond's."""

import math
from typing import NamedTuple

from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.primitives import bitcast, eq, maximum, minimum, ne, where
from ptoc.dialects.elements.types import F32, I32

_NEGLIGIBLE = 60
"""A term that is smaller than the other by this power of two matters only by its sign."""


class Fma(Function):
    """a * b + c, rounded once to nearest even, as IEEE 754's fused multiply-add."""

    name = "fma"
    arity = 3
    types = frozenset({F32})

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return _with_special_cases(a, b, c, _fused(a, b, c).nearest)


class FmaToOdd(Function):
    """a * b + c, rounded once to odd. Rounding that to f16 or bf16 gives their fused multiply-add."""

    name = "fma_to_odd"
    arity = 3
    types = frozenset({F32})

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return _with_special_cases(a, b, c, _fused(a, b, c).odd)


class _Roundings(NamedTuple):
    nearest: Expr
    odd: Expr


def _with_special_cases(a: Expr, b: Expr, c: Expr, result: Expr) -> Expr:
    has_digits = (minimum(abs(a), abs(b)) > 0) & (maximum(abs(a), abs(b)) < math.inf)
    return where(has_digits, where(abs(c) < math.inf, result, c), a * b + c)


def _fused(a: Expr, b: Expr, c: Expr) -> _Roundings:
    """For finite operands and a product that is not 0. It works on significands, so that no step overflows."""
    (x, x_exponent), (y, y_exponent), (z, z_exponent) = map(_split, (a, b, c))
    exponent = x_exponent + y_exponent
    exponent = where(eq(c, 0), exponent, maximum(exponent, z_exponent - _NEGLIGIBLE))
    addend = where(eq(c, 0), 0, z * _power_of_two(maximum(z_exponent - exponent, -_NEGLIGIBLE)))
    product, product_error = _exact_product(x, y)
    head, head_error = _exact_sum(addend, product)
    total, error = _exact_sum(head, _to_odd(*_exact_sum(head_error, product_error)))
    return _Roundings(*(where(eq(total, 0), 0, each) for each in _scaled(total, error, exponent)))


def _scaled(x: Expr, error: Expr, exponent: Expr) -> _Roundings:
    """(x + error) * 2^exponent, where x is that sum rounded to nearest. A subnormal result drops more digits."""
    significand, own = _split(x)
    exponent = minimum(maximum(exponent + own, -152), 128)
    first, second = exponent >> 1, exponent - (exponent >> 1)
    result = significand * _power_of_two(first) * _power_of_two(second)
    lost = significand - result * _power_of_two(-first) * _power_of_two(-second)
    is_false_tie = eq(abs(lost), _power_of_two(maximum(-150 - exponent, -126))) & (lost * error > 0)
    nearest = where(is_false_tie, result + where(lost > 0, lost.like(2.0**-149), -(2.0**-149)), result)
    return _Roundings(nearest, _to_odd(result, where(eq(lost, 0), error, lost)))


def _split(x: Expr) -> tuple[Expr, Expr]:
    """An f32 of magnitude in [1, 2) and an i32 exponent, for any finite x but 0."""
    is_subnormal = abs(x) < 2.0**-126
    bits = bitcast(where(is_subnormal, x * 2.0**24, x), I32)
    exponent = ((bits >> 23) & 0xFF) - 127
    return bitcast(bits - (exponent << 23), F32), where(is_subnormal, exponent - 24, exponent)


def _power_of_two(exponent: Expr) -> Expr:
    return bitcast((exponent + 127) << 23, F32)


def _exact_sum(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """The rounded sum, and what that lacks."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _exact_product(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """The rounded product, and what that lacks. Products of halves of 12 bits are exact."""
    a_high, b_high = (bitcast(bitcast(x, I32) >> 12 << 12, F32) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _to_odd(rounded: Expr, error: Expr) -> Expr:
    """Of the two neighbours of `rounded + error`, the one whose last bit is set."""
    bits = bitcast(rounded, I32)
    grew = (bits ^ bitcast(error, I32)) < 0
    return where(ne(error, 0), bitcast(where(grew, bits - 1, bits) | 1, F32), rounded)
