"""Sorts lines that do not fit in a tile: each tile becomes a sorted run in a workspace, and runs merge in pairs."""

from dataclasses import dataclass
from typing import Final

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Cast, ElementType
from ptoc.dialects.elements.types import F32, I32
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.types import in_blocks
from ptoc.lowering.tiling.graph import Sort
from ptoc.lowering.tiling.indices import ONE
from ptoc.lowering.tiling.source import GlobalBuffer, Scope

_MOST_PASSES: Final = 31
"""Positions are of i32."""


@dataclass(frozen=True)
class Spill:
    """Workspaces for values and for positions. Each has two halves of `height` lines, which passes write by turns."""

    buffers: tuple[GlobalBuffer, GlobalBuffer]
    height: int
    width: int
    """How many elements are merged at a time."""

    @staticmethod
    def of(sort: Sort, height: int, longest: int, scope: Scope) -> "Spill":
        shape = (sort.axis.extent * (2 * height),)
        values, positions = (GlobalBuffer(type, shape, (ONE,), scope, is_scratch=True) for type in (sort.type, I32))
        head = int(min(max(sort.ranks.extent.high, 1), longest // 2))
        return Spill((values, positions), height, 2 * in_blocks(head))


@dataclass(frozen=True)
class LongSort:
    """A run keeps only its first `count` elements, since no others can be among the first `count` of the line."""

    builder: TileBuilder
    spill: Spill
    workspaces: tuple[SSAValue, SSAValue]
    length: Index
    count: Index
    descending: bool

    def store(self, tiles: tuple[SSAValue, SSAValue], start: Index) -> None:
        """Writes a sorted run of each line, whose positions count from `start`."""
        b, positions = self.builder, tiles[1]
        b.compute(pto.TAddSOp, [positions, self._as_i32(start)], positions)
        for part, tile in enumerate(tiles):
            b.store(tile, self._lines(part, 0), (0, start))

    def merge(self, rows: Index, run: int) -> Index:
        """Merges runs of the length `run`. Gives the half that then holds the result."""
        b = self.builder

        def merge_pass(_: SSAValue, run: Index, half: Index) -> list[Index]:
            def merged() -> list[Index]:
                with b.loop(0, rows) as row, b.loop(0, self.length, b.mul(run, 2)) as start:
                    self._merge_pair(half, row, start, run)
                return [b.mul(run, 2), b.sub(1, half)]

            return b.branch(b.compare("slt", run, self.length), merged, lambda: [run, half])

        if b.compare("slt", run, self.length) is False:
            return 0
        return b.fold(0, _MOST_PASSES - run.bit_length() + 1, [run, 0], merge_pass)[1]

    def load(self, tile: SSAValue, part: int, half: Index, start: Index) -> SSAValue:
        return self.builder.load(tile, self._lines(part, half), (0, start))

    def _merge_pair(self, half: Index, row: Index, start: Index, run: Index) -> None:
        """Each step sorts the heads of both runs together. As many elements as one head can have are then final."""
        b, head = self.builder, self.spill.width // 2
        middle, kept = b.minimum(b.add(start, run), self.length), b.minimum(run, self.count)
        sizes = [b.minimum(b.sub(self.length, first), kept) for first in (start, middle)]
        total = b.minimum(b.add(*sizes), self.count)

        def step(number: SSAValue, taken: Index) -> list[Index]:
            done = b.mul(number, head)
            passed = taken, b.sub(done, taken)
            heads = [b.minimum(b.sub(size, n), head) for size, n in zip(sizes, passed, strict=True)]
            starts = b.add(start, passed[0]), b.add(middle, passed[1])
            values, positions = (self._joined(part, half, row, starts, heads) for part in range(2))
            final = b.minimum(b.sub(total, done), head)
            ordered, order, found = (self._tile(e, head, final) for e in (pto.tile_of(values).element, I32, I32))
            b.insert(pto.TRowSortOp.of(values, ordered, order, self.descending))
            b.compute(pto.TGatherOp, [positions, order], found)
            for part, tile in enumerate((ordered, found)):
                b.store(tile, self._lines(part, b.sub(1, half)), (row, b.add(start, done)))
            return [b.add(taken, self._count_below(order, final, heads[0]))]

        b.fold(0, b.ceil_div(total, head), [0], step)

    def _joined(self, part: int, half: Index, row: Index, starts: tuple[Index, Index], heads: list[Index]) -> SSAValue:
        """One head after the other. A chip cannot load at any column, so the first covers what led up to the second."""
        b, lines = self.builder, self._lines(part, half)
        element, width = self.spill.buffers[part].element, self.spill.width
        both = b.load(self._tile(element, width, b.add(*heads)), lines, (row, b.sub(starts[1], heads[0])))
        with b.when(b.compare("sgt", heads[0], 0)):
            first = b.load(self._tile(element, width // 2, heads[0]), lines, (row, starts[0]))
            b.compute(pto.TMovOp, [first], b.subview(both, (0, 0), (1, width // 2), (1, heads[0])))
        return both

    def _count_below(self, order: SSAValue, count: Index, limit: Index) -> Index:
        """Counts in f32, which every chip can sum."""
        b, width = self.builder, pto.tile_of(order).cols
        marks = b.compute(pto.TAddSOp, [order, self._as_i32(b.sub(0, limit))], self._tile(I32, width, count))
        b.compute(pto.TShrSOp, [marks, I32.bits - 1], marks)
        ones = b.insert(pto.TCvtOp.of(Cast(F32), marks, self._tile(F32, width, count))).dst
        total = b.get(b.compute(pto.TRowSumOp, [ones], self._tile(F32, pto.BLOCK_BYTES // F32.size, 1)), 0, 0)
        return b.sub(0, b.as_index(b.insert(arith.FPToSIOp(total, i32)).result))

    def _lines(self, part: int, half: Index) -> SSAValue:
        b = self.builder
        pointer = b.moved(self.workspaces[part], b.mul(half, b.mul(self.length, self.spill.height)))
        return b.view(pointer, (self.spill.height, self.length))

    def _tile(self, element: ElementType, width: int, valid: Index) -> SSAValue:
        return self.builder.tile(element, (1, width), (1, valid))

    def _as_i32(self, value: Index) -> SSAValue:
        return self.builder.insert(arith.IndexCastOp(self.builder.index(value), i32)).result
