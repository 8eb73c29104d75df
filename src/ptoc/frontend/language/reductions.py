"""Reductions along axes, and the normalisations that are built on them."""

from collections.abc import Sequence
from typing import Any

from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.elements.types import BOOL, F16, U8
from ptoc.dialects.pto_tensor import ReduceOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import PrecisionType
from ptoc.frontend.language.elementwise import exp, ne, reciprocal, rsqrt
from ptoc.frontend.language.operands import converted, narrowed, plain_number, value_of, widened
from ptoc.frontend.language.sizes import as_axis
from ptoc.frontend.language.symbolic import Symbolic, SymInt, scalar
from ptoc.frontend.language.tensor import Scalar, Tensor
from ptoc.frontend.tracing.algebra import product
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.values import emitted

__all__ = ["amax", "amin", "mean", "prod", "rms_norm", "softmax", "sum", "var"]

Axes = int | Sequence[int] | None
"""One axis, several, or None for all."""


def _axes(input: Tensor, dim: Axes) -> list[int]:
    rank = input.dim
    if dim is None:
        return list(range(rank))
    axes = [as_axis(axis, max(rank, 1)) for axis in (dim if isinstance(dim, list | tuple) else [dim])]
    if len(set(axes)) < len(axes):
        raise error(f"the axes {dim} name an axis twice")
    return sorted(axes)[:rank]


def _reduce(function: str, what: str, input: Tensor, dim: Axes, keepdim: bool) -> Tensor:
    value = value_of(input, what)
    axes = _axes(input, dim)
    if value.element is BOOL:
        if function in ("add", "mul"):
            raise error(f"{what} does not take bool: cast the tensor to an integer type to count")
        extreme = _reduce(function, what, Tensor.of(converted(value, U8)), dim, keepdim)
        return ne(extreme, 0)
    if len(axes) > 1 and value.element.is_half:
        return narrowed(_reduce(function, what, widened(input, what), dim, keepdim), input)
    for axis in reversed(axes):
        shape, valid = (
            (*sizes[:axis], *[1] * bool(keepdim), *sizes[axis + 1 :]) for sizes in (value.shape, value.valid)
        )
        value = emitted(ReduceOp(FUNCTIONS[function], value.ssa, axis, bool(keepdim)), shape, valid, value)
    return Tensor.of(value)


def _count(input: Tensor, dim: Axes) -> SymInt:
    return scalar(product(input.storage.valid[axis] for axis in _axes(input, dim)))


@builtin()
def sum(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The sum along `dim`. Half types accumulate in f32; integers wrap."""
    return _reduce("add", "sum", input, dim, keepdim)


@builtin(self="input")
def prod(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The product along `dim`. Half types accumulate in f32; integers wrap."""
    return _reduce("mul", "prod", input, dim, keepdim)


@builtin()
def amax(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The greatest element along `dim`, or NaN if there is one."""
    return _reduce("maximum", "amax", input, dim, keepdim)


@builtin()
def amin(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The least element along `dim`, or NaN if there is one."""
    return _reduce("minimum", "amin", input, dim, keepdim)


@builtin()
def mean(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The mean of the valid elements along `dim`, computed in f32. Integers give f32."""
    return narrowed(sum(widened(input, "mean"), dim, keepdim) / _count(input, dim), input)


@builtin()
def var(input: Tensor, dim: Axes = None, correction: Scalar = 1, keepdim: bool = False) -> Tensor:
    """The sum of squared distances from the mean along `dim`, over their count less `correction`."""
    x, axes = widened(input, "var"), dim if dim not in ([], ()) else None
    centred = x - mean(x, axes, keepdim=True)
    taken: Any = correction if (number := plain_number(correction)) is None else number
    freedom = _count(x, axes) - taken
    freedom = freedom.max(0) if isinstance(freedom, Symbolic) else max(freedom, 0)
    return narrowed(sum(centred * centred, axes, keepdim) / freedom, input)


@builtin()
def softmax(input: Tensor, dim: int = -1) -> Tensor:
    """exp(x - max) over its sum along `dim`, computed in f32."""
    x = widened(input, "softmax")
    # The sum is at least 1, and an f16 cannot tell a subnormal weight from 0.
    weights = exp(x - amax(x, dim, keepdim=True), PrecisionType.INTRINSIC if input.storage.element is F16 else None)
    return narrowed(weights * reciprocal(sum(weights, dim, keepdim=True), PrecisionType.INTRINSIC), input)


@builtin()
def rms_norm(input: Tensor, gamma: Tensor | None = None, epsilon: Scalar = 1e-6) -> Tensor:
    """x / sqrt(mean(x * x) + epsilon) * gamma along the last axis, computed in f32."""
    x = widened(input, "rms_norm")
    normal = x * rsqrt(mean(x * x, -1, keepdim=True) + epsilon)
    return narrowed(normal if gamma is None else normal * widened(gamma, "rms_norm"), input)
