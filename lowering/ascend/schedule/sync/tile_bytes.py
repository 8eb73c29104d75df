"""The tile memory that an access may touch."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.pto import BLOCK_BYTES, Direction, PopOp, Space, tile_of
from ptoc.dialects.pto.analysis.places import Place, Places
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.hardware import tile_spaces
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.pipelining import DOUBLE_BUFFERED, enclosing_loop


class PoppedSlots:
    """The bytes in which a ring's popped tiles take turns."""

    def __init__(self, ring_key: tuple[int, Direction], span: range, count: int) -> None:
        self.span, self._ring_key, self._count = span, ring_key, count
        self._most_pops: dict[Operation, float] = {}

    def are_apart(self, first: PopOp, second: PopOp, scope: Operation, distance: int) -> bool:
        """Whether two pops certainly get different slots, if `second` comes `distance` runs of a block later.

        Never at a distance of two, which has to stand for all longer ones.
        """
        if distance > 1 or not (scope.is_ancestor(first) and scope.is_ancestor(second)):
            return False
        if scope not in self._most_pops:
            pops = [op for op in scope.walk() if isinstance(op, PopOp) and op.ring_key == self._ring_key]
            loops = (enclosing_loop(op) for op in pops)
            repeats = any(loop is not None and loop is not scope and scope.is_ancestor(loop) for loop in loops)
            self._most_pops[scope] = math.inf if repeats else len(pops)
        most = self._most_pops[scope]
        return distance == 1 and most < self._count if first is second else (distance + 1) * most <= self._count


@dataclass(frozen=True)
class TileBytes:
    """From `low` up to `high`. Tiles that a caller passes may be anywhere, so they all count as byte -1."""

    space: Space
    low: int
    high: int
    alternates_in: Operation | None = None
    """The loop whose even iterations use one half of these bytes, and whose odd ones use the other."""
    popped: tuple[PoppedSlots, PopOp] | None = None
    """If these are all the slots of a ring, the pop that chose the one in use."""

    def may_overlap(self, other: "TileBytes", loop: Operation | None, distance: int) -> bool:
        """Whether this and `other`, `distance` iterations of `loop` later, may share a byte."""
        if distance % 2 and self.alternates_in is loop and self == other:
            return False
        if self.popped is not None and other.popped is not None and loop is not None:
            (slots, first), (other_slots, second) = self.popped, other.popped
            if slots is other_slots and slots.are_apart(first, second, loop, distance):
                return False
        return self.space == other.space and self.low < other.high and other.low < self.high


def tile_bytes(handle: SSAValue, places: Places, slots_of: Callable[[PopOp], PoppedSlots]) -> Iterator[TileBytes]:
    space = tile_of(handle).space
    size = tile_spaces()[space]
    for place in places.of(handle):
        if isinstance(pop := place.root.owner, PopOp):
            slots = slots_of(pop)
            yield TileBytes(space, slots.span.start, slots.span.stop, popped=None if place.is_carried else (slots, pop))
            continue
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
