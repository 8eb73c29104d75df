"""Functions that read or set a number's sign, or tell what kind of number it is."""

import math

from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.primitives import bitcast, maximum, minimum, ne, where
from ptoc.dialects.elements.types import FLOATS, ElementType


class Sign(Function):
    """-1, 0 or 1. Either zero gives +0; passes on a NaN."""

    name = "sign"
    arity = 1

    def formula(self, a: Expr) -> Expr:
        if a.type.is_float:
            return where(a < 0, -1, where(a > 0, 1, abs(a)))
        return minimum(maximum(a, -1) if a.type.is_signed else a, 1)


class SignBit(Function):
    """Whether the sign bit is set, as it is in -0 and may be in a NaN. False for unsigned integers."""

    name = "signbit"
    arity = 1
    is_predicate = True

    def formula(self, a: Expr) -> Expr:
        return (_bits(a) if a.type.is_float else a) < 0


class CopySign(Function):
    """The size of a with the sign bit of b. Zeros, infinities and NaNs have a sign bit like any other value."""

    name = "copysign"
    arity = 2
    types = FLOATS
    promotes_integers = True

    def formula(self, a: Expr, b: Expr) -> Expr:
        size, sign = _bits(a), _bits(b)
        return bitcast((size & size.type.highest) | (sign & sign.type.lowest), a.type)


class IsNan(Function):
    """Whether a is a NaN. False for integers."""

    name = "isnan"
    arity = 1
    is_predicate = True

    def formula(self, a: Expr) -> Expr:
        return ne(a, a)


class IsFinite(Function):
    """Whether a is neither a NaN nor an infinity. True for integers."""

    name = "isfinite"
    arity = 1
    is_predicate = True

    def formula(self, a: Expr) -> Expr:
        return abs(a) < math.inf if a.type.is_float else ~ne(a, a)


def _bits(x: Expr) -> Expr:
    return bitcast(x, ElementType.integer(x.type.bits))


signbit, copysign = SignBit(), CopySign()
