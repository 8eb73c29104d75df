"""What is left of a pointer, a view or a tile in the loops: a buffer and a few indices."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import ElementType
from ptoc.lowering.loops.memory import Access, Buffer, Index, Shape
from ptoc.lowering.loops.numbering import NumberingBuilder


@dataclass(frozen=True)
class View:
    """A strided tensor in a caller's array. A pointer is a view of rank 0."""

    buffer: Buffer
    element: ElementType
    offset: Index
    sizes: tuple[Index, ...] = ()
    strides: tuple[Index, ...] = ()

    def indices(self) -> list[Index]:
        return [self.offset, *self.sizes, *self.strides]

    def with_indices(self, indices: Iterator[Index]) -> View:
        offset = next(indices)
        sizes, strides = (tuple(next(indices) for _ in self.sizes) for _ in range(2))
        return View(self.buffer, self.element, offset, sizes, strides)

    def with_rank(self, rank: int) -> View:
        """The same elements, behind enough dimensions of 1."""
        missing = rank - len(self.sizes)
        return replace(self, sizes=(1,) * missing + self.sizes, strides=(0,) * missing + self.strides)

    def reshaped(self, b: NumberingBuilder, shape: Sequence[int | None]) -> View:
        """A window whose type has a rank of its own, with that shape if it only has to split one dimension."""
        long = [(size, stride) for size, stride in zip(self.sizes, self.strides, strict=True) if size != 1]
        static = [size for size in shape if size is not None]
        if len(long) != 1 or len(static) != len(shape) or long[0][0] != math.prod(static):
            return self
        strides = tuple(b.mul(long[0][1], math.prod(static[axis + 1 :])) for axis in range(len(static)))
        return replace(self, sizes=tuple(static), strides=strides)

    def access(self, b: NumberingBuilder, shape: Shape, is_column: bool) -> Access:
        """The top left of the window: the last dimension is the columns, and the others flatten into rows."""
        *leading, (_, across) = zip(self.sizes, self.strides, strict=True)
        levels = [(size, stride) for size, stride in reversed(leading) if size != 1]
        if not levels and is_column and shape.rows.value != 1:
            # A window that is one line of elements is a column to a tile that is one.
            return Access(self.buffer, self.element, self.offset, (across, 0))
        merged: list[tuple[Index, Index]] = []
        for size, stride in levels or leading[-1:] or [(1, b.mul(self.sizes[-1], across))]:
            if merged and folded(b.mul(*merged[-1])) == stride:
                merged[-1] = b.mul(merged[-1][0], size), merged[-1][1]
            else:
                merged.append((size, stride))
        if shape.rows.value == 1 or (isinstance(inner := merged[0][0], int) and shape.rows.bound <= inner):
            del merged[1:]
        planes = tuple((b.maximum(size, 1), stride) for (size, _), (_, stride) in pairwise(merged))
        return Access(self.buffer, self.element, self.offset, (merged[0][1], across), planes)


@dataclass
class Tile:
    """Mutable, as `set_validshape` changes a tile for all who hold it."""

    buffer: Buffer
    type: pto.Tile
    offset: Index
    strides: tuple[Index, Index]
    valid: tuple[Index, Index] | None
    """None where the valid shape is kept in memory."""
    shape_slot: Index = 0
    """Where in that memory."""

    def indices(self) -> list[Index]:
        return [self.offset, self.strides[not self.type.is_row_major], *(self.valid or [self.shape_slot])]

    def with_indices(self, indices: Iterator[Index]) -> Tile:
        offset, pitch = next(indices), next(indices)
        strides = (pitch, 1) if self.type.is_row_major else (1, pitch)
        if self.valid is None:
            return Tile(self.buffer, self.type, offset, strides, None, next(indices))
        rows, columns = (
            known if static is None else static for static, known in zip(self.type.valid, indices, strict=False)
        )
        return Tile(self.buffer, self.type, offset, strides, (rows, columns))

    @property
    def access(self) -> Access:
        return Access(self.buffer, self.type.element, self.offset, self.strides)


Handle: TypeAlias = View | Tile
