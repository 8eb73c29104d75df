"""The global memory that an access may touch. Different pointer parameters are assumed to be different buffers."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.pto import INDEPENDENT
from ptoc.dialects.pto.chips.placement import Span, origins, span_of
from ptoc.dialects.pto.chips.windows import window_of
from ptoc.lowering.ascend.pipelining import trip_count

Aliases = Mapping[SSAValue, frozenset[SSAValue]]
"""For a pointer parameter, the others that may be the very same array."""

_DEPTH = 8


@dataclass(frozen=True)
class StridedRange:
    """Up to `count` runs of `width` elements, `pitch` apart, from `offset` and the sum of `terms` past `pointer`."""

    pointer: SSAValue
    offset: int
    terms: frozenset[tuple[SSAValue, int]]
    count: int
    pitch: int
    width: int

    @property
    def extent(self) -> int:
        return (self.count - 1) * self.pitch + self.width

    def is_disjoint(self, other: "StridedRange", displacement: Span) -> bool:
        """Whether the two are disjoint if `other` starts `displacement` elements after this."""
        if displacement.low >= self.extent or displacement.high <= -other.extent:
            return True
        pitch = max(self.pitch, other.pitch)
        if (
            any(x.count > 1 and x.pitch != pitch for x in (self, other))
            or not pitch
            or math.isinf(displacement.high - displacement.low)
        ):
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
    buffers = _buffers(handle)
    shared = None if buffers is None else frozenset(x for buffer in buffers for x in (buffer, *aliases.get(buffer, ())))
    return GlobalElements(shared, _lines(op))


def _buffers(handle: SSAValue) -> set[SSAValue] | None:
    found: set[SSAValue] = set()
    seen, pending = {handle}, [handle]
    while pending:
        value = pending.pop()
        sources = [value.owner.operands[0]] if isinstance(value.owner, pto.PtoOp) else origins(value)
        if sources == [value]:
            if not (isinstance(value, BlockArgument) and isinstance(value.type, pto.PtrType)):
                return None
            found.add(value)
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return found


def _lines(op: pto.PipeOp) -> StridedRange | None:
    if isinstance(op, pto.LoadScalarOp):
        return _located(op.memory, [(op.offset, 1)], 1, 0, 1)
    if not isinstance(op, pto.TransferOp) or (window := window_of(op)) is None or len(window.rows) > 1:
        return None
    tile = pto.tile_of(op.tile)
    sizes = [size if valid is None else valid for valid, size in zip(tile.valid, tile.shape, strict=True)]
    axes = [
        (int(max(min(n, span_of(x.size).high), 1)), x.stride)
        for n, x in zip(sizes, (*window.rows, window.columns), strict=True)
    ]
    (count, pitch), (width, step) = axes if tile.is_row_major else axes[::-1]
    pitch = pitch if count > 1 else 0
    offsets = [(offset, constant_of(stride)) for offset, stride in window.offsets if constant_of(offset) != 0]
    known = [(offset, stride) for offset, stride in offsets if stride is not None]
    if not isinstance(pitch, int) or pitch < 0 or 1 not in (width, step) or len(known) < len(offsets):
        return None
    return _located(window.view.pointer, known, count, pitch, width)


def _located(
    pointer: SSAValue, offsets: Iterable[tuple[SSAValue, int]], count: int, pitch: int, width: int
) -> StridedRange:
    pending = [(value, factor, _DEPTH) for value, factor in offsets]
    while isinstance(moved := pointer.owner, pto.AddPtrOp):
        pending.append((moved.offset, 1, _DEPTH))
        pointer = moved.pointer
    offset, terms = 0, Counter[SSAValue]()
    while pending:
        value, factor, depth = pending.pop()
        if (known := constant_of(value)) is not None:
            offset += known * factor
        elif depth and (parts := _linear_parts(value.owner)):
            pending += [(part, factor * scale, depth - 1) for part, scale in parts]
        else:
            terms[value] += factor
    return StridedRange(pointer, offset, frozenset(item for item in terms.items() if item[1]), count, pitch, width)


def _linear_parts(op: Operation | Block) -> list[tuple[SSAValue, int]]:
    match op:
        case arith.AddiOp():
            return [(op.lhs, 1), (op.rhs, 1)]
        case arith.SubiOp():
            return [(op.lhs, 1), (op.rhs, -1)]
        case arith.MuliOp():
            pairs = ((op.lhs, constant_of(op.rhs)), (op.rhs, constant_of(op.lhs)))
            return [(value, scale) for value, scale in pairs if scale is not None][:1]
        case arith.MaxSIOp() if span_of(op.lhs).low >= span_of(op.rhs).high:
            return [(op.lhs, 1)]
        case _:
            return []


def _displacement(earlier: StridedRange, later: StridedRange, block: Block, distance: int) -> Span:
    """How far `later` starts after `earlier`."""
    displacement, loop = span_of(later.offset - earlier.offset), block.parent_op()
    before, after = dict(earlier.terms), dict(later.terms)
    for value in before.keys() | after.keys():
        old, new, span = before.get(value, 0), after.get(value, 0), span_of(value)
        if _is_invariant(value, block, distance):
            displacement = displacement.plus(span.times(span_of(new - old)))
        elif isinstance(loop, scf.ForOp) and value is block.args[0] and old == new:
            trips, step = trip_count(loop), span_of(loop.step)
            apart = Span(1, math.inf if trips is None else max(trips - 1, 1)).times(Span(max(step.low, 1), step.high))
            displacement = displacement.plus(apart.times(span_of(new)))
        else:
            displacement = displacement.plus(span.times(span_of(new))).plus(span.times(span_of(-old)))
    return displacement


def _is_invariant(value: SSAValue, block: Block, distance: int) -> bool:
    """Whether two accesses in `block` certainly see the same `value`."""
    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
    if home is block:
        return not distance
    return home is not None and home.is_ancestor(block)
