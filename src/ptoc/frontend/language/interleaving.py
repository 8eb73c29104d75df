"""Functions that take elements by turns along the last axis. They work on its valid part, as `concat` does."""

from collections.abc import Sequence

from ptoc.dialects.pto_tensor import MAX_RANK, ConcatOp, SliceOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.operands import common_element, value_of
from ptoc.frontend.language.sizes import as_size
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size, product
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Value, broadcast, emitted, matches

__all__ = ["deinterleave", "gathermask", "interleave"]

_PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}
"""The start and the step of each mode of `gathermask`."""


@builtin(self="input")
def gathermask(input: Tensor, pattern_mode: int) -> Tensor:
    """Along the last axis, modes 1 and 2 are `[0::2]` and `[1::2]`, 3 to 6 are `[0::4]` to `[3::4]`, and 7 is all."""
    value, mode = _with_last_axis(input, "gathermask"), as_size(pattern_mode, "the pattern mode")
    if not isinstance(mode, int) or mode not in _PATTERNS:
        raise error(f"the pattern mode of gathermask must be a constant from 1 to 7, but is {mode}")
    return Tensor.of(_every(value, *_PATTERNS[mode]))


@builtin()
def interleave(input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """The first and the second half of input[0], other[0], input[1], other[1], ... along the last axis."""
    a, b = _pair(input, other, "interleave")
    stream, half = interleaved([a, b]), a.valid[-1]
    first, second = (Tensor.of(strided(stream, start, 1, a.shape[-1], half)) for start in (0, half))
    return first, second


@builtin()
def deinterleave(input: Tensor, other: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The even and the odd elements along the last axis of `input`, followed by `other` if that is given."""
    if other is None:
        stream = _with_last_axis(input, "deinterleave")
        even, odd = (_every(stream, start, 2) for start in (0, 1))
    else:
        a, b = _pair(input, other, "deinterleave")
        shape, valid = ((*sizes[:-1], 2 * sizes[-1]) for sizes in (a.shape, a.valid))
        stream = emitted(ConcatOp([a.ssa, b.ssa], len(shape) - 1), shape, valid, a, b)
        even, odd = (strided(stream, start, 2, a.shape[-1], a.valid[-1]) for start in (0, 1))
    return Tensor.of(even), Tensor.of(odd)


def _with_last_axis(input: Tensor, what: str) -> Value:
    value = value_of(input, what)
    if not value.shape:
        raise error(f"{what} works along the last axis, but got a tensor of rank 0")
    return value


def _pair(input: Tensor, other: Tensor, what: str) -> tuple[Value, Value]:
    """Two tensors of one shape, cut to what is valid in both."""
    trace, a, b = current_trace(), _with_last_axis(input, what), _with_last_axis(other, what)
    common_element([input, other], what)
    if len(a.shape) != len(b.shape) or not all(matches(a, b, axis) for axis in range(len(a.shape))):
        shapes = f"{trace.describe(a.sizes)} and {trace.describe(b.sizes)}"
        raise error(f"{what} needs two tensors of one shape, but got {shapes}")
    _, valid, _ = broadcast(what, [a, b])
    return a.cropped(valid), b.cropped(valid)


def _every(value: Value, start: int, step: int) -> Value:
    """`value[..., start::step]`."""
    size, extent = (algebra.quotient(sizes[-1] + step - 1 - start, step) for sizes in (value.shape, value.valid))
    return strided(value, start, step, size, extent)


def strided(value: Value, start: Size, step: int, size: Size, extent: Size) -> Value:
    """`extent` elements of the last axis, `step` apart, in a tile of `size`."""
    leading = len(value.shape) - 1
    box = Box((*[0] * leading, start), (*value.valid[:-1], extent), (*[1] * leading, step))
    return emitted(SliceOp(value.ssa, box.window()), (*value.shape[:-1], size), box.sizes, value)


def interleaved(values: Sequence[Value]) -> Value:
    """One element of each of `values` by turns, along the last axis. They have one valid shape."""
    first, count = values[0], len(values)
    lines = first.valid if len(first.valid) < MAX_RANK else (product(first.valid[:-1]), first.valid[-1])
    columns = [value.reshaped((*lines, 1), (*lines, 1)).ssa for value in values]
    table = emitted(ConcatOp(columns, len(lines)), (*lines, count), (*lines, count), *values)
    shape, valid = ((*sizes[:-1], sizes[-1] * count) for sizes in (first.shape, first.valid))
    return table.reshaped(shape, valid)
