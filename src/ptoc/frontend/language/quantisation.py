"""Conversions between floats and small integers, with a scale and a zero point for each line along an axis."""

from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import CastMode, DataType, SaturationMode, element_type
from ptoc.frontend.language.elementwise import cast
from ptoc.frontend.language.operands import is_absent, value_of, widened
from ptoc.frontend.language.shapes import unsqueeze
from ptoc.frontend.language.sizes import as_axis
from ptoc.frontend.language.tensor import Operand, Tensor
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import stretched_to

__all__ = ["dequantize", "quantize"]


@builtin()
def quantize(input: Tensor, scale: Operand, otype: DataType, axis: int, zero_points: Operand | None = None) -> Tensor:
    """input * scale + zero_points in f32, rounded to even and clamped to `otype`. A NaN gives 0."""
    if not element_type(otype).is_integer:
        raise error(f"quantize gives integers, such as DT_INT8, but was asked for {element_type(otype)}")
    x = widened(input, "quantize")
    scaled = x * _per_line(scale, x, axis, "quantize", "scale")
    if zero_points is not None and not is_absent(zero_points):
        scaled = scaled + _per_line(zero_points, x, axis, "quantize", "zero_points")
    return cast(scaled, otype, CastMode.CAST_RINT, SaturationMode.ON)


@builtin()
def dequantize(input: Tensor, scale: Operand, otype: DataType, axis: int, zero_points: Operand | None = None) -> Tensor:
    """(input + zero_points) * scale in f32, rounded to `otype`."""
    if not element_type(otype).is_float:
        raise error(f"dequantize gives floats, such as DT_FP32, but was asked for {element_type(otype)}")
    x = widened(input, "dequantize")
    if zero_points is not None and not is_absent(zero_points):
        x = x + _per_line(zero_points, x, axis, "dequantize", "zero_points")
    result = x * _per_line(scale, x, axis, "dequantize", "scale")
    return result if otype is DataType.DT_FP32 else cast(result, otype)


def _per_line(operand: Operand, x: Tensor, dim: int, what: str, name: str) -> Operand:
    """`operand`, which lacks the axis `dim` of `x` or has size 1 there, ready to broadcast."""
    trace, axis = current_trace(), as_axis(dim, x.dim)
    if not isinstance(operand, Tensor):
        return operand
    wide = widened(operand, what)
    if operand.dim == 0:
        return wide
    wide = unsqueeze(wide, axis) if operand.dim == x.dim - 1 else wide
    shape = x.storage.shape
    if wide.dim != x.dim or stretched_to(value_of(wide, what), (*shape[:axis], 1, *shape[axis + 1 :])) is None:
        expected, found = (trace.describe(sizes) for sizes in (shape[:axis] + shape[axis + 1 :], operand.storage.shape))
        raise error(f"{what} along axis {dim} needs its {name} in the shape {expected}, but got {found}")
    return wide
