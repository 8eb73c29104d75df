"""Exponentials, logarithms, roots and the hyperbolic functions."""

import math

from ptoc.dialects.elements import coefficients
from ptoc.dialects.elements.approximation import LN2, Transcendental, nearest_power, odd_series, polynomial
from ptoc.dialects.elements.arithmetic import clip, mul_add
from ptoc.dialects.elements.expr import Expr
from ptoc.dialects.elements.leeway import quotient, small_quotient
from ptoc.dialects.elements.primitives import bitcast, convert, eq, exp, log, maximum, sqrt, where
from ptoc.dialects.elements.signs import copysign
from ptoc.dialects.elements.types import F32, I32

_HUGE = 2.0**26  # from here on, 1 is lost in a sum


class Exp2(Transcendental):
    """2 to the power a, exact for whole numbers. Overflows to infinity and underflows gradually to 0."""

    name = "exp2"

    def formula(self, a: Expr) -> Expr:
        # The power of two comes in two halves, so that only the last product overflows or underflows.
        a = clip(a, -160, 160)
        half, first = nearest_power(a, 0.5)
        rest, second = nearest_power(a - half, 1)
        return exp((a - half - rest) * LN2) * first * second


class Expm1(Transcendental):
    """exp(a) - 1, accurate near 0. Keeps -0; overflows to infinity; -inf gives -1."""

    name = "expm1"

    def formula(self, a: Expr) -> Expr:
        return where(abs(a) < 0.7, a * polynomial(a, (1, *coefficients.EXPM1)), exp(a) - 1)


class Log2(Transcendental):
    """The logarithm to base 2, exact for powers of two. Either zero gives -inf; a negative number gives NaN."""

    name = "log2"

    def formula(self, a: Expr) -> Expr:
        exponent, rest = _logarithm_in_parts(a)
        return mul_add(rest, 1 / LN2, exponent)


class Log10(Transcendental):
    """The logarithm to base 10. Either zero gives -inf; a negative number gives NaN."""

    name = "log10"

    def formula(self, a: Expr) -> Expr:
        exponent, rest = _logarithm_in_parts(a)
        head = 1233 / 4096  # of log10(2); its product with an exponent is exact
        return mul_add(exponent, head, mul_add(rest, math.log10(math.e), exponent * (math.log10(2) - head)))


class Log1p(Transcendental):
    """log(1 + a), accurate near 0. Keeps -0; -1 gives -inf, and less gives NaN."""

    name = "log1p"

    def formula(self, a: Expr) -> Expr:
        total = 1 + a
        lost = a - (total - 1)  # NaN for an infinity
        return where(eq(total, 1), a, log(total) + where(abs(lost) > 0, quotient(lost, total), 0))


class Cbrt(Transcendental):
    """The cube root, negative for a negative number. Keeps zeros, infinities and NaN."""

    name = "cbrt"

    def formula(self, a: Expr) -> Expr:
        size = abs(a)
        guess = exp(log(size) * (1 / 3))
        newton = mul_add(small_quotient(size, guess * guess) - guess, 1 / 3, guess)
        return where(newton > 0, copysign(newton, a), a)


class Hypot(Transcendental):
    """sqrt(a^2 + b^2), with no overflow or underflow on the way. An infinity gives +inf, even beside a NaN."""

    name = "hypot"
    arity = 2

    def formula(self, a: Expr, b: Expr) -> Expr:
        a, b = abs(a), abs(b)
        larger = maximum(a, b)
        scale = where(larger > 2.0**40, 2.0**-90, where(larger < 2.0**-40, a.like(2.0**90), 1))
        x, y = a * scale, b * scale
        return where(eq(a, math.inf) | eq(b, math.inf), math.inf, small_quotient(sqrt(mul_add(x, x, y * y)), scale))


class Sinh(Transcendental):
    """The hyperbolic sine. Keeps -0; overflows to the infinity of a's sign."""

    name = "sinh"

    def formula(self, a: Expr) -> Expr:
        half = _half_exp(abs(a))
        return where(abs(a) < 1, odd_series(a, a * a, coefficients.SINH), copysign(half - quotient(0.25, half), a))


class Cosh(Transcendental):
    """The hyperbolic cosine. Overflows to +inf."""

    name = "cosh"

    def formula(self, a: Expr) -> Expr:
        half = _half_exp(abs(a))
        return half + quotient(0.25, half)


class Tanh(Transcendental):
    """The hyperbolic tangent. Keeps -0; the infinities give -1 and 1."""

    name = "tanh"

    def formula(self, a: Expr) -> Expr:
        # t / (t + 2) for t = expm1(2a). The quotient is so flat where n is large that ln 2 needs no second part.
        a = clip(a, -10, 10)
        twice = a + a
        n, power = nearest_power(twice, 1 / LN2)
        reduced = mul_add(n, -LN2, twice)
        growth = reduced * polynomial(reduced, (1, *coefficients.EXP_REDUCED))
        t = mul_add(power, growth, -(1 - power))  # power - 1 would lose the sign of a zero
        return small_quotient(t, t + 2)


class Asinh(Transcendental):
    """The inverse hyperbolic sine. Keeps zeros and infinities."""

    name = "asinh"

    def formula(self, a: Expr) -> Expr:
        size, square = abs(a), a * a
        return copysign(_log1p_or_log_twice(size + quotient(square, 1 + sqrt(1 + square)), size), a)


class Acosh(Transcendental):
    """The inverse hyperbolic cosine. Keeps +inf; less than 1 gives NaN."""

    name = "acosh"

    def formula(self, a: Expr) -> Expr:
        above = a - 1
        return where(a < 1, math.nan, _log1p_or_log_twice(above + sqrt(mul_add(above, above, above + above)), a))


class Atanh(Transcendental):
    """The inverse hyperbolic tangent. Keeps -0; -1 and 1 give the infinities, and beyond them it gives NaN."""

    name = "atanh"

    def formula(self, a: Expr) -> Expr:
        size = abs(a)
        twice = size + size
        ratio = quotient(twice, 1 - size)
        return copysign(0.5 * log1p(where(size < 0.5, mul_add(ratio, size, twice), ratio)), a)


def _logarithm_in_parts(x: Expr) -> tuple[Expr, Expr]:
    """n and log(m), where x = m 2^n with m near 1. For a zero, an infinity or a NaN, log(m) is log(x)."""
    is_subnormal = x < 2.0**-126
    bits = bitcast(where(is_subnormal, x * 2.0**24, x), I32)
    exponent = (bits - F32.encoded(math.sqrt(0.5))) >> 23
    mantissa = where((x > 0) & (x < math.inf), bitcast(bits - (exponent << 23), F32), x)
    return convert(exponent, F32) - where(is_subnormal, x.like(24), 0), log(mantissa)


def _half_exp(x: Expr) -> Expr:
    """exp(x) / 2, also where exp(x) itself overflows."""
    is_large = x > 88
    return exp(where(is_large, x - 1, x)) * where(is_large, x.like(math.e / 2), 0.5)


def _log1p_or_log_twice(argument: Expr, x: Expr) -> Expr:
    """log1p(argument), where the argument tends to 2x and so may have overflowed."""
    is_huge = x > _HUGE
    return log1p(where(is_huge, x, argument)) + where(is_huge, x.like(LN2), 0)


log1p = Log1p()
