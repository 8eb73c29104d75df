"""The tangent and the inverse trigonometric functions."""

import math

from ptoc.dialects.elements import coefficients
from ptoc.dialects.elements.approximation import Transcendental, odd_series
from ptoc.dialects.elements.expr import Expr
from ptoc.dialects.elements.leeway import any_quotient, small_quotient
from ptoc.dialects.elements.primitives import cos, eq, maximum, minimum, sin, sqrt, where
from ptoc.dialects.elements.signs import copysign, signbit


class Tan(Transcendental):
    """The tangent of any finite angle in radians. Keeps -0; an infinity gives NaN."""

    name = "tan"

    def formula(self, a: Expr) -> Expr:
        return small_quotient(sin(a), cos(a))


class Asin(Transcendental):
    """The inverse sine. Keeps -0; outside [-1, 1] it gives NaN."""

    name = "asin"

    def formula(self, a: Expr) -> Expr:
        is_small, angle = _reduced_asin(a)
        return where(is_small, angle, copysign(math.pi / 2 - (angle + angle), a))


class Acos(Transcendental):
    """The inverse cosine. Outside [-1, 1] it gives NaN."""

    name = "acos"

    def formula(self, a: Expr) -> Expr:
        is_small, angle = _reduced_asin(a)
        twice = angle + angle
        return where(is_small, math.pi / 2 - angle, where(a < 0, math.pi - twice, twice))


class Atan(Transcendental):
    """The inverse tangent. Keeps -0; the infinities give -pi/2 and pi/2."""

    name = "atan"

    def formula(self, a: Expr) -> Expr:
        size = abs(a)
        return copysign(_first_quadrant(small_quotient(minimum(size, 1), maximum(size, 1)), is_steep=size > 1), a)


class Atan2(Transcendental):
    """The angle of the point (b, a), in [-pi, pi]. Zeros and infinities follow C: atan2(-0, -0) is -pi."""

    name = "atan2"
    arity = 2

    def formula(self, a: Expr, b: Expr) -> Expr:
        rise, run = abs(a), abs(b)
        on_diagonal = where(rise > 0, 1, rise)  # where the quotient could be 0 / 0 or inf / inf
        slope = where(eq(rise, run), on_diagonal, any_quotient(minimum(rise, run), maximum(rise, run)))
        angle = _first_quadrant(slope, is_steep=rise > run)
        return copysign(where(signbit(b), math.pi - angle, angle), a)


def _reduced_asin(x: Expr) -> tuple[Expr, Expr]:
    """Whether |x| <= 1/2, and asin(x) if so, else acos(|x|) / 2."""
    is_small = abs(x) <= 0.5
    square = where(is_small, x * x, (1 - abs(x)) * 0.5)
    return is_small, odd_series(where(is_small, x, sqrt(square)), square, coefficients.ASIN)


def _first_quadrant(slope: Expr, *, is_steep: Expr) -> Expr:
    """The angle whose tangent, or cotangent if it is steep, is `slope`, which is at most 1."""
    angle = odd_series(slope, slope * slope, coefficients.ATAN)
    return where(is_steep, math.pi / 2 - angle, angle)
