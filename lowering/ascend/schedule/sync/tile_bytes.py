"""The tile memory that an access may touch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.pto import BLOCK_BYTES, Space, tile_of
from ptoc.dialects.pto.analysis.places import Place, Places
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.hardware import tile_spaces
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.pipelining import DOUBLE_BUFFERED, enclosing_loop


@dataclass(frozen=True)
class TileBytes:
    """From `low` up to `high`. Tiles that a caller passes may be anywhere, so they all count as byte -1."""

    space: Space
    low: int
    high: int
    alternates_in: Operation | None = None
    """The loop whose even iterations use one half of these bytes, and whose odd ones use the other."""

    def may_overlap(self, other: "TileBytes", loop: Operation | None, distance: int) -> bool:
        """Whether this and `other`, `distance` iterations of `loop` later, may share a byte."""
        if distance % 2 and self.alternates_in is loop and self == other:
            return False
        return self.space == other.space and self.low < other.high and other.low < self.high


def tile_bytes(handle: SSAValue, places: Places) -> Iterator[TileBytes]:
    space = tile_of(handle).space
    size = tile_spaces()[space]
    for place in places.of(handle):
        if (tile := allocation_of(place.root)) is None:
            yield TileBytes(space, -1, 0)
            continue
        (root,) = places.of(place.root)
        if DOUBLE_BUFFERED in tile.attributes and not place.is_carried:
            yield replace(_bounds(root), alternates_in=enclosing_loop(tile))
        else:
            whole, part = _bounds(root), _bounds(place)
            # An offset with no bound within the memory is assumed to stay within its tile.
            yield TileBytes(space, max(part.low, whole.low), part.high if part.high <= size else whole.high)


def _bounds(place: Place) -> TileBytes:
    """In whole blocks, which is how loads and comparisons write."""
    first, last, _ = place.start.variation.plus(range_of(place.start.constant))
    low, high = max(first, 0), last + place.bytes
    return TileBytes(tile_of(place.root).space, low - low % BLOCK_BYTES, high + -high % BLOCK_BYTES)
