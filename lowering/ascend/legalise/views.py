"""Parts of tiles as plain values, which can be cut, transposed and retyped without making any IR."""

from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto import BLOCK_BYTES
from ptoc.dialects.pto.analysis.ranges import range_of

Shape = tuple[int, int]
Indices = tuple[Index, Index]


@dataclass(frozen=True)
class TileSlice:
    """A rectangle of the tile `root`. Pairs are (rows, columns); a mask has bools as elements, one for each bit."""

    root: SSAValue
    element: ElementType
    is_row_major: bool
    pitch: int | None
    """In bytes. None for a subview that came through control flow, whose type does not show it."""
    origin: Indices
    shape: Shape
    valid: Indices
    is_aligned: bool = True
    """Every row certainly starts on a block boundary, as vector instructions and copies need."""
    owns_padding: bool = False
    """Nothing reads what lies between the end of a valid row and the next block boundary."""

    @property
    def bound(self) -> Shape:
        """The most that `valid` can be."""
        rows, columns = (
            valid if isinstance(valid, int) else size for valid, size in zip(self.valid, self.shape, strict=True)
        )
        return rows, columns

    @property
    def is_empty(self) -> bool:
        return 0 in self.valid

    @property
    def suits_vectors(self) -> bool:
        return self.is_row_major and self.is_aligned

    @property
    def transposed(self) -> TileSlice:
        """The same bytes with rows and columns exchanged, and so with the other layout."""
        origin, shape, valid = self.origin[::-1], self.shape[::-1], self.valid[::-1]
        return replace(self, is_row_major=not self.is_row_major, origin=origin, shape=shape, valid=valid)

    @property
    def by_rows(self) -> TileSlice:
        """Itself, but row-major if it is a single element, which either layout describes."""
        return self.transposed if self.valid == (1, 1) and not self.is_row_major else self

    def tolerates_writes_of(self, granule: int = BLOCK_BYTES) -> bool:
        """Whether an instruction may write each row in whole units of `granule` bytes."""
        return self.owns_padding or is_multiple(self.valid[self.is_row_major], self.element, granule)

    def resized(self, valid: Indices) -> TileSlice:
        """The same corner with another valid region."""
        return self if valid == self.valid else replace(self, valid=valid, owns_padding=False)


def is_multiple(count: Index, element: ElementType, granule: int = BLOCK_BYTES) -> bool:
    """Whether `count` elements certainly fill whole units of `granule` bytes."""
    return range_of(count).step * element.bits % (8 * granule) == 0


def padded(count: int, element: ElementType) -> int:
    """`count` rounded up to whole blocks of elements."""
    return count + -count % (8 * BLOCK_BYTES // element.bits)
