"""Reads at indices that come from a tensor. An index out of range is an error when the kernel runs."""

from collections.abc import Sequence

from ptoc.dialects.elements.types import I32, I64, U32
from ptoc.dialects.pto_tensor import CheckIndicesOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType
from ptoc.frontend.language.creation import arange
from ptoc.frontend.language.operands import converted, fits, value_of
from ptoc.frontend.language.sizes import as_axis, as_shape, as_size
from ptoc.frontend.language.symbolic import SymInt, scalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.subscripts import Subscript, gathered, unsqueezed
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, emitted

__all__ = ["gather", "index_select", "one_hot"]


def indices_of(operand: object, what: str, *, rank: int | None = None) -> Value:
    indices = value_of(operand, what)
    if not indices.element.is_integer:
        raise error(f"{what} needs integers as indices, but got {indices.element}: convert them with ptoc.cast")
    if rank is not None and len(indices.shape) != rank:
        raise error(f"{what} needs indices of rank {rank} here, but got {current_trace().describe(indices.shape)}")
    return indices


def countable(indices: Value, limit: Size) -> Value:
    """`indices` in a signed type that also holds `limit`."""
    is_narrow = indices.element.bits <= 32 and indices.element is not U32 and fits(limit, I32)
    return converted(indices, I32 if is_narrow else I64)


def checked(indices: Value, limit: Size, what: str) -> Tensor:
    """For indices that are computed with, so that the error shows the one that the user gave."""
    trace, indices = current_trace(), countable(indices, limit)
    op = CheckIndicesOp(indices.ssa, trace.scope.builder().index(trace.index(limit))).reported(what)
    return Tensor.of(emitted(op, indices.shape, indices.valid, indices))


def covered(indices: Value, shape: Shape, valid: Shape, axis: int | None, what: str, role: str) -> Shape:
    """The valid part of `indices`, which may be no larger than a tensor of `shape`, except along `axis`."""
    trace = current_trace()
    for at, (count, size) in enumerate(zip(indices.sizes, shape, strict=True)):
        if at != axis and not trace.holds(algebra.at_least(size, count)):
            found, limit = trace.describe(indices.sizes), trace.describe(shape)
            raise error(f"{what} got indices of shape {found}, which is larger than {role} {limit} along axis {at}")
    pairs = enumerate(zip(indices.valid, valid, shape, strict=True))
    return tuple(n if at == axis or own == size else trace.facts.minimum(n, own) for at, (n, own, size) in pairs)


def along(axis: int, indices: Value) -> list[Subscript]:
    """Subscripts in which `indices` stand for one axis, and each other axis for itself."""
    return [indices if at == axis else at for at in range(len(indices.shape))]


def spliced(table: Shape, axes: Sequence[int], indices: Sequence[Value], place: int) -> list[Subscript]:
    """Subscripts in which `indices`, of one rank, stand for `axes`. Their own axes come after `place` others."""
    others, rank = [at for at in range(len(table)) if at not in axes], len(indices[0].shape)
    subscripts: dict[int, Subscript] = {axis: at + rank * (at >= place) for at, axis in enumerate(others)}
    subscripts |= {at: unsqueezed(each, place, len(others) - place) for at, each in zip(axes, indices, strict=True)}
    return [subscripts[axis] for axis in range(len(table))]


def spliced_shape(table: Shape, axes: Sequence[int], indices: Shape, place: int) -> Shape:
    others = [size for at, size in enumerate(table) if at not in axes]
    return (*others[:place], *indices, *others[place:])


def selected(table: Value, axis: int, indices: Value, what: str) -> Tensor:
    shape, valid = (
        spliced_shape(sizes, [axis], own, axis)
        for sizes, own in ((table.shape, indices.shape), (table.valid, indices.valid))
    )
    return Tensor.of(gathered(table, spliced(table.shape, [axis], [indices], axis), shape, valid, what))


@builtin()
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """As in torch: with `dim` 1, element [i, j] of the result is `input[i, index[i, j]]`."""
    table = value_of(input, "gather")
    axis, indices = as_axis(dim, len(table.shape)), indices_of(index, "gather", rank=len(table.shape))
    valid = covered(indices, table.shape, table.valid, axis, "gather", "the input")
    return Tensor.of(gathered(table, along(axis, indices), indices.shape, valid, "gather"))


@builtin()
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices of `input` along `dim` that `index` names. The axes of `index` take the place of `dim`."""
    table = value_of(input, "index_select")
    return selected(table, as_axis(dim, len(table.shape)), indices_of(index, "index_select"), "index_select")


@builtin()
def one_hot(input: Tensor, num_classes: SymInt) -> Tensor:
    """A new last axis of `num_classes` i64, with 1 at each index and 0 elsewhere."""
    (count,) = as_shape([num_classes], "num_classes")
    indices = checked(indices_of(input, "one_hot"), count, "one_hot")
    return indices.unsqueeze(-1).eq(arange(scalar(count)).cast(indices.dtype)).cast(DataType.DT_INT64)


def paged_rows(table: Value, indices: Tensor, block_table: Tensor, block_size: SymInt, what: str) -> Tensor:
    """The rows of a paged cache that hold some tokens."""
    trace, size = current_trace(), as_size(block_size, "block_size")
    tokens, pages = indices_of(indices, what, rank=2), indices_of(block_table, what, rank=2)
    if len(table.shape) != 2 or not all(trace.agree(each.shape[0], 1) for each in (tokens, pages)):
        found = ", ".join(trace.describe(each.shape) for each in (table, tokens, pages))
        raise error(f"{what} needs the shapes [tokens, d], [1, k] and [1, pages], but got {found}")
    if not trace.holds(algebra.at_least(size, 1)):
        raise error(f"{what} needs a block_size of at least 1, but got {block_size}")
    tokens, pages = (each.reshaped(each.shape[1:], [algebra.product(each.valid)]) for each in (tokens, pages))
    token = checked(tokens, pages.valid[0] * size, what)
    page = selected(pages, 0, (token // scalar(size)).storage.read(), what).storage.read()
    first = checked(page, algebra.ceil_quotient(table.valid[0], size), what).cast(DataType.DT_INT64) * scalar(size)
    return selected(table, 0, (first + (token % scalar(size)).cast(DataType.DT_INT64)).storage.read(), what)
