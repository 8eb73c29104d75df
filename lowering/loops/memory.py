"""Where the elements of a tile or a window are, and which accesses can meet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from ptoc.dialects.elements.types import BOOL, ElementType

MAX_TILE_BYTES = 256 << 20
"""The most memory that the tiles of one function may take, a thousand times what a chip has."""

Index: TypeAlias = int | SSAValue
"""Values are numbered as they are built, so equal objects mean equal numbers. Unequal ones prove nothing."""

Axes: TypeAlias = tuple[int | None, int | None]
"""For the row and the column of a value, the axis of its user that indexes it. None stands for index 0."""


@dataclass(frozen=True, slots=True)
class Extent:
    """A number of rows or columns, from 0 to `bound`."""

    value: Index
    bound: int = field(compare=False)

    @staticmethod
    def of(value: Index, bound: int) -> Extent:
        return Extent(value, value if isinstance(value, int) else bound)

    def fits(self, other: Extent) -> bool:
        """Whether this is certain to be at most `other`."""
        return self == other or (isinstance(other.value, int) and self.bound <= other.value)


ONE = Extent(1, 1)


class Shape(NamedTuple):
    rows: Extent
    columns: Extent

    @property
    def axes(self) -> Axes:
        """How a user of the same shape indexes it."""
        return None if self.rows == ONE else 0, None if self.columns == ONE else 1

    def without(self, axis: int) -> Shape:
        return Shape(self.rows, ONE) if axis else Shape(ONE, self.columns)


def compose(inner: Axes, outer: Axes) -> Axes:
    """The axes of a value that is used through `inner` by one that is itself used through `outer`."""
    row, column = (None if axis is None else outer[axis] for axis in inner)
    return row, column


@dataclass(frozen=True, eq=False)
class AliasSet:
    """Buffers overlap only if they are in one space."""

    in_step: bool = False
    """Its buffers are apart, or else are one array that is read and written at the same positions of a tile."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory of the block's own, of a known size, or else the memref of a caller's array."""

    source: int | SSAValue
    name: str | None = None
    space: AliasSet = field(default_factory=AliasSet)

    @property
    def is_private(self) -> bool:
        return isinstance(self.source, int)


class ByteSpan(NamedTuple):
    """The bytes from `start` up to `end` of a space."""

    space: AliasSet
    start: int
    end: int

    def meets(self, other: ByteSpan) -> bool:
        return self.space is other.space and self.start < other.end and other.start < self.end


@dataclass(frozen=True, slots=True)
class StridedAccess:
    """Element (i, j) is at `offset + i * strides[0] + j * strides[1]`.

    Bools are packed: there the offset and the row stride count bytes, and the column stride counts bits.
    """

    buffer: Buffer
    element: ElementType
    offset: Index
    strides: tuple[Index, Index]
    planes: tuple[tuple[Index, Index], ...] = ()
    """For rows that no one stride describes, `(count, stride)` pairs: after each count, the next stride takes over."""
    period: int | None = None
    """The columns repeat after this many."""
    is_injective: bool = field(default=True, compare=False)
    """No two positions have one address."""

    @property
    def is_affine(self) -> bool:
        return not self.planes and self.period is None

    def over(self, shape: Shape) -> StridedAccess:
        """The same access, in the one spelling that it has over `shape`."""
        rows, columns = (0 if extent == ONE else stride for extent, stride in zip(shape, self.strides, strict=True))
        return self if (rows, columns) == self.strides else replace(self, strides=(rows, columns))

    def through(self, axes: Axes) -> StridedAccess | None:
        """The same elements in the coordinates of a user, if that is an access."""
        if not self.is_affine or self.element is BOOL:
            return self if all(axes[axis] == axis or self.strides[axis] == 0 for axis in (0, 1)) else None
        rows, columns = (self.strides[axes.index(axis)] if axis in axes else 0 for axis in (0, 1))
        return self if (rows, columns) == self.strides else replace(self, strides=(rows, columns))

    def span(self, shape: Shape) -> ByteSpan:
        """Bytes that hold every element. A caller's array counts as one byte."""
        size, (down, across) = self.buffer.source, self.strides
        if not isinstance(size, int):
            return ByteSpan(self.buffer.space, 0, 1)
        if not (isinstance(self.offset, int) and isinstance(down, int) and isinstance(across, int)):
            return ByteSpan(self.buffer.space, 0, size)
        last_column = max(min(shape.columns.bound, self.period or shape.columns.bound) - 1, 0) * across
        last = self.offset + max(shape.rows.bound - 1, 0) * down + last_column // (8 if self.element is BOOL else 1)
        return ByteSpan(self.buffer.space, self.offset * self.element.size, (last + 1) * self.element.size)


class ByteSpanMap:
    """A number for each byte of the spans that it was made from."""

    def __init__(self, spans: Iterable[ByteSpan], initial: int) -> None:
        edges: defaultdict[AliasSet, set[int]] = defaultdict(set)
        for span in spans:
            edges[span.space].update((span.start, span.end))
        self._cells = {space: {edge: cell for cell, edge in enumerate(sorted(e))} for space, e in edges.items()}
        self._values = {space: [initial] * len(e) for space, e in edges.items()}

    def __getitem__(self, span: ByteSpan) -> list[int]:
        cells = self._cells[span.space]
        return self._values[span.space][cells[span.start] : cells[span.end]]

    def __setitem__(self, span: ByteSpan, value: int) -> None:
        cells = self._cells[span.space]
        start, end = cells[span.start], cells[span.end]
        self._values[span.space][start:end] = [value] * (end - start)
