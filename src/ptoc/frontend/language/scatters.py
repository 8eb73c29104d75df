"""Writes at indices that come from a tensor. Of duplicates the last wins, and additions all count."""

from collections.abc import Sequence
from dataclasses import replace

from ptoc.dialects.elements import Function
from ptoc.dialects.elements.primitives import Add, Mul
from ptoc.dialects.elements.types import I32, I64
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType
from ptoc.frontend.language.creation import arange
from ptoc.frontend.language.indexing import assemble, view
from ptoc.frontend.language.lookups import along, checked, covered, indices_of, selected, spliced, spliced_shape
from ptoc.frontend.language.operands import as_value, filled, storage_of, value_of
from ptoc.frontend.language.shapes import clone
from ptoc.frontend.language.sizes import as_axis
from ptoc.frontend.language.symbolic import SymInt, scalar
from ptoc.frontend.language.tensor import Operand, Scalar, Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import product
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.reshaped import ReshapedStorage
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.subscripts import Scatter, extents_of, in_common, unsqueezed
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value, matches, stretched_to

__all__ = [
    "atomic_add", "index_add", "index_add_", "index_add__ub", "index_add_ub", "index_put_",
    "scatter", "scatter_", "scatter_update",
]  # fmt: skip

_REDUCTIONS: dict[object, Function | None] = {None: None, "add": Add(), "multiply": Mul()}


def _target(tensor: object, what: str) -> Storage:
    storage = storage_of(tensor, what)
    storage.check_visible()
    storage.widen()
    return storage


def _write(storage: Storage, scatter: Scatter) -> None:
    if (found := scatter.value.element) is not storage.element:
        raise error(f"{scatter.name} cannot write {found} to a tensor of {storage.element}: convert it with ptoc.cast")
    _write_box(storage, scatter, Box.whole(extents_of(storage.valid, scatter.subscripts, scatter.value.valid)))


def _write_box(storage: Storage, scatter: Scatter, box: Box) -> None:
    if isinstance(storage, ReshapedStorage):
        _write_box(storage.base, *_before_reshape(storage, scatter, box))
        return
    storage.scatter(scatter.with_one_ordered_axis(), box)
    if (origin := storage.origin) is None:
        return
    # A part holds a copy of its elements, which is dropped if nothing reads it.
    given, zero = dict(zip(origin.axes, scatter.subscripts, strict=True)), _zero(scatter)
    subscripts = [given.get(axis, zero) for axis in range(len(origin.box.sizes))]
    _write_box(origin.base, replace(scatter, subscripts=subscripts), origin.locate(box))


def _zero(scatter: Scatter) -> Value:
    return filled(0, I32, scatter.name, (1,) * len(scatter.value.valid))


def _before_reshape(storage: ReshapedStorage, scatter: Scatter, box: Box) -> tuple[Scatter, Box]:
    """The same write, into the tensor that `storage` is a second name for."""
    middle, sizes = storage.middle, storage.base_middle
    flat, is_inside = Tensor.of(filled(0, I64, scatter.name, _zero(scatter).valid)), True
    for axis in range(len(storage.shape))[middle]:
        if isinstance(subscript := scatter.subscripts[axis], int):
            counter = arange(scalar(box.sizes[axis])).storage.read()
            index = Tensor.of(unsqueezed(counter, subscript, len(scatter.value.valid) - subscript - 1))
        else:
            index = checked(scatter.fitted(subscript), box.sizes[axis], scatter.name)
            is_inside = (index >= 0) & is_inside
        position = index.cast(DataType.DT_INT64) * box.steps[axis] + scalar(box.offsets[axis])
        flat = flat * scalar(storage.shape[axis]) + position
    flat = flat if is_inside is True else is_inside.where(flat, -1)  # which a chip skips
    if not sizes and is_inside is not True:
        raise error(f"{scatter.name} cannot index an axis that an inplace reshape has added; index the tensor itself")
    subscripts = [*scatter.subscripts[: middle.start], *_digits(flat, sizes), *scatter.subscripts[middle.stop :]]
    return replace(scatter, subscripts=subscripts), storage.with_middle(box, [0] * len(sizes), sizes)


def _digits(flat: Tensor, shape: Shape) -> list[Value]:
    """The index in `shape` of the element with the row-major position `flat`."""
    digits: list[Value] = []
    for size in reversed(shape[1:]):
        divisor = scalar(algebra.maximum(size, 1))
        digits.append((flat % divisor).storage.read())
        flat = flat // divisor
    return [flat.storage.read(), *reversed(digits)][: len(shape)]


def put(
    tensor: Tensor,
    indices: dict[int, Value],
    place: int,
    operand: object,
    function: Function | None,
    what: str,
) -> None:
    """Writes `operand`, broadcast, where `indices` would read. They are by axis, and their own axes go at `place`."""
    trace, storage, axes = current_trace(), _target(tensor, what), list(indices)
    own_shape, own_valid, fitted = in_common(list(indices.values()), what)
    shape, valid = (
        spliced_shape(a, axes, b, place) for a, b in ((storage.shape, own_shape), (storage.valid, own_valid))
    )
    value = as_value(operand, storage.element, what)
    if (fit := stretched_to(value, shape) or stretched_to(value, valid, insists=True)) is None:
        raise error(
            f"{what} needs a value that broadcasts to {trace.describe(shape)}, not {trace.describe(value.shape)}"
        )
    value = fit[0].spread(fit[1]).cropped(tuple(map(trace.facts.minimum, fit[1], valid)))
    _write(storage, Scatter(value, spliced(storage.shape, axes, fitted, place), function, what))


def _scatter(input: Tensor, dim: int, index: Tensor, src: Operand, reduce: str | None, what: str) -> Tensor:
    storage = _target(input, what)
    if reduce not in list(_REDUCTIONS):
        raise error(f"the reduce of {what} must be 'add', 'multiply' or None, but is {reduce!r}")
    axis, indices = as_axis(dim, len(storage.shape)), indices_of(index, what, rank=len(storage.shape))
    valid = covered(indices, storage.shape, storage.valid, axis, what, "the input")
    if not isinstance(src, Tensor):
        value = filled(src, storage.element, what, valid)
    elif len((value := src.storage.read()).shape) == len(valid):
        held = covered(indices, value.shape, value.valid, None, what, "the source")
        value = value.cropped(tuple(map(current_trace().facts.minimum, valid, held)))
    else:
        raise error(
            f"{what} needs a number or a source of rank {len(valid)}, not {current_trace().describe(value.shape)}"
        )
    _write(storage, Scatter(value, along(axis, indices), _REDUCTIONS[reduce], what))
    return input


@builtin()
def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    """As in torch: with `dim` 1, `src[i, j]` replaces `input[i, index[i, j]]`, or adds to it or multiplies it."""
    return _scatter(input, dim, index, src, reduce, "scatter_")


@builtin()
def scatter(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    """`scatter_` on a copy of `input`."""
    storage_of(input, "scatter")
    return _scatter(clone(input), dim, index, src, reduce, "scatter")


def _index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Scalar, what: str, *, copies: bool = False
) -> Tensor:
    storage, indices = storage_of(input, what), indices_of(index, what, rank=1)
    axis, value = as_axis(dim, len(storage.shape)), value_of(source, what)
    shape, valid = (
        spliced_shape(a, [axis], b, axis) for a, b in ((storage.shape, indices.shape), (storage.valid, indices.valid))
    )
    _expect_shape(value, shape, valid, what, "source")
    target = clone(input) if copies else input
    is_unscaled = isinstance(alpha, int | float) and alpha == 1
    put(target, {axis: indices}, axis, source if is_unscaled else source * alpha, Add(), what)
    return target


def _expect_shape(value: Value, shape: Shape, valid: Shape, what: str, role: str) -> None:
    wanted = replace(value, shape=shape, valid=valid)
    if len(value.shape) != len(shape) or not all(matches(value, wanted, axis) for axis in range(len(shape))):
        describe = current_trace().describe
        raise error(f"{what} needs a {role} of shape {describe(shape)}, but got {describe(value.shape)}")


@builtin()
def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
    """Adds `alpha` times slice i of `source` along `dim` to slice `index[i]` of `input`."""
    return _index_add(input, dim, index, source, alpha, "index_add_")


@builtin()
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
    """`index_add_` on a copy of `input`."""
    return _index_add(input, dim, index, source, alpha, "index_add", copies=True)


@builtin()
def index_add__ub(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
    """The same as `index_add_`."""
    return _index_add(input, dim, index, source, alpha, "index_add__ub")


@builtin()
def index_add_ub(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
    """The same as `index_add`."""
    return _index_add(input, dim, index, source, alpha, "index_add_ub", copies=True)


@builtin()
def index_put_(input: Tensor, indices: Sequence[Tensor], values: Operand, accumulate: bool = False) -> None:
    """Writes, or adds, `values[i]` to `input[indices[0][i], indices[1][i], ...]`."""
    rank = len(storage_of(input, "index_put_").shape)
    if not isinstance(indices, list | tuple) or not 1 <= len(indices) <= rank:
        raise error(f"index_put_ needs a tuple of 1 to {rank} tensors of indices, one for each leading axis")
    by_axis = {axis: indices_of(each, "index_put_") for axis, each in enumerate(indices)}
    put(input, by_axis, 0, values, Add() if accumulate else None, "index_put_")


@builtin()
def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Writes a row of `src` for each element of `index` into `input`, and returns `input`.

    `input` is [rows, d] and `src` [b * s, d], or `input` is [blocks, size, n, d] and `src` [b, s, n, d].
    """
    what, trace = "scatter_update", current_trace()
    storage, indices, value = _target(input, what), indices_of(index, what, rank=2), value_of(src, what)
    if len(storage.shape) not in (2, 4):
        raise error(f"{what} needs an input of rank 2 or 4, but got {trace.describe(storage.shape)}")
    if as_axis(dim, len(storage.shape)) != len(storage.shape) - 2:
        raise error(f"the dim of {what} must be -2, but is {dim}")
    if len(storage.shape) == 4:
        _expect_shape(value, (*indices.shape, *storage.shape[2:]), (*indices.valid, *storage.valid[2:]), what, "src")
        indices = indices.cropped(tuple(map(trace.facts.minimum, indices.valid, value.valid)))
        blocks = (storage.valid[0], storage.shape[1])
        put(input, dict(enumerate(_digits(checked(indices, product(blocks), what), blocks))), 0, src, None, what)
        return input
    shape, valid = ((product(a), b[1]) for a, b in ((indices.shape, storage.shape), (indices.valid, storage.valid)))
    _expect_shape(value, shape, valid, what, "src")
    if not trace.agree(indices.valid[1], indices.sizes[1]):  # the rows that count have gaps between them
        batches, steps = (arange(scalar(count)).cast(DataType.DT_INT64) for count in indices.valid)
        rows = (batches.unsqueeze(1) * scalar(indices.shape[1]) + steps).storage.read()
        src = selected(value, 0, rows.reshaped(shape[:1], valid[:1]), what)
    put(input, {0: indices.reshaped(shape[:1], valid[:1])}, 0, src, None, what)
    return input


@builtin()
def atomic_add(src: Tensor, offsets: Sequence[SymInt], dst: Tensor) -> None:
    """`assemble` that adds. Iterations of a loop that add to the same elements run one after the other."""
    source, target = storage_of(src, "atomic_add"), _target(dst, "atomic_add")
    if len(source.shape) != len(target.shape) or source.element is not target.element:
        raise error(f"atomic_add needs two tensors of one rank and one type, but got {src} and {dst}")
    assemble(view(dst, [*map(scalar, source.shape)], offsets) + src, offsets, dst)
