"""Subscripts that hold tensors: NumPy's `x[indices]`, and PyPTO's `x[dim:index]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Final

from ptoc.dialects.elements.primitives import Add
from ptoc.dialects.elements.types import BOOL
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType
from ptoc.frontend.language.creation import full
from ptoc.frontend.language.lookups import countable, gather, indices_of, spliced, spliced_shape
from ptoc.frontend.language.scatters import put, scatter_
from ptoc.frontend.language.shapes import concat
from ptoc.frontend.language.symbolic import scalar
from ptoc.frontend.language.tensor import Operand, Tensor
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.subscripts import gathered, in_common
from ptoc.frontend.tracing.values import Value

_NAME: Final = "x[indices]"


@dataclass(frozen=True)
class _Selection:
    """What is left once the other subscripts have been applied."""

    part: Tensor
    indices: dict[int, Value]
    """By the axis of `part`."""
    place: int
    """Where the axes of the indices stand in the result."""


def _selection(tensor: Tensor, parts: Sequence[Any]) -> _Selection:
    def is_array(part: object) -> bool:
        return isinstance(part, Tensor | list)

    def is_plain(part: object) -> bool:
        return part is None or part is ... or isinstance(part, slice)

    basic = tuple(slice(None) if is_array(part) else part for part in parts)
    is_whole = all(is_array(part) for part in parts) and len(parts) <= tensor.dim
    part = tensor if is_whole else tensor[basic]
    skipped = tensor.dim - sum(each is not None and each is not ... for each in parts)
    widths = [skipped if each is ... else int(is_array(each) or is_plain(each)) for each in parts]
    axes = {sum(widths[:at]): each for at, each in enumerate(parts) if is_array(each)}
    # As in NumPy, an integer counts as an array here, and arrays that a slice separates come first.
    advanced = [at for at, each in enumerate(parts) if not is_plain(each)]
    place = min(axes) if advanced[-1] - advanced[0] < len(advanced) else 0
    return _Selection(part, {axis: _from_start(each, part.storage.valid[axis]) for axis, each in axes.items()}, place)


def _from_start(given: Tensor | list[Any], length: Size) -> Value:
    """Counts negative indices from the end. One that is too low stays as it is, for the error to show."""
    if not isinstance(given, Tensor):
        if not all(not isinstance(item, bool) and isinstance(item, Integral) for item in given):
            raise error("a list in a subscript can hold only integers; pass other indices in as a tensor")
        given = concat([full([1], item, DataType.DT_INT64) for item in given] or [full([0], 0, DataType.DT_INT64)])
    if given.storage.element is BOOL:
        raise error("a mask as a subscript would give a shape that depends on data; use ptoc.where(mask, a, b)")
    if not (indices := indices_of(given, _NAME)).element.is_signed:
        return indices
    index = Tensor.of(countable(indices, length))
    return ((index < 0) & (index >= scalar(-length))).where(index + scalar(length), index).storage.read()


def _axis_and_index(parts: Sequence[Any]) -> tuple[int, Tensor] | None:
    """Those of `x[dim:index]`."""
    match parts:
        case [slice(start=int() as dim, stop=Tensor() as index, step=None)]:
            return dim, index
        case _ if any(isinstance(bound, Tensor) for p in parts if isinstance(p, slice) for bound in _bounds(p)):
            raise error("a tensor can be in a slice only as `x[dim:index]`, which stands for gather or scatter_")
        case _:
            return None


def _bounds(part: Any) -> list[object]:
    return [part.start, part.stop, part.step]


@builtin()
def getitem_at_indices(tensor: Tensor, parts: Sequence[object]) -> Tensor:
    if (pair := _axis_and_index(parts)) is not None:
        return gather(tensor, *pair)
    selection = _selection(tensor, parts)
    table, axes, place = selection.part.storage.read(), list(selection.indices), selection.place
    shape, valid, indices = in_common(list(selection.indices.values()), _NAME)
    shape, valid = spliced_shape(table.shape, axes, shape, place), spliced_shape(table.valid, axes, valid, place)
    return Tensor.of(gathered(table, spliced(table.shape, axes, indices, place), shape, valid, _NAME))


@builtin()
def setitem_at_indices(tensor: Tensor, parts: Sequence[object], operand: Operand, *, adds: bool = False) -> None:
    if (pair := _axis_and_index(parts)) is not None:
        scatter_(tensor, *pair, operand)
        return
    if any(part is None for part in parts):
        raise error("cannot write through None in a subscript; reshape the value instead")
    tensor.storage.widen()
    selection = _selection(tensor, parts)
    put(selection.part, selection.indices, selection.place, operand, Add() if adds else None, _NAME)
