"""What a handle (a pointer, a view or a tile) stands for, in any kind of number.

The ops in `views` and `tiles` derive these. A back end supplies only the arithmetic: the simulator computes with ints,
a pass builds IR, an emitter spells C++, and an analysis keeps what it can know.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from xdsl.ir import Attribute, Operation, SSAValue

from ptoc.dialects.building import Builder, Index, folded
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.types import BoxLayout, PtrType, Tile, TileType, ViewType

HandleType: TypeAlias = PtrType | ViewType | TileType
N = TypeVar("N")
"""A back end's kind of number. One that is known at compile time is always an int."""
B = TypeVar("B")
"""A back end's name for an array in global memory."""


def is_handle(value: SSAValue) -> bool:
    return isinstance(value.type, HandleType)


@dataclass(frozen=True)
class Numbers(Generic[N]):
    """A back end's arithmetic."""

    add: Callable[[N | int, N | int], N | int]
    mul: Callable[[N | int, N | int], N | int]
    variable: Callable[[SSAValue], N | int]
    """The number that stands for an operand which is not a constant."""
    addresses_bytes: bool = False
    """Tile memory is counted in bytes, and not in elements."""

    @staticmethod
    def built_by(builder: Builder) -> Numbers[SSAValue]:
        """Arithmetic that builds IR."""
        return Numbers(builder.add, builder.mul, lambda value: value)

    def of(self, index: Index) -> N | int:
        return index if isinstance(index := folded(index), int) else self.variable(index)

    def unit(self, tile: Tile) -> int:
        """How much tile memory one element takes."""
        return tile.element.size if self.addresses_bytes else 1


class TileRef(NamedTuple, Generic[N]):
    start: N | int
    pitch: N | int
    """From one row to the next or, in a column-major tile, from one column to the next."""


def offset_of(n: Numbers[N], tile: Tile, ref: TileRef[N], row: N | int, column: N | int) -> N | int:
    """Where an element of a tile is. In a boxed tile, `row` and `column` are multiples of its `grain`."""
    line, along = (row, column) if tile.is_row_major else (column, row)
    return n.add(n.add(ref.start, n.mul(line, ref.pitch)), n.mul(along, n.unit(tile) * tile.line_depth))


class BoxAxis(NamedTuple, Generic[N]):
    """Index i is at `i // period * outer + i % period * inner` or, without a period, at `i * inner`."""

    inner: N | int
    period: int | None = None
    outer: N | int = 0


def box_axes(n: Numbers[N], tile: Tile, pitch: N | int) -> tuple[BoxAxis[N], BoxAxis[N]]:
    """Where the rows and the columns of a tile of any layout are, from its start."""
    unit, (height, width) = n.unit(tile), tile.box_shape
    inside = (width * unit, unit) if tile.box is BoxLayout.ROW_MAJOR else (unit, height * unit)
    rows, columns = (
        BoxAxis[N](step) if period == 1 else BoxAxis[N](inner, period, step)
        for period, inner, corner in zip(tile.grain, inside, ((tile.grain[0], 0), (0, tile.grain[1])), strict=True)
        for step in [offset_of(n, tile, TileRef(0, pitch), *corner)]
    )
    return rows, columns


class ViewAxis(NamedTuple, Generic[N]):
    size: N | int
    stride: N | int
    """In elements."""


class ViewRef(NamedTuple, Generic[B, N]):
    """The elements of `base` from `offset` on. A pointer has no axes.

    A view has an axis for each dimension of its type, but a window whose type merges dimensions keeps them all.
    """

    base: B
    offset: N | int = 0
    axes: tuple[ViewAxis[N], ...] = ()

    def dimensions(self, type: Attribute, user: Operation) -> tuple[ViewAxis[N], ...]:
        """The axes, for a user that needs them to be the dimensions of the handle's `type`."""
        if len(self.axes) != (len(type.shape) if isinstance(type, ViewType) else 0):
            raise error_at(
                user,
                "a window whose type merges dimensions of its view can only be loaded or stored; "
                "give the window's type as many dimensions as it has sizes",
            )
        return self.axes


KnownAxes: TypeAlias = tuple[ViewAxis[None], ...]
"""Sizes and strides, with None for each that is known only at run time."""


def run_time_numbers(axes: Sequence[ViewAxis[N]], known: KnownAxes) -> list[N | int]:
    """The sizes and strides that `known` leaves open, which have to travel with a view through control flow."""
    pairs = zip(chain(*with_rank(axes, len(known))), chain(*known), strict=True)
    return [number for number, constant in pairs if constant is None]


def completed(known: KnownAxes, numbers: Iterator[N]) -> tuple[ViewAxis[N], ...]:
    """The inverse of `run_time_numbers`."""
    return tuple(ViewAxis[N](*(next(numbers) if constant is None else constant for constant in axis)) for axis in known)


def with_rank(axes: Sequence[ViewAxis[N]], rank: int) -> tuple[ViewAxis[N], ...]:
    """The same elements, behind enough axes of size 1."""
    return (*[ViewAxis[N](1, 0)] * (rank - len(axes)), *axes)


def rows_and_columns(axes: Sequence[ViewAxis[N]], tile: Tile) -> tuple[tuple[ViewAxis[N], ...], ViewAxis[N]]:
    """How a window lines up with a tile: its last axis is the columns, and the others flatten into rows.

    The axes of the rows come outermost first. None has the size 1, unless it is the only one.
    """
    *leading, columns = axes
    rows = [axis for axis in leading if axis.size != 1]
    if tile.is_boxed:  # its window says for itself what is a row and what a column
        return tuple(rows or [ViewAxis[N](1, columns.stride)]), columns
    is_row, is_column = 1 in (tile.rows, tile.valid_rows), 1 in (tile.cols, tile.valid_cols)
    if rows and columns.size == 1 and not is_column and (is_row or tile.valid_cols):
        columns = rows.pop()  # to a wider tile, a last axis of size 1 is no axis
    if rows:
        return tuple(rows), columns
    if is_column and not is_row:
        return (columns,), ViewAxis(1, 1)  # one line of elements is a column to a tile that is one
    return (ViewAxis(1, columns.stride),), columns


def window_axes(
    axes: Sequence[ViewAxis[N]], tile: Tile, *, is_boxed: bool
) -> tuple[tuple[ViewAxis[N], ...], tuple[ViewAxis[N], ...]]:
    """The axes of a window that flatten into a tile's rows, and those that flatten into its columns.

    Each come outermost first. Only a window that is already in boxes has several for the columns.
    """
    if not is_boxed:
        rows, columns = rows_and_columns(axes, tile)
        return rows, (columns,)
    batch, across, down, row, column = axes
    return (down, row), (batch, across, column)


def line_stride(
    axes: Sequence[ViewAxis[N]], tile: Tile, unless_one: Callable[[N | int, N | int, N | int], N | int]
) -> N | int:
    """The elements between two rows of a tile, or two columns if it is column-major, in a window that is one copy.

    The rows then lie along the one axis whose size is not 1, which may be known only at run time.
    `unless_one(size, a, b)` is `a`, unless `size` is 1.
    """
    (first, *others), columns = rows_and_columns(axes, tile)
    if not tile.is_row_major:
        return columns.stride
    return reduce(lambda stride, axis: unless_one(axis.size, axis.stride, stride), others, first.stride)
