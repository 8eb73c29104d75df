"""Shorter formulas for results of a half type, which are then within 1 ULP. They compute in f32."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final

from ptoc.dialects.elements import Apply, Expr, Function, coefficients
from ptoc.dialects.elements.activations import Erf, Gelu, Sigmoid, Silu
from ptoc.dialects.elements.approximation import polynomial
from ptoc.dialects.elements.arithmetic import Reciprocal, Rsqrt, clip
from ptoc.dialects.elements.exponentials import Tanh
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.primitives import convert, exp, maximum, minimum, where
from ptoc.dialects.elements.types import F16, F32
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.legalise.sequences.plain import PRECISE, plain_div, plain_exp, plain_sqrt

_FLOOR: Final = math.exp(-32)


def _sigmoid(x: Expr) -> Expr:
    """Both sides of the quotient are scaled, so that the exponential overflows only where the result is 0."""
    return plain_div(1, plain_exp(x * -1 - 32) + _FLOOR) * _FLOOR


def _gelu(x: Expr, terms: Sequence[float] = coefficients.GELU_HALF) -> Expr:
    size = minimum(abs(x), 14.5)
    root = plain_exp(polynomial(size, terms))
    return where(x < -0.0, -0.0, x) - size * root * root


def _gelu_for_f16(x: Expr) -> Expr:
    x = maximum(x, -6)
    return plain_div(x, plain_exp(polynomial(minimum(x * x, 36), coefficients.GELU_F16) * x) + 1)


def _odd_ratio(x: Expr, limit: float, above: Sequence[float], below: Sequence[float]) -> Expr:
    x = clip(x, -limit, limit)
    square = x * x
    return x * plain_div(polynomial(square, above), polynomial(square, (1, *below)))


def _exp(x: Expr) -> Expr:
    """The root of any subnormal is a normal number."""
    root = plain_exp(x * 0.5)
    return root * root


_FOR_HALF: Final[dict[Function, Callable[[Expr], Expr]]] = {
    Sigmoid(): _sigmoid,
    Silu(): lambda x: _sigmoid(x) * x,
    Gelu(): _gelu,
    Tanh(): lambda x: _odd_ratio(x, 6.5, coefficients.TANH_HALF_P, coefficients.TANH_HALF_Q),
    Erf(): lambda x: _odd_ratio(x, 3.25, coefficients.ERF_HALF_P, coefficients.ERF_HALF_Q),
    exp: _exp,
}
_FOR_F16: Final[dict[Function, Callable[[Expr], Expr] | Function]] = {
    **_FOR_HALF,
    Sigmoid(): lambda x: plain_div(1, plain_exp(x * -1) + 1),
    Silu(): lambda x: plain_div(x, plain_exp(x * -1) + 1),
    Gelu(): _gelu_for_f16,
    Rsqrt(): lambda x: plain_div(1, plain_sqrt(x)),
    Reciprocal(): lambda x: plain_div(1, x),
    **{precise: plain for plain, precise in PRECISE.items()},
}
_FORMULAS: Final[dict[Leeway, Mapping[Function, Callable[..., Expr]]]] = {
    Leeway.HALF: _FOR_HALF,
    Leeway.F16: _FOR_F16,
    Leeway.BF16: {**_FOR_HALF, Gelu(): partial(_gelu, terms=coefficients.GELU_BF16)},
}


def for_half_result(node: Apply, leeway: Leeway, chip: Chip) -> Expr | None:
    """None if the function has no such formula, or the chip has nothing cheaper."""
    formula = _FORMULAS[leeway].get(node.function)
    if formula is None or not node.type.is_float or not (node.function.widens_halves or chip.flushes_subnormals):
        return None
    if node.type is F32:
        return formula(*node.operands)
    return convert(formula(*(convert(x, F32) for x in node.operands)), node.type)


def half_sequence(node: Apply, chip: Chip) -> Expr | None:
    """For a function whose own type is a half."""
    if not (node.element.is_half and node.function.widens_halves):
        return None
    return for_half_result(node, Leeway.F16 if node.element is F16 else Leeway.BF16, chip)
