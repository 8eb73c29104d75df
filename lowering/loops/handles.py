"""What is left of a pointer, a view or a tile in the loops: a buffer and a few indices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import TypeAlias

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.handles import ViewRef, rows_and_columns
from ptoc.lowering.loops.memory import Buffer, Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.numbering import NumberingBuilder

ArrayView: TypeAlias = ViewRef[Buffer, SSAValue]
"""A view of a caller's array, or a pointer into it."""


def holds(b: NumberingBuilder, view: ArrayView, tile: pto.Tile, shape: Shape) -> bool | SSAValue:
    """Whether a window has at least the rows and columns of `shape`, or nothing is to be moved."""
    rows, columns = rows_and_columns(view.axes, tile)
    fits: bool | SSAValue = True
    for extent, room in zip(shape, (reduce(b.mul, (axis.size for axis in rows)), columns.size), strict=True):
        if not extent.fits(Extent(room, 0)):
            fits = b.both(fits, b.compare("sle", extent.value, room))
    return fits is True or reduce(b.either, (b.compare("eq", extent.value, 0) for extent in shape), fits)


def window_access(
    b: NumberingBuilder, view: ArrayView, element: ElementType, tile: pto.Tile, shape: Shape
) -> StridedAccess:
    """The top left of a window, indexed like `tile`."""
    rows, columns = rows_and_columns(view.axes, tile)
    merged: list[tuple[Index, Index]] = []
    for size, stride in reversed(rows):
        if merged and folded(b.mul(*merged[-1])) == stride:
            merged[-1] = b.mul(merged[-1][0], size), merged[-1][1]
        else:
            merged.append((size, stride))
    if shape.rows.value == 1 or (isinstance(inner := merged[0][0], int) and shape.rows.bound <= inner):
        del merged[1:]
    planes = tuple((b.maximum(size, 1), stride) for (size, _), (_, stride) in pairwise(merged))
    return StridedAccess(view.base, element, view.offset, (merged[0][1], columns.stride), planes)


@dataclass
class TileHandle:
    """Mutable, as `set_validshape` changes a tile for all who hold it."""

    buffer: Buffer
    type: pto.Tile
    offset: Index
    pitch: Index
    valid: tuple[Index, Index] | None
    """None where the valid shape is kept in memory."""
    shape_slot: Index = 0
    """Where in that memory."""

    def indices(self) -> list[Index]:
        return [self.offset, self.pitch, *(self.valid or [self.shape_slot])]

    def with_indices(self, buffer: Buffer, indices: Iterator[Index]) -> TileHandle:
        offset, pitch = next(indices), next(indices)
        if self.valid is None:
            return TileHandle(buffer, self.type, offset, pitch, None, next(indices))
        rows, columns = (
            known if static is None else static for static, known in zip(self.type.valid, indices, strict=False)
        )
        return TileHandle(buffer, self.type, offset, pitch, (rows, columns))

    @property
    def strides(self) -> tuple[Index, Index]:
        return (self.pitch, 1) if self.type.is_row_major else (1, self.pitch)

    @property
    def access(self) -> StridedAccess:
        return StridedAccess(self.buffer, self.type.element, self.offset, self.strides)
