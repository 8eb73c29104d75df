"""Where a tile handle's bytes are, as far as that can be told before the kernel runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Final, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, Region, SSAValue

from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.pto import (
    BLOCK_BYTES,
    AllocTileOp,
    BitcastOp,
    SubviewOp,
    TExtractOp,
    TFillPadOp,
    Tile,
    TileAliasOp,
    TileOp,
    tile_of,
)

ENDS_BY: Final = "pto.ends_by"
"""On a tile whose address nothing bounds: the compiler's own tiles start at this byte, so it has to end there."""

_DEPTH = 6
"""How many ops deep an integer is looked into, which keeps the time for each constant."""


class Span(NamedTuple):
    """An integer from `low` to `high` that is a multiple of `step`."""

    low: float = -math.inf
    high: float = math.inf
    step: int = 1

    def plus(self, other: Span) -> Span:
        return Span(self.low + other.low, self.high + other.high, math.gcd(self.step, other.step))

    def times(self, other: Span) -> Span:
        corners = [a * b if a and b else 0 for a in (self.low, self.high) for b in (other.low, other.high)]
        return Span(min(corners), max(corners), self.step * other.step)


def span_of(value: Index, depth: int = _DEPTH) -> Span:
    if (known := constant_of(value)) is not None:
        return Span(known, known, abs(known))
    if isinstance(value, int) or depth == 0:
        return Span()
    op = value.owner
    if isinstance(op, Block):
        loop = op.parent_op()
        if not isinstance(loop, scf.ForOp) or value is not op.args[0]:
            return Span()
        start, stop, step = (span_of(bound, depth - 1) for bound in (loop.lb, loop.ub, loop.step))
        stride = math.gcd(start.step, step.step) or 1
        return Span(start.low, stop.high if math.isinf(stop.high) else (stop.high - 1) // stride * stride, stride)
    if isinstance(op, arith.IndexCastOp | arith.ExtSIOp):
        return span_of(op.input, depth - 1)
    if not isinstance(op, arith.SignlessIntegerBinaryOperation | arith.SelectOp):
        return Span()
    return _combined(op, span_of(op.lhs, depth - 1), span_of(op.rhs, depth - 1))


def _combined(op: Operation, a: Span, b: Span) -> Span:
    step = math.gcd(a.step, b.step)
    match op:
        case arith.AddiOp():
            return a.plus(b)
        case arith.SubiOp():
            return a.plus(b.times(span_of(-1)))
        case arith.MuliOp():
            return a.times(b)
        case arith.MinSIOp():
            return Span(min(a.low, b.low), min(a.high, b.high), step)
        case arith.MaxSIOp():
            return Span(max(a.low, b.low), max(a.high, b.high), step)
        case arith.SelectOp():
            return Span(min(a.low, b.low), max(a.high, b.high), step)
        case arith.RemSIOp() | arith.RemUIOp() if b.low > 0:
            return Span(0 if a.low >= 0 else 1 - b.high, b.high - 1, step)
        case arith.AndIOp() if b.low >= 0:
            return Span(0, b.high)
        case _:
            return Span()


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
    base: SSAValue | None
    """What `offset` counts from: `root`, or None for a tile with an address."""
    offset: int
    terms: tuple[tuple[SSAValue, int], ...]
    """Run-time values and their factors, which add to `offset`."""
    pitch: int
    lines: int
    width: int
    element_size: int
    is_carried: bool = False
    """The handle went through control flow, so its terms may have had other values when it was made."""

    @property
    def bytes(self) -> int:
        return (self.lines - 1) * self.pitch + self.width

    @property
    def is_misaligned(self) -> bool:
        """Whether some line certainly starts off a block boundary."""
        drifts = self.lines > 1 and self.pitch % BLOCK_BYTES != 0
        return drifts or (self._step % BLOCK_BYTES == 0 and self.offset % BLOCK_BYTES != 0)

    @property
    def is_aligned(self) -> bool:
        """Whether every line certainly starts on a block boundary."""
        return self._step % BLOCK_BYTES == 0 and not self.is_misaligned

    @property
    def _step(self) -> int:
        # An address, unlike an offset, has to be aligned: that is its giver's duty.
        return math.gcd(*(span_of(value).step * factor for value, factor in self.terms if not _is_address(value)))

    def moved(self, steps: Index, factor: int) -> Place:
        if (known := constant_of(steps)) is not None:
            return replace(self, offset=self.offset + known * factor)
        assert not isinstance(steps, int)
        return replace(self, terms=(*self.terms, (steps, factor)))

    def distance(self, other: Place) -> tuple[int, Span]:
        """From the start of `other` to the start of this, as a known part and a run-time part."""
        ours, theirs = list(self.terms), list(other.terms)
        if not (self.is_carried or other.is_carried):
            for term in self.terms:
                if term in theirs:
                    ours.remove(term)
                    theirs.remove(term)
        rest = span_of(0)
        for value, factor in [*ours, *((value, -factor) for value, factor in theirs)]:
            rest = rest.plus(span_of(value).times(span_of(factor)))
        return self.offset - other.offset, rest

    def overlap(self, other: Place) -> Overlap:
        if self.base is not other.base:
            return Overlap.NONE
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


def _is_address(value: SSAValue) -> bool:
    return value.type == i64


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
        tile, op = tile_of(handle), handle.owner
        whole = _whole(handle, tile)
        shape = {"lines": whole.lines, "width": whole.width, "element_size": whole.element_size}
        if isinstance(op, AllocTileOp):
            yield whole if op.addr is None else _at_address(whole, op.addr)
        elif isinstance(op, SubviewOp):
            line, start = (op.row, op.col) if tile.is_row_major else (op.col, op.row)
            for parent in self.of(op.source):
                yield replace(parent.moved(line, parent.pitch).moved(start, whole.element_size), **shape)
        elif isinstance(op, TileAliasOp):
            keeps_pitch = isinstance(op, BitcastOp) and tile_of(op.source).element.size == tile.element.size
            for parent in self.of(op.source):
                yield replace(parent, pitch=parent.pitch if keeps_pitch else whole.pitch, **shape)
        elif (roots := _roots_if_wandering(handle)) is not None:
            for root in roots:
                (start,) = self.of(root)
                yield replace(start.moved(handle, 1), pitch=1, is_carried=True, **shape)
        else:
            for origin in origins(handle):
                places = [whole] if origin is handle else self.of(origin)
                yield from (replace(place, is_carried=origin is not handle) for place in places)


def is_private(tile: AllocTileOp) -> bool:
    """Whether a tile's bytes are only ever reached through its own, unchanging, valid region."""
    users = (use.operation for use in tile.result.uses)
    return tile.addr is None and all(
        isinstance(op, TileOp) and not isinstance(op, TExtractOp | TFillPadOp) for op in users
    )


def _at_address(place: Place, address: SSAValue) -> Place:
    """Takes whole blocks off a sum, so that tiles at fixed distances from one computed address are seen to be apart."""
    offset = 0
    while isinstance(op := address.owner, arith.AddiOp | arith.IndexCastOp):
        if isinstance(op, arith.IndexCastOp):
            if span_of(op.input).step % BLOCK_BYTES:
                break
            address = op.input
            continue
        rest, known = (op.rhs, constant_of(op.lhs)) if constant_of(op.rhs) is None else (op.lhs, constant_of(op.rhs))
        if known is None or known % BLOCK_BYTES:
            break
        address, offset = rest, offset + known
    return replace(place, base=None, offset=offset).moved(address, 1)


def _whole(handle: SSAValue, tile: Tile) -> Place:
    lines, length = tile.shape if tile.is_row_major else tile.shape[::-1]
    size = tile.element.size
    return Place(handle, handle, 0, (), tile.pitch * size, lines, length * size, size)


def _roots_if_wandering(handle: SSAValue) -> list[SSAValue] | None:
    """If a loop takes a window of the handle that it carries, that may be anywhere in these tiles, with any pitch."""
    reached: dict[SSAValue, None] = {}
    pending = [origin for origin in origins(handle) if origin is not handle]
    is_wandering = False
    while pending:
        if (value := pending.pop()) not in reached:
            reached[value] = None
            if isinstance(value.owner, TileAliasOp):
                is_wandering |= handle in _passed_through(value.owner.source)
                pending += origins(value.owner.source)
    return [value for value in reached if not isinstance(value.owner, TileAliasOp)] if is_wandering else None


def origins(handle: SSAValue) -> list[SSAValue]:
    """The handles that control flow may bring to `handle`; itself if it is a parameter."""
    return [value for value in _passed_through(handle) if not _passed_on(value)]


def _passed_through(handle: SSAValue) -> dict[SSAValue, None]:
    seen, pending = {handle: None}, [handle]
    while pending:
        sources = [source for source in _passed_on(pending.pop()) if source not in seen]
        seen.update(dict.fromkeys(sources))
        pending += sources
    return seen


def _passed_on(value: SSAValue) -> list[SSAValue]:
    owner = value.owner
    op = owner.parent_op() if isinstance(owner, Block) else owner
    siblings: Sequence[SSAValue] = owner.args if isinstance(owner, Block) else owner.results
    from_end = siblings.index(value) - len(siblings)
    match op:
        case arith.SelectOp():
            return [op.lhs, op.rhs]
        case scf.ForOp():
            return [op.operands[from_end], *_yielded([op.body], from_end)]
        case scf.WhileOp() if owner is op.before_region.first_block:
            return [op.operands[from_end], *_yielded([op.after_region], from_end)]
        case scf.WhileOp():
            return _yielded([op.before_region], from_end)
        case scf.IfOp() | scf.ExecuteRegionOp() | scf.IndexSwitchOp():
            return _yielded(op.regions, from_end)
        case _:
            return []


def _yielded(regions: Sequence[Region], position: int) -> list[SSAValue]:
    ends = [block.last_op for region in regions for block in region.blocks]
    return [end.operands[position] for end in ends if end is not None]
