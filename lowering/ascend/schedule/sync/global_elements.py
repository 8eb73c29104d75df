"""The global memory that an access may touch. Different pointer parameters are assumed to be different buffers."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import INDEPENDENT
from ptoc.dialects.pto.analysis.flow import roots
from ptoc.dialects.pto.analysis.linear import SYMBOLIC, Linear, Symbolic
from ptoc.dialects.pto.analysis.ranges import Range, range_of
from ptoc.dialects.pto.analysis.windows import view_ref, window_of
from ptoc.lowering.ascend.pipelining import trip_count

Aliases = Mapping[SSAValue, frozenset[SSAValue]]
"""For a pointer parameter, the others that may be the very same array."""


@dataclass(frozen=True)
class StridedRange:
    """Up to `count` runs of `width` elements, `pitch` apart, from `start` past `pointer`."""

    pointer: SSAValue
    start: Linear
    count: int
    pitch: int
    width: int

    @property
    def extent(self) -> int:
        return (self.count - 1) * self.pitch + self.width

    def is_disjoint(self, other: "StridedRange", displacement: Range) -> bool:
        """Whether the two are disjoint if `other` starts `displacement` elements after this."""
        if displacement.low >= self.extent or displacement.high <= -other.extent:
            return True
        pitch = max(self.pitch, other.pitch)
        if not pitch or any(x.count > 1 and x.pitch != pitch for x in (self, other)):
            return False
        column = displacement.low % pitch
        return self.width <= column and column + displacement.high - displacement.low + other.width <= pitch


@dataclass(frozen=True)
class GlobalElements:
    buffers: frozenset[SSAValue] | None
    """The pointer parameters that it may come from, or None for any."""
    lines: StridedRange | None

    def may_overlap(self, other: "GlobalElements", block: Block, distance: int) -> bool:
        """Whether this and `other` may share an element: in one run of `block`, or with `other` in any later run."""
        loop = block.parent_op()
        if distance and loop is not None and INDEPENDENT in loop.attributes:
            return False
        if self.buffers is not None and other.buffers is not None and self.buffers.isdisjoint(other.buffers):
            return False
        if self.lines is None or other.lines is None or self.lines.pointer is not other.lines.pointer:
            return True
        if not _is_invariant(self.lines.pointer, block, distance):
            return True
        return not self.lines.is_disjoint(other.lines, _displacement(self.lines, other.lines, block, distance))


def global_elements(op: pto.PipeOp, handle: SSAValue, aliases: Aliases) -> GlobalElements:
    buffers = roots(handle)
    if not all(isinstance(buffer, BlockArgument) and isinstance(buffer.type, pto.PtrType) for buffer in buffers):
        return GlobalElements(None, _lines(op))
    return GlobalElements(frozenset(x for buffer in buffers for x in (buffer, *aliases.get(buffer, ()))), _lines(op))


def _lines(op: pto.PipeOp) -> StridedRange | None:
    if isinstance(op, pto.LoadScalarOp):
        return _located(op.memory, op.offset, 1, 0, 1)
    if not isinstance(op, pto.TransferOp | pto.CubeTransferOp):
        return None
    if (window := window_of(op, SYMBOLIC)) is None or len(window.rows) != 1:
        return None
    tile = pto.tile_of(op.tile)
    by_rows, moved = tile.is_row_major, tile.valid
    if isinstance(op, pto.CubeTransferOp):
        by_rows = op.goes_by_rows(window.rows[0], window.columns)
        moved = tile.shape if op.copies_whole_window else moved
    sizes = [size if valid is None else valid for valid, size in zip(moved, tile.shape, strict=True)]
    axes = [
        (max(min(n, range_of(x.size).high), 1) if isinstance(x.size, int | SSAValue) else n, x.stride)
        for n, x in zip(sizes, (*window.rows, window.columns), strict=True)
    ]
    (count, pitch), (width, step) = axes if by_rows else axes[::-1]
    pitch = pitch if count > 1 else 0
    if not isinstance(pitch, int) or pitch < 0 or 1 not in (width, step):
        return None
    return _located(window.view.pointer, window.offset, count, pitch, width)


def _located(pointer: SSAValue, offset: Symbolic | int, count: int, pitch: int, width: int) -> StridedRange | None:
    base, moved, _ = view_ref(pointer, SYMBOLIC)
    start = SYMBOLIC.add(moved, offset)
    return None if start is None else StridedRange(base, Linear.of(start).expanded(), count, pitch, width)


def _displacement(earlier: StridedRange, later: StridedRange, block: Block, distance: int) -> Range:
    """How far `later` starts after `earlier`."""
    displacement, loop = range_of(later.start.constant - earlier.start.constant), block.parent_op()
    before, after = dict(earlier.start.terms), dict(later.start.terms)
    for value in before.keys() | after.keys():
        old, new, span = before.get(value, 0), after.get(value, 0), range_of(value)
        if _is_invariant(value, block, distance):
            displacement = displacement.plus(span.times(range_of(new - old)))
        elif isinstance(loop, scf.ForOp) and value is block.args[0] and old == new:
            trips, step = trip_count(loop), range_of(loop.step)
            most = Range.of_type(value.type).high if trips is None else max(trips - 1, 1)
            apart = Range(1, most).times(Range(max(step.low, 1), step.high))
            displacement = displacement.plus(apart.times(range_of(new)))
        else:
            displacement = displacement.plus(span.times(range_of(new))).plus(span.times(range_of(-old)))
    return displacement


def _is_invariant(value: SSAValue, block: Block, distance: int) -> bool:
    """Whether two accesses in `block` certainly see the same `value`."""
    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
    if home is block:
        return not distance
    return home is not None and home.is_ancestor(block)
