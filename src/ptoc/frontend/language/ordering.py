"""Scans, sorts and the positions of extremes. Each reads only the valid part of its axis."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from ptoc.dialects.elements.types import BOOL, I64, U8, U64
from ptoc.dialects.pto_tensor import ArgReduceOp, ScanOp, SortOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.operands import converted, value_of
from ptoc.frontend.language.sizes import as_axis, as_size
from ptoc.frontend.language.symbolic import SymInt
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, emitted

__all__ = ["TopKAlgo", "argmax", "argmin", "argsort", "cumprod", "cumsum", "sort", "topk"]


class TopKAlgo(Enum):
    """A hint that changes no value."""

    MERGE_SORT = 0
    RADIX_SELECT = 1


class Sorted(NamedTuple):
    values: Tensor
    indices: Tensor


def _lines(input: Tensor, dim: int | None, what: str) -> tuple[Value, int]:
    """`input` as numbers with at least one axis, and the axis that `dim` names, by default the last."""
    value = value_of(input, what)
    value = value if value.shape else value.reshaped((1,), (1,))
    return converted(value, U8) if value.element is BOOL else value, as_axis(
        -1 if dim is None else dim, len(value.shape)
    )


def _like(result: Value, input: Tensor) -> Tensor:
    """`result`, without the axis that `_lines` gave to a tensor of rank 0."""
    return Tensor.of(result if input.dim else result.reshaped((), ()))


def _with(sizes: Sequence[Size], axis: int, *replacement: Size) -> Shape:
    return (*sizes[:axis], *replacement, *sizes[axis + 1 :])


def _scan(function: str, what: str, input: Tensor, dim: int) -> Tensor:
    value, axis = _lines(input, dim, what)
    if value.element.is_integer and value.element is not U64:
        value = converted(value, I64)
    return _like(emitted(ScanOp(function, value.ssa, axis), value.shape, value.valid, value), input)


@builtin()
def cumsum(input: Tensor, dim: int) -> Tensor:
    """The running sum along `dim`. Half types accumulate in f32. Integers give i64, except for u64, and wrap."""
    return _scan("add", "cumsum", input, dim)


@builtin()
def cumprod(input: Tensor, dim: int) -> Tensor:
    """The running product along `dim`, in the type that `cumsum` gives."""
    return _scan("mul", "cumprod", input, dim)


def _position_of(function: str, what: str, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is None:
        raise error(f"{what} works along one axis; for the position in the whole tensor, reshape it to [-1] first")
    value, axis = _lines(input, dim, what)
    message, trace = f"{what} needs at least one element along axis {axis}, but there are none", current_trace()
    if not trace.ensures(algebra.at_least(value.shape[axis], 1), message, is_relied_on=False):
        raise error(message)
    shape, valid = _with(value.shape, axis), _with(value.valid, axis)
    result = emitted(ArgReduceOp(function, value.ssa, axis), shape, valid, value)
    if keepdim and input.dim:
        result = result.reshaped(_with(value.shape, axis, 1), _with(value.valid, axis, 1))
    return Tensor.of(result)


@builtin()
def argmax(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The first position, in i32, of the greatest element along `dim`, or of a NaN if there is one."""
    return _position_of("maximum", "argmax", input, dim, keepdim)


@builtin()
def argmin(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The first position, in i32, of the least element along `dim`, or of a NaN if there is one."""
    return _position_of("minimum", "argmin", input, dim, keepdim)


def _sorted(input: Tensor, value: Value, axis: int, count: Size | None, descending: bool) -> Sorted:
    shape, valid = (sizes if count is None else _with(sizes, axis, count) for sizes in (value.shape, value.valid))
    trace = current_trace()
    op = trace.emit(SortOp(value.ssa, axis, trace.index(valid[axis]), bool(descending)))
    trace.extents.update(dict.fromkeys(op.results, valid))
    values, indices = (Value(result, shape, valid, value.is_padded) for result in op.results)
    return Sorted(_like(converted(values, input.storage.element), input), _like(indices, input))


@builtin()
def sort(input: Tensor, dim: int | None = None, descending: bool = False, stable: bool = True) -> Sorted:
    """The elements along `dim` in order, and in i32 where they were. It is always stable, and a NaN is largest."""
    return _sorted(input, *_lines(input, dim, "sort"), None, descending)


@builtin()
def argsort(input: Tensor, dim: int | None = None, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that `sort` gives."""
    return _sorted(input, *_lines(input, dim, "argsort"), None, descending).indices


@builtin()
def topk(
    input: Tensor, k: SymInt, dim: int | None = None, largest: bool = True, algo: TopKAlgo = TopKAlgo.MERGE_SORT
) -> Sorted:
    """The first `k` elements and indices that `sort` gives, in descending order if they are the `largest`."""
    if algo not in list(TopKAlgo):
        raise error(f"topk takes TopKAlgo.MERGE_SORT or TopKAlgo.RADIX_SELECT as algo, not {algo!r}")
    (value, axis), count, trace = _lines(input, dim, "topk"), as_size(k, "k"), current_trace()
    fits = algebra.both(algebra.at_least(count, 1), algebra.at_least(value.valid[axis], count))
    message = f"topk needs a k from 1 to the number of valid elements along axis {axis}, and these data give another"
    if not trace.ensures(fits, message, is_relied_on=False) and not trace.is_unreached():
        sizes = trace.counterexample(fits)
        wanted, length = (algebra.evaluate(size, sizes) for size in (count, value.valid[axis]))
        raise error(f"topk needs a k from 1 to the {length} valid elements along axis {axis}, but k is {wanted}")
    return _sorted(input, value, axis, count, largest)
