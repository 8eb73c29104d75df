"""The error function, and the smooth activations of neural networks."""

import math

from ptoc.dialects.elements import coefficients
from ptoc.dialects.elements.approximation import (
    HEADROOM,
    Transcendental,
    polynomial,
    raised_gaussian,
    scaled_exp,
    split,
)
from ptoc.dialects.elements.arithmetic import mul_add
from ptoc.dialects.elements.expr import Expr
from ptoc.dialects.elements.leeway import quotient, small_quotient
from ptoc.dialects.elements.primitives import exp, minimum, where
from ptoc.dialects.elements.signs import copysign


class Erf(Transcendental):
    """The error function. Keeps -0; the infinities give -1 and 1."""

    name = "erf"

    def formula(self, a: Expr) -> Expr:
        size = abs(a)
        near = mul_add(a, polynomial(a * a, coefficients.ERF_NEAR), a)
        root = polynomial(minimum(size, 4) - 1, coefficients.ERF_FAR)
        square = root * root
        return where(size < 1, near, copysign(1 - square * square, a))


class Erfc(Transcendental):
    """1 - erf(a), accurate for large a. Underflows gradually to 0; -inf gives 2."""

    name = "erfc"

    def formula(self, a: Expr) -> Expr:
        size = minimum(abs(a), 10.5)
        head = split(size)
        # 1.5 / (size + 1.5) would round twice. Divide by the exact head + 1.5, and correct for it in the exponent.
        excess = quotient(size - head, head + 1.5)
        tiny = mul_add(head - size, head + size, excess * mul_add(excess, 0.5, -1))
        small = polynomial(quotient(1.5, size + 1.5) - 0.5, coefficients.ERFC)
        tail = scaled_exp(quotient(1.5, head + 1.5), -(head * head), tiny, small)
        return where(a < 0, 2 - tail, tail)


class Sigmoid(Transcendental):
    """1 / (1 + exp(-a)). Underflows gradually to 0; the infinities give 0 and 1."""

    name = "sigmoid"

    def formula(self, a: Expr) -> Expr:
        decay = exp(-abs(a))
        return small_quotient(where(a < 0, decay, 1), 1 + decay)

    def formula_for_f16(self, a: Expr) -> Expr:
        growth = exp(minimum(a, 32))
        return growth / (1 + growth)


class Silu(Transcendental):
    """a * sigmoid(a). Keeps zeros and +inf; underflows gradually to -0; -inf gives NaN, as in PyTorch."""

    name = "silu"

    def formula(self, a: Expr) -> Expr:
        # Far to the left exp(a) is subnormal and the result is not, so both sides of the quotient are scaled up.
        is_far = a < -64
        decay = exp(where(is_far, a.like(32), 0) - abs(a))
        return small_quotient(a * where(a < 0, decay, 1), where(is_far, a.like(math.exp(32)), 1) + decay)

    def formula_for_f16(self, a: Expr) -> Expr:
        return a / (1 + exp(-a))


class Gelu(Transcendental):
    """a * (1 + erf(a / sqrt 2)) / 2, PyTorch's default form, but accurate for negative a too.

    Keeps zeros and +inf; underflows gradually to -0, which -inf gives too.
    """

    name = "gelu"

    def formula(self, a: Expr) -> Expr:
        size = minimum(abs(a), 14.5)
        # The weight is most of its own divisor, so its rounding errors cancel. The 2 comes last, and rounds once.
        weight = mul_add(size * polynomial(size, coefficients.GELU_Q), size, size)
        divisor = mul_add(weight, math.sqrt(2 * math.pi), size * polynomial(size, coefficients.GELU_P)) + 2
        tail = raised_gaussian(small_quotient(weight, divisor), size)
        return mul_add(tail, -(2.0**-HEADROOM), where(a < -0.0, -0.0, a))
