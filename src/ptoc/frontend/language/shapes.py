"""Functions that rearrange a tensor's elements. Each gives a new value, never a second name for the same memory."""

from collections.abc import Sequence
from functools import reduce

from ptoc.dialects.pto_tensor import BroadcastOp, ConcatOp, ReshapeOp, TransposeOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.operands import common_element, storage_of, value_of
from ptoc.frontend.language.symbolic import SymInt, as_axis, as_shape, as_sizes
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size, product
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, emitted, stretched_to

__all__ = ["clone", "concat", "expand_clone", "permute", "reshape", "squeeze", "transpose", "unsqueeze"]


def derived(value: Value, source: Tensor) -> Tensor:
    """A tensor that NumPy would make a view of `source`, so that a write which is meant for `source` is caught."""
    result = Tensor.of(value)
    result.storage.part_of = source.storage.part_of
    return result


def valid_within(limits: Shape, valid_shape: Sequence[SymInt] | None) -> Shape:
    if valid_shape is None or (isinstance(valid_shape, list | tuple) and not valid_shape):
        return limits
    asked = as_sizes(valid_shape, "valid_shape", rank=len(limits))
    return tuple(current_trace().facts.clamp(size, 0, limit) for size, limit in zip(asked, limits, strict=True))


def reshaped(value: Value, shape: Sequence[Size], valid: Sequence[Size]) -> Value:
    if tuple(valid) == value.valid:
        return Value(value.ssa, tuple(shape), value.valid)
    return emitted(ReshapeOp(value.ssa, current_trace().indices(valid)), shape, valid)


@builtin()
def clone(input: Tensor) -> Tensor:
    """A copy, which can be written without changing `input`."""
    return Tensor.of(value_of(input, "clone"))


@builtin()
def reshape(
    input: Tensor, shape: Sequence[SymInt], *, valid_shape: Sequence[SymInt] | None = None, inplace: bool = False
) -> Tensor:
    """The same elements in row-major order. One size may be -1. No reshape copies, but its result is a value."""
    trace, value = current_trace(), value_of(input, "reshape")
    asked = as_sizes(shape, "the shape")
    new = _completed(asked, product(value.shape))
    if new is None or not trace.agree(product(new), product(value.shape)):
        raise error(f"cannot reshape {trace.describe(value.shape)} to {trace.describe(asked)}: the counts differ")
    valid = _valid_after_reshape(value, new)
    if valid is None and valid_shape is not None:
        valid = valid_within(new, valid_shape)
    if valid is None or not trace.agree(product(valid), product(value.valid)):
        raise error(
            f"cannot reshape {trace.describe(value.shape)} to {trace.describe(new)} while only "
            f"{trace.describe(value.valid)} of it is valid: the valid elements would not form a box"
        )
    result = derived(reshaped(value, new, valid).cropped(valid_within(valid, valid_shape)), input)
    if inplace:
        result.storage.refusal = "a reshape cannot be written through; reshape the value, and write that to the tensor"
    return result


def _completed(sizes: Shape, count: Size) -> Shape | None:
    """`sizes` with a -1 replaced by what is left of `count`."""
    trace, given = current_trace(), [size for size in sizes if size != -1]
    if len(sizes) - len(given) > 1 or not all(trace.holds(algebra.at_least(size, 0)) for size in given):
        raise error(f"a shape can have one -1 and no other negative size, but got {trace.describe(sizes)}")
    if len(given) == len(sizes):
        return sizes
    rest = algebra.exact_quotient(count, product(given))
    if rest is None and not trace.holds(algebra.at_least(product(given), 1)):
        return None
    rest = algebra.quotient(count, product(given)) if rest is None else rest
    return tuple(rest if size == -1 else size for size in sizes)


def _valid_after_reshape(value: Value, new: Shape) -> Shape | None:
    """Carries each clipped axis over to the new axis that starts at the same place."""
    trace, valid = current_trace(), list(new)
    for axis, (size, extent) in enumerate(zip(value.shape, value.valid, strict=True)):
        if size == extent:
            continue
        outer = product(value.shape[:axis])
        heirs = [at for at in range(len(new)) if product(new[:at]) == outer and valid[at] == new[at]]
        if not heirs:
            return None
        heir = next((at for at in heirs if new[at] == size), heirs[-1])
        if (merged := algebra.exact_quotient(new[heir], size)) is not None:
            valid[heir] = extent * merged
        elif (split := algebra.exact_quotient(size, new[heir])) and trace.agree(algebra.remainder(extent, split), 0):
            valid[heir] = algebra.quotient(extent, split)
        else:
            return None
    return tuple(valid)


@builtin()
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Adds an axis of size 1 at `dim`."""
    value = value_of(input, "unsqueeze")
    axis = as_axis(dim, len(value.shape) + 1)
    shape, valid = ((*sizes[:axis], 1, *sizes[axis:]) for sizes in (value.shape, value.valid))
    return derived(reshaped(value, shape, valid), input)


@builtin()
def squeeze(input: Tensor, dim: int) -> Tensor:
    """Removes the axis `dim`, whose size is 1."""
    trace, shape = current_trace(), storage_of(input, "squeeze").shape
    axis = as_axis(dim, len(shape))
    if not trace.agree(shape[axis], 1):
        raise error(f"cannot squeeze axis {dim} of {trace.describe(shape)}: its size is not 1")
    return input[(*[slice(None)] * axis, 0)]


@builtin(input_tensor="input", perm="dims")
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Axis i of the result is axis `dims[i]` of `input`."""
    value = value_of(input, "permute")
    rank = len(value.shape)
    order = [as_axis(axis, rank) for axis in as_sizes(dims, "the permutation", rank=rank)]
    shape, valid = ([sizes[axis] for axis in order] for sizes in (value.shape, value.valid))
    return derived(emitted(TransposeOp(value.ssa, order), shape, valid), input)


@builtin()
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swaps two axes."""
    order = list(range(len(storage_of(input, "transpose").shape)))
    first, second = as_axis(dim0, len(order)), as_axis(dim1, len(order))
    order[first], order[second] = second, first
    return permute(input, order)


@builtin()
def expand_clone(input: Tensor, shape: Sequence[SymInt], *, valid_shape: Sequence[SymInt] | None = None) -> Tensor:
    """`input` broadcast to `shape`."""
    trace, value, target = current_trace(), value_of(input, "expand_clone"), as_shape(shape, "the shape")
    if (fit := stretched_to(value, target)) is None:
        raise error(f"expand_clone cannot broadcast {trace.describe(value.shape)} to {trace.describe(target)}")
    value, valid = fit
    whole = emitted(BroadcastOp(value.ssa, trace.indices(valid)), target, valid)
    return Tensor.of(whole.cropped(valid_within(valid, valid_shape)))


@builtin()
def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins tensors along `dim`. Their other axes must agree."""
    if not isinstance(tensors, list | tuple) or not tensors:
        raise error(f"concat needs a list of tensors, but got {tensors!r}")
    trace, values = current_trace(), [value_of(tensor, "concat") for tensor in tensors]
    common_element(tensors, "concat")
    first = values[0]
    axis = as_axis(dim, len(first.shape))
    others = [at for at in range(len(first.shape)) if at != axis]
    for value in values[1:]:
        if len(value.shape) != len(first.shape) or not all(trace.agree(first.shape[i], value.shape[i]) for i in others):
            shapes = f"{trace.describe(first.shape)} and {trace.describe(value.shape)}"
            raise error(f"concat cannot join the shapes {shapes} along axis {axis}: the other axes must agree")
    shape, valid = list(first.shape), list(first.valid)
    for at in others:
        if any(value.valid[at] != value.shape[at] for value in values):
            valid[at] = reduce(trace.facts.minimum, (value.valid[at] for value in values))
            values = [value.cropped((*value.valid[:at], valid[at], *value.valid[at + 1 :])) for value in values]
    shape[axis], valid[axis] = sum(value.shape[axis] for value in values), sum(value.valid[axis] for value in values)
    return Tensor.of(emitted(ConcatOp([value.ssa for value in values], axis), shape, valid))
