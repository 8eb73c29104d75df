"""The vector calls that the Ascend C of each tile op makes. A test compares them with the lowering's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import rearranging, vector
from ptoc.dialects.ascendc.choice import ON_TENSORS, WHOLE_REDUCE, call_for
from ptoc.dialects.ascendc.limits import BROADCAST_ROWS, MOST_GAP_BYTES
from ptoc.dialects.ascendc.vector_op import VectorOp
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import I32
from ptoc.dialects.pto import BLOCK_BYTES, Access, Arch, Space, arch_of, tile_of
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.banks import Stream
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.rearranging import TRANSPOSED_ROWS
from ptoc.dialects.pto.hardware import MAX_REPEATS, REPEAT_BYTES
from ptoc.dialects.pto.tiles import has_fixed_shape
from ptoc.dialects.pto.types import in_blocks, round_up
from ptoc.runtime.simulator.tile_memory import Region

_GAPS: WeakKeyDictionary[Operation, range] = WeakKeyDictionary()


def _gap(op: Operation) -> range:
    """Where calls keep intermediate results: the largest gap between the tiles of the function."""
    while not isinstance(op, FuncOp) and (parent := op.parent_op()) is not None:
        op = parent
    if op not in _GAPS:
        budget, start, gaps = chip_of(arch_of(op)).vector_core.memories[Space.VEC].budget, 0, list[range]()
        tiles = ((x.addr, tile_of(x.result)) for x in op.walk() if isinstance(x, pto.AllocTileOp))
        placed = ((range_of(at), tile.bytes) for at, tile in tiles if at is not None and tile.space is Space.VEC)
        for low, high in [*sorted((at.low, at.high + size) for at, size in placed), (budget, budget)]:
            gaps.append(range(start, min(low, budget))[:MOST_GAP_BYTES])
            start = max(start, in_blocks(high))
        _GAPS[op] = max(reversed(gaps), key=len)
    return _GAPS[op]


class Call(NamedTuple):
    """`times` calls of one function, of `repeats` each."""

    name: str
    element: ElementType
    repeats: float
    times: int = 1
    mode: str | None = None
    is_ragged: bool = False
    """Whether it takes two tiles, and a count that ends inside a repeat."""
    dst: Stream | None = None
    sources: Sequence[Stream] = ()


@dataclass(frozen=True)
class Extent:
    """A number of rows or columns. The compiler chose the calls knowing only `most`, unless it `is_static`."""

    count: int
    most: int
    is_static: bool

    @staticmethod
    def exactly(count: int) -> "Extent":
        return Extent(count, count, True)

    @staticmethod
    def of(tile: SSAValue, region: Region) -> tuple["Extent", "Extent"]:
        """The valid rows and columns."""
        type, maker, counts = tile_of(tile), tile.owner, (region.rows, region.cols)
        known = type.valid
        if isinstance(maker, pto.TileHandleOp) and has_fixed_shape(tile):
            known = tuple(map(constant_of, maker.valid_shape))
        rows, cols = (
            Extent(count, most, False) if static is None else Extent.exactly(count)
            for count, most, static in zip(counts, type.shape, known, strict=True)
        )
        return rows, cols

    def pieces(self, limit: int) -> Iterator[tuple["Extent", int]]:
        """The sizes of its pieces of at most `limit`, and how many there are of each."""
        if self.most <= limit:
            yield self, 1
            return
        is_even = limit == 1 or (self.is_static and self.count % limit == 0)
        for size, times in _pieces(self.count, limit):
            yield Extent(size, limit, is_even), times


def _pieces(total: int, limit: int) -> list[tuple[int, int]]:
    whole, rest = divmod(total, limit)
    return [(size, times) for size, times in ((limit, whole), (rest, 1)) if size and times]


_ONE = Extent.exactly(1)


class Operand(NamedTuple):
    address: int
    pitch: int
    """In bytes."""
    element: ElementType
    access: Access = Access.ELEMENT

    @staticmethod
    def of(tile: SSAValue, region: Region, access: Access = Access.ELEMENT) -> "Operand":
        element = ElementType.U8 if access is Access.MASK else tile_of(tile).element
        return Operand(region.address, 0 if access is Access.PER_COLUMN else region.pitch, element, access)

    def is_contiguous(self, cols: Extent) -> bool:
        columns = self.pitch * 8 if self.access is Access.MASK else self.pitch // self.element.size
        return cols.is_static and self.access is not Access.ROW_BLOCK and columns == cols.count

    def stream(self, lanes: int, *, by_rows: bool) -> Stream:
        width = 1 if self.access is Access.ROW_BLOCK else -(-lanes * self.element.size // BLOCK_BYTES)
        along = 0 if self.access is Access.ROW_BLOCK else width
        return Stream(self.address, self.pitch // BLOCK_BYTES if by_rows else along, width)


class _Sweep(NamedTuple):
    """One function over a rectangle: as one count, as a call for each strip, or as a call for each row."""

    kind: type[VectorOp]
    arch: Arch
    operands: Sequence[Operand]
    """The destination first."""
    mode: str | None = None

    @property
    def lanes(self) -> int:
        return REPEAT_BYTES // max(operand.element.size for operand in self.operands)

    def over(self, rows: Extent, cols: Extent, times: int = 1) -> Iterator[Call]:
        if rows == _ONE or all(operand.is_contiguous(cols) for operand in self.operands):
            yield from self._line(rows.count * cols.count, times)
        elif self._has_strides() and -(-cols.most // self.lanes) * -(-rows.most // MAX_REPEATS) <= rows.most:
            for height, down in _pieces(rows.count, MAX_REPEATS):
                for width, across in _pieces(cols.count, self.lanes):
                    yield self._call(height, times * down * across, width, by_rows=True)
        else:
            yield from self._line(cols.count, times * rows.count)

    def _has_strides(self) -> bool:
        longest = self.kind.MAX_REPEAT_STRIDE * BLOCK_BYTES
        fit = all(operand.pitch % BLOCK_BYTES == 0 and operand.pitch <= longest for operand in self.operands)
        return fit and self.kind.has_repeat_form(self.operands[-1].element)

    def _line(self, length: int, times: int) -> Iterator[Call]:
        lanes = self.lanes
        whole, rest = divmod(length, lanes)
        if self.kind.has_count_form(self.arch) and all(each.access is not Access.ROW_BLOCK for each in self.operands):
            is_ragged = rest > 0 and issubclass(self.kind, vector.BinaryOp)
            yield self._call(whole + (rest > 0), times, min(length, lanes))._replace(is_ragged=is_ragged)
            return
        for repeats, count in _pieces(whole, MAX_REPEATS):
            yield self._call(repeats, times * count, lanes)
        if rest:
            yield self._call(1, times, rest)

    def _call(self, repeats: int, times: int, lanes: int, *, by_rows: bool = False) -> Call:
        dst, *sources = (
            None if operand.access is Access.MASK else operand.stream(lanes, by_rows=by_rows)
            for operand in self.operands
        )
        if self.kind is vector.CastOp:  # its operands advance at different speeds, and nothing is published for that
            dst = None
        element = self.operands[-1].element
        return Call(self.kind.CALL, element, repeats, times, self.mode, False, dst, [*filter(None, sources)])


def of_elementwise(op: pto.ElementwiseOp, region: Region, operands: Sequence[Operand]) -> Iterator[Call]:
    """`operands` are the destination and then the tiles that it reads."""
    (kind, mode), (rows, cols), (*full, last) = call_for(op, arch_of(op)), Extent.of(op.region, region), operands
    if last.access is not Access.PER_ROW:
        yield from _Sweep(kind, arch_of(op), operands, mode).over(rows, cols)
        return
    gap = _gap(op)
    sweep = _Sweep(kind, arch_of(op), [*full, Operand(gap.start, BLOCK_BYTES, last.element, Access.ROW_BLOCK)], mode)
    for batch, times in rows.pieces(max(len(gap) // (BROADCAST_ROWS * BLOCK_BYTES), 1) * BROADCAST_ROWS):
        yield Call("Brcb", last.element, -(-batch.count // 8), times)
        yield from sweep.over(batch, cols, times)


def of_reduction(op: pto.ReductionOp, region: Region, result: Region) -> Iterator[Call]:
    (rows, cols), source, dst = Extent.of(op.source, region), Operand.of(op.source, region), Operand.of(op.dst, result)
    if not (rows.count and cols.count):
        kept, fill = rows if op.axis == 1 else cols, _Sweep(vector.DuplicateOp, arch_of(op), [dst])
        yield from fill.over(*((kept, _ONE) if op.axis == 1 and tile_of(op.dst).is_row_major else (_ONE, kept)))
    elif op.axis == 1:
        yield from _reduce_rows(op, source, rows, cols)
    else:
        yield from _Sweep(vector.CopyOp, arch_of(op), [dst, source]).over(_ONE, cols)
        yield from _Sweep(ON_TENSORS[op.function], arch_of(op), [dst, dst, source]).over(_ONE, cols, rows.count - 1)


def _reduce_rows(op: pto.ReductionOp, source: Operand, rows: Extent, cols: Extent) -> Iterator[Call]:
    """Every repeat is reduced to one element, and those again, until a row has one."""
    kind, element, gap = WHOLE_REDUCE[op.function], source.element, _gap(op)
    lanes, widths = REPEAT_BYTES // element.size, [cols.most]
    while widths[-1] > lanes:
        widths.append(kind.partial_results(widths[-1], lanes))
    pitches = [round_up(width, BLOCK_BYTES // element.size) for width in widths[1:]]
    at_once = min(MAX_REPEATS, len(gap) // (sum(pitches) * element.size)) if pitches else MAX_REPEATS
    for batch, times in rows.pieces(max(at_once - at_once % kind.ALIGNMENT, 1)):
        length = cols.count
        for most, width, pitch in zip(widths, widths[1:], pitches, strict=False):
            if kind.ALIGNMENT > 1:
                fill = _Sweep(vector.DuplicateOp, arch_of(op), [Operand(gap.start, pitch * element.size, element)])
                yield from fill.over(batch, Extent.exactly(pitch), times)
            whole, rest = divmod(length, lanes)
            if most // lanes <= batch.most and kind.spacing(most, lanes) == kind.ALIGNMENT:
                yield Call(kind.CALL, element, batch.count, times * whole)
            else:
                for repeats, count in _pieces(whole, MAX_REPEATS - MAX_REPEATS % kind.ALIGNMENT):
                    yield Call(kind.CALL, element, repeats, times * count * batch.count)
            yield Call(kind.CALL, element, batch.count, times * (rest > 0))
            length = width if kind.ALIGNMENT > 1 else -(-length // lanes)
        yield Call(kind.CALL, element, batch.count, times)


def of_search(op: pto.ArgReductionOp, rows: int) -> Iterator[Call]:
    kind = vector.WholeReduceMaxOp if op.FINDS_LARGEST else vector.WholeReduceMinOp
    for repeats, times in _pieces(rows, MAX_REPEATS - MAX_REPEATS % kind.ALIGNMENT):
        yield Call(kind.CALL, tile_of(op.source).element, repeats, times)


def of_copy(op: Operation, dst: int, source: int, size: int) -> Iterator[Call]:
    """For `size` contiguous bytes."""
    words = [Operand(address, 0, I32) for address in (dst, source)]
    return _Sweep(vector.CopyOp, arch_of(op), words).over(_ONE, Extent.exactly(size // I32.size))


def of_count(op: pto.TileOp, step: int, region: Region) -> Iterator[Call]:
    dst = Operand.of(op.dst, region)
    yield Call(rearranging.CreateVecIndexOp.CALL, dst.element, -(-region.cols * dst.element.size // REPEAT_BYTES))
    if step < 0:
        yield from _Sweep(vector.MulsOp, arch_of(op), [dst, dst]).over(_ONE, Extent.exactly(region.cols))


def of_gather(op: pto.TileOp, regions: Sequence[Region]) -> Iterator[Call]:
    (rows, cols), (_, indices, offsets, dst) = Extent.of(op.dst, regions[-1]), map(Operand.of, op.operands, regions)
    indices, offsets = indices._replace(element=I32), offsets._replace(element=I32)
    yield from _Sweep(vector.MulsOp, arch_of(op), [offsets, indices]).over(rows, cols)
    times = 1 if dst.is_contiguous(cols) and offsets.is_contiguous(cols) else rows.count
    yield Call(rearranging.GatherOp.CALL, dst.element, rows.count * cols.count / times * I32.size / REPEAT_BYTES, times)


def of_gather_pattern(op: pto.TileOp, source: Region) -> Iterator[Call]:
    element = tile_of(op.dst).element
    yield Call(rearranging.GatherMaskOp.CALL, element, source.rows * -(-source.cols * element.size // REPEAT_BYTES))


def of_transpose(op: pto.TileOp, source: Region) -> Iterator[Call]:
    tile = tile_of(op.ins[0])
    kind, row_bytes = rearranging.TransposeOp, tile.cols * tile.element.size
    along, down = row_bytes // BLOCK_BYTES, -(-source.rows // TRANSPOSED_ROWS)
    repeats, times = (down, along) if kind.had_better_go_down(tile.rows, row_bytes) else (along, down)
    yield Call(kind.CALL, tile.element, repeats, times)
