"""Where a tile handle's bytes are, and whether two handles overlap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.analysis.flow import origins, passed_through, roots, source_of
from ptoc.dialects.pto.analysis.linear import SYMBOLIC_BYTES, Linear
from ptoc.dialects.pto.analysis.ranges import Range, range_of
from ptoc.dialects.pto.base import TileOp
from ptoc.dialects.pto.hardware import BLOCK_BYTES, Space
from ptoc.dialects.pto.tiles import AllocTileOp, TileAliasOp
from ptoc.dialects.pto.types import round_up, tile_of

ENDS_BY: Final = "pto.ends_by"
"""On a tile whose address nothing bounds: the compiler's own tiles start at this byte, so it has to end there."""
CHECK_BOUNDS: Final = "pto.check_bounds"
"""On a tile that the compiler places, if a subview may reach outside it and so into whichever tile lies next to it."""


class Overlap(IntEnum):
    """How a destination lies to a source, from the most harmless to the least."""

    NONE = 0
    SAME = 1
    """Each element is exactly its source element, or there is no overlap at all."""
    UNKNOWN = 2
    PARTIAL = 3


@dataclass(frozen=True)
class Place:
    """`lines` runs of `width` bytes, `pitch` apart. A line is a row or, in a column-major tile, a column."""

    root: SSAValue
    """The tile or parameter that the handle was derived from."""
    base: SSAValue | Space
    """What `start` counts from: `root` or, for a tile with an address, the start of its space."""
    start: Linear
    pitch: int
    """0 if it is not known."""
    lines: int
    width: int
    element_size: int
    is_carried: bool = False
    """The handle went through control flow, so the terms of `start` may have had other values when it was made."""

    @property
    def bytes(self) -> int:
        return (self.lines - 1) * self.pitch + self.width

    @property
    def is_misaligned(self) -> bool:
        """Whether some line certainly starts off a block boundary."""
        drifts = self.lines > 1 and self.pitch % BLOCK_BYTES != 0
        return drifts or (self._step % BLOCK_BYTES == 0 and self.start.constant % BLOCK_BYTES != 0)

    @property
    def is_aligned(self) -> bool:
        """Whether every line certainly starts on a block boundary."""
        return self._step % BLOCK_BYTES == 0 and not self.is_misaligned

    @property
    def _step(self) -> int:
        # An address, unlike an offset, has to be aligned: that is its giver's duty.
        return math.gcd(*(range_of(value).step * factor for value, factor in self.start.terms if value.type != i64))

    def is_inside(self, other: Place) -> bool:
        """Whether this certainly lies between the first and the last byte of `other`."""
        known, rest = self.distance(other)
        return self.pitch > 0 and known + rest.low >= 0 and known + rest.high + self.bytes <= other.bytes

    def distance(self, other: Place) -> tuple[int, Range]:
        """From the start of `other` to the start of this, as a known part and a run-time part."""
        apart = self.start - other.start
        if self.is_carried or other.is_carried:
            return apart.constant, self.start.variation.minus(other.start.variation)
        return apart.constant, apart.variation

    def overlap(self, other: Place) -> Overlap:
        if self.base != other.base:
            return Overlap.NONE
        if not (self.pitch and other.pitch):
            return Overlap.UNKNOWN
        known, rest = self.distance(other)
        if known + rest.low >= other.bytes or known + rest.high <= -self.bytes:
            return Overlap.NONE
        in_step = self.pitch == other.pitch
        if in_step and rest.step % self.pitch == 0 and other.width <= known % self.pitch <= self.pitch - self.width:
            return Overlap.NONE
        if self.element_size == other.element_size and (in_step or self.lines == other.lines == 1):
            period = math.gcd(known, rest.step)
            if period == 0 or period >= max(self.bytes, other.bytes):
                return Overlap.SAME
        return Overlap.PARTIAL if rest.step == 0 else Overlap.UNKNOWN


def overlap(dst: Sequence[Place], source: Sequence[Place]) -> Overlap:
    """The worst that can happen between two handles."""
    worst = max((a.overlap(b) for a in dst for b in source), default=Overlap.NONE)
    return worst if len(dst) == len(source) == 1 else min(worst, Overlap.UNKNOWN)


class Places:
    """Finds, and remembers, the places that each tile handle may stand for."""

    def __init__(self) -> None:
        self._known: dict[SSAValue, tuple[Place, ...]] = {}

    def of(self, handle: SSAValue) -> tuple[Place, ...]:
        if handle not in self._known:
            self._known[handle] = tuple(dict.fromkeys(self._find(handle)))
        return self._known[handle]

    def _find(self, handle: SSAValue) -> Iterator[Place]:
        op, whole = handle.owner, _whole(handle)
        if isinstance(op, AllocTileOp):
            yield whole if op.addr is None else replace(whole, base=tile_of(handle).space, start=_address(op.addr))
        elif isinstance(op, TileAliasOp):
            for parent in self.of(op.source):
                start, pitch = cast(tuple[Linear, int], op.derive(SYMBOLIC_BYTES, parent.start, parent.pitch))
                yield replace(
                    whole, root=parent.root, base=parent.base, start=start, pitch=pitch, is_carried=parent.is_carried
                )
        elif _is_loop_carried_subview(handle):
            for root in roots(handle):
                (place,) = self.of(root)
                anywhere = place.start + Linear.of(handle)
                yield replace(whole, root=root, base=place.base, start=anywhere, pitch=0, is_carried=True)
        else:
            for origin in origins(handle):
                places = [whole] if origin is handle else self.of(origin)
                yield from (replace(place, is_carried=origin is not handle) for place in places)


def is_private(tile: AllocTileOp) -> bool:
    """Whether a tile's bytes are only ever reached through its own, unchanging, valid region."""
    users = (use.operation for use in tile.result.uses)
    return tile.addr is None and all(isinstance(op, TileOp) and op.keeps_to_valid_regions for op in users)


def _address(address: SSAValue) -> Linear:
    """Takes whole blocks off a sum, so that tiles at fixed distances from one computed address are seen to be apart."""
    offset = 0
    while isinstance(op := address.owner, arith.AddiOp | arith.IndexCastOp):
        if isinstance(op, arith.IndexCastOp):
            if range_of(op.input).step % BLOCK_BYTES:
                break
            address = op.input
            continue
        rest, known = (op.rhs, constant_of(op.lhs)) if constant_of(op.rhs) is None else (op.lhs, constant_of(op.rhs))
        if known is None or known % BLOCK_BYTES:
            break
        address, offset = rest, offset + known
    return Linear(offset) + Linear.of(address)


def _whole(handle: SSAValue) -> Place:
    tile = tile_of(handle)
    lines, length = tile.shape if tile.is_row_major else tile.shape[::-1]
    size, depth = tile.element.size, tile.line_depth
    if tile.is_boxed:  # every `depth`th of these lines is a line of boxes
        lines, length = round_up(lines, depth) - depth + 1, (tile.pitch - (tile.compact == 2)) * depth
    return Place(handle, handle, Linear(), tile.pitch * size, lines, length * size, size)


def _is_loop_carried_subview(handle: SSAValue) -> bool:
    """Whether a loop carries an alias of the handle back to it, so that it may be anywhere, with any pitch."""
    reached, pending = set[SSAValue](), origins(handle)
    while pending:
        if (value := pending.pop()) not in reached and (source := source_of(value)) is not None:
            reached.add(value)
            holders = passed_through(source)
            if handle in holders:
                return True
            pending += (holder for holder, is_origin in holders.items() if is_origin)
    return False
