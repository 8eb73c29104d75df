"""Functions that make a tensor from numbers."""

import math
from collections.abc import Sequence
from typing import Any, cast

from ptoc.dialects.elements.types import F32, I32, I64
from ptoc.dialects.pto_tensor import ArangeOp
from ptoc.frontend.containers import items_of
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType, element_type
from ptoc.frontend.language.operands import converted, filled, fits, is_float, plain_number
from ptoc.frontend.language.shapes import valid_within
from ptoc.frontend.language.sizes import as_shape, as_size
from ptoc.frontend.language.symbolic import SymInt, as_number, scalar
from ptoc.frontend.language.tensor import Scalar, Tensor
from ptoc.frontend.tracing.algebra import Size, ceil_quotient
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Value, emitted

__all__ = ["arange", "full", "ones", "zeros"]


@builtin(shape="size")
def full(
    size: Sequence[SymInt],
    fill_value: Scalar,
    dtype: DataType = DataType.DT_FP32,
    *,
    valid_shape: Sequence[SymInt] | None = None,
) -> Tensor:
    """A tensor with `fill_value` in each place."""
    shape = as_shape(size, "the size")
    valid = valid_within(shape, valid_shape)
    value = filled(fill_value, element_type(dtype), "full", valid)
    return Tensor.of(Value(value.ssa, shape, valid).padded(), is_array=True)


def number_like(number: object, like: Storage) -> Tensor:
    """What stands for `number` where it meets the tensor `like` in one variable. It is a scalar at rank 0."""
    valid = like.valid if all(map(current_trace().scope.sees, like.valid)) else like.shape
    return Tensor.of(Value(filled(number, like.element, "this variable", valid).ssa, like.shape, valid, like.is_padded))


def _constant(value: int, size: Sequence[Any], dtype: DataType | None) -> Tensor:
    if size and isinstance(last := size[-1], DataType) and dtype is None:
        size, dtype = size[:-1], last
    listed = items_of(size[0]) if len(size) == 1 else None
    return full(size if listed is None else listed, value, dtype or DataType.DT_FP32)


@builtin()
def zeros(*size: SymInt | Sequence[SymInt] | DataType, dtype: DataType | None = None) -> Tensor:
    """A tensor of zeros, f32 unless `dtype` is given: `zeros(4, 8)` or `zeros([4, 8])`."""
    return _constant(0, size, dtype)


@builtin()
def ones(*size: SymInt | Sequence[SymInt] | DataType, dtype: DataType | None = None) -> Tensor:
    """A tensor of ones, f32 unless `dtype` is given: `ones(4, 8)` or `ones([4, 8])`."""
    return _constant(1, size, dtype)


@builtin()
def arange(start: Scalar, end: Scalar | None = None, step: Scalar = 1) -> Tensor:
    """The numbers from `start` up to `end`, `step` apart: f32 if any is a float, else i32, or i64 if that is needed."""
    start, end = (0, start) if end is None else (start, end)
    start, end = cast(Scalar, as_number(start)), cast(Scalar, as_number(end))
    if plain_number(step) in (None, 0):
        raise error(f"the step of arange must be a constant other than 0, but is {step!r}")
    numbers = [number for number in map(plain_number, (start, end, step)) if number is not None]
    if any(map(is_float, (start, end, step))):
        if len(numbers) < 3 or not all(map(math.isfinite, numbers)):
            raise error("an arange of floats needs finite constants; scale an arange of integers instead")
        count, element = max(math.ceil((numbers[1] - numbers[0]) / numbers[2]), 0), F32
    else:
        bounds = [as_size(_unwrapped(bound), "a bound of arange") for bound in (start, end, step)]
        count, element = _count(*bounds), I32 if all(fits(bound, I32) for bound in bounds) else I64
    counter = ArangeOp(I64 if element is I64 else I32, current_trace().index(count))
    result = Tensor.of(converted(emitted(counter, [count], [count]), element))
    result = result if plain_number(step) == 1 else result * step
    return result if plain_number(start) == 0 else result + start


def _unwrapped(bound: Scalar) -> object:
    return bound if (number := plain_number(bound)) is None else number


def _count(start: Size, end: Size, step: Size) -> Size:
    distance = end - start if scalar(step) > 0 else start - end
    return current_trace().facts.maximum(ceil_quotient(distance, step if scalar(step) > 0 else -step), 0)
