"""Elementwise ops, conversions, and tensors that are made from numbers."""

from collections.abc import Callable
from typing import Any, Final

import torch

import ptoc
from ptoc.frontend import Tensor
from ptoc.torch_backend.aten.operands import Result, common_type, converted, is_one, type_of, working
from ptoc.torch_backend.aten.table import Kind, aten, lowers, prims

_SAME_IN_BOTH: Final = (
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_left_shift", "bitwise_right_shift",
    "ceil", "copysign", "cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1", "floor", "gcd", "hypot", "log", "log10",
    "log1p", "log2", "maximum", "minimum", "mul", "neg", "reciprocal", "relu", "rsqrt", "sigmoid", "silu", "sin",
    "sinh", "sqrt", "tan", "tanh", "trunc",
)  # fmt: skip
_POWERS: Final[dict[float, Callable[[Tensor], Tensor]]] = {
    -2: lambda x: ptoc.reciprocal(x * x),
    -1: ptoc.reciprocal,
    -0.5: ptoc.rsqrt,
    0.5: ptoc.sqrt,
    1: ptoc.clone,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}
"""torch has these too, and they differ from `pow` at -0 and at -inf."""


def _arithmetic(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def trace(result: Result, *operands: Any) -> Tensor:
        return function(*(working(operand, result.dtype) for operand in operands))

    return trace


def _in_result_type(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def trace(result: Result, *operands: Any) -> Tensor:
        return function(*(converted(operand, result.dtype) for operand in operands))

    return trace


def _comparison(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def trace(_: Result, first: Any, second: Any) -> Tensor:
        dtype = common_type(first, second)
        return function(*(working(converted(operand, dtype), dtype) for operand in (first, second)))

    return trace


def _predicate(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    def trace(_: Result, x: Tensor) -> Tensor:
        return function(working(x, type_of(x)))

    return trace


def _cannot_raise(result: Any, _: Any, divisor: Any, rounding_mode: str | None = None) -> bool:
    """torch raises an error at an integer division by zero, where a kernel would give 0."""
    return result.dtype.is_floating_point or (not isinstance(divisor, torch.Tensor) and bool(divisor != 0))


for _name in _SAME_IN_BOTH:
    lowers(getattr(aten, _name))(_arithmetic(getattr(ptoc, _name)))
for _name in ("and", "or", "xor", "not"):
    for _family in ("bitwise", "logical"):
        lowers(getattr(aten, f"{_family}_{_name}"))(_in_result_type(getattr(ptoc, f"{_family}_{_name}")))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(getattr(aten, _name))(_comparison(getattr(ptoc, _name)))
lowers(aten.__lshift__)(_arithmetic(ptoc.bitwise_left_shift))
lowers(aten.__rshift__)(_arithmetic(ptoc.bitwise_right_shift))
lowers(aten.fmod, when=_cannot_raise)(_arithmetic(ptoc.fmod))
lowers(aten.remainder, when=_cannot_raise)(_arithmetic(ptoc.remainder))
lowers(aten.isnan)(_predicate(ptoc.isnan))
lowers(aten.isinf)(_predicate(lambda x: ~(ptoc.isfinite(x) | ptoc.isnan(x))))
lowers(aten.signbit)(_predicate(lambda x: ptoc.signbit(x) if type_of(x).is_floating_point else x < 0))


def _scaled(operand: Any, alpha: Any, dtype: torch.dtype) -> Tensor:
    return working(operand, dtype) if is_one(alpha) else working(operand, dtype) * working(alpha, dtype)


@lowers(aten.add)
def add(result: Result, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return working(x, result.dtype) + _scaled(y, alpha, result.dtype)


@lowers(aten.sub)
def sub(result: Result, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return working(x, result.dtype) - _scaled(y, alpha, result.dtype)


@lowers(aten.div, when=_cannot_raise)
def div(result: Result, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    x, y = working(x, result.dtype), working(y, result.dtype)
    if rounding_mode is None:
        return x / y
    if rounding_mode == "floor":
        return x // y
    return ptoc.trunc(converted(x / y, result.dtype)) if result.dtype.is_floating_point else (x - ptoc.fmod(x, y)) // y


@lowers(aten.pow)
def power(result: Result, base: Any, exponent: Any) -> Tensor:
    base = working(base, result.dtype)
    if not isinstance(exponent, Tensor | ptoc.SymbolicScalar) and exponent in _POWERS:
        return _POWERS[exponent](base)
    return ptoc.pow(base, working(converted(exponent, result.dtype), result.dtype))


@lowers(aten.sign)
def sign(result: Result, x: Tensor) -> Tensor:
    """In torch that of a NaN, and of either zero, is +0."""
    x = working(x, result.dtype)
    return ptoc.where(ptoc.isnan(x) | (x == 0), 0, ptoc.sign(x))


@lowers(aten.round)
def rounded(result: Result, x: Tensor, decimals: int = 0) -> Tensor:
    return ptoc.round(working(x, result.dtype), decimals)


@lowers(aten.gelu)
def gelu(result: Result, x: Tensor, approximate: str = "none") -> Tensor:
    return ptoc.gelu(working(x, result.dtype), approximate)


@lowers(aten.clamp)
def clamp(result: Result, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    bounds = (None if bound is None else working(bound, result.dtype) for bound in (min, max))
    return ptoc.clip(working(x, result.dtype), *bounds)


@lowers(aten.where.self)
def where(result: Result, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return ptoc.where(converted(condition, torch.bool), converted(x, result.dtype), converted(y, result.dtype))


@lowers(aten.clone, aten._to_copy, aten.lift_fresh_copy, prims.convert_element_type, kind=Kind.COPY)
def same(_: Result, x: Tensor, *formats: Any, **options: Any) -> Tensor:
    return x


@lowers(aten.copy, aten.full, aten.full_like, kind=Kind.COPY)
def second(_: Result, like: Any, source: Any, *formats: Any, **options: Any) -> Any:
    return source


@lowers(aten.scalar_tensor, kind=Kind.COPY)
def scalar_tensor(_: Result, number: Any, **options: Any) -> Any:
    return number


def _are_whole(*numbers: Any) -> bool:
    return not any(
        isinstance(each, Tensor | torch.Tensor) or (isinstance(each, float) and each % 1) for each in numbers
    )


def _fits_type(result: Any, start: Any, end: Any, step: Any = 1, **options: Any) -> bool:
    return result.dtype.is_floating_point or _are_whole(start, step)


@lowers(aten.arange.start_step, when=_fits_type)
def arange(result: Result, start: Any, end: Any, step: Any = 1, **options: Any) -> Tensor:
    exact = torch.int64 if _are_whole(start, step) else torch.float32
    return converted(start, exact) + _scaled(ptoc.arange(result.shape[0]), step, exact)
