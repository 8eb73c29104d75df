"""Loops whose addresses come from data. All the indices are checked first, so that no loop has a branch in it."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Operand
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.handles import TileHandle
from ptoc.lowering.loops.memory import Index, Shape, StridedAccess
from ptoc.lowering.loops.nests import ElementAccessor, Point
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.scalars import emit_expression


class IndexedLoops:
    """Writes loops between two runs of statements.

    The interpreter stores the lanes of a parallel loop in order, so for it a scatter need not be `sequential`.
    """

    def __init__(self, builder: NumberingBuilder, checker: Checker, memory: ElementAccessor, sequential: bool) -> None:
        self._b, self._checker, self._memory, self._sequential = builder, checker, memory, sequential

    def require_below(
        self, op: pto.IndexingOp | pto.MatGatherOp, indices: StridedAccess, shape: Shape, limit: Index
    ) -> None:
        """Reports the index that is largest when read as unsigned, which a negative one is."""
        if not self._checker.enabled:
            return
        b = self._b
        worst = self._largest(shape, indices.element.signless, lambda point: self._memory.load(indices, point))
        is_empty = b.either(*(b.compare("eq", extent.value, 0) for extent in shape))
        index = self._as_index(worst, indices.element)
        self._checker.require_index(index, b.select(is_empty, 1, limit), op, op.reported_name)

    def require_elements(self, op: pto.IndexingOp, indices: StridedAccess, shape: Shape, tile: TileHandle) -> None:
        """Each index has to name an element of `tile`, and not one that lies between the lines of a subview."""
        b, axis = self._b, int(not tile.type.is_row_major)
        lines, length, pitch = tile.type.shape[axis], tile.type.shape[1 - axis], tile.strides[axis]
        self.require_below(op, indices, shape, b.add(b.mul(lines - 1, pitch), length))
        if lines > 1 and pitch != length and self._checker.enabled:

            def stray(point: Point) -> SSAValue:
                index = self._index(indices, point)
                return b.index(b.select(b.compare("slt", b.rem(index, pitch), length), 0, index))

            worst = self._largest(shape, IndexType(), stray)
            self._checker.require_index(worst, b.select(b.compare("eq", worst, 0), 1, 0), op, op.reported_name)

    def gather(self, source: StridedAccess, indices: StridedAccess, shape: Shape, target: StridedAccess) -> None:
        def body(point: Point) -> None:
            element = self._memory.load(source, (0, self._index(indices, point)))
            self._memory.store(element, target, point)

        self._parallel(shape, body)

    def scatter(
        self, source: StridedAccess, indices: StridedAccess, shape: Shape, target: StridedAccess, adds: bool = False
    ) -> None:
        def body(point: Point) -> None:
            value, place = self._memory.load(source, point), (0, self._index(indices, point))
            if adds:
                total = Operand(0, source.element) + Operand(1, source.element)
                value = emit_expression(self._b, total, [self._memory.load(target, place), value])
            self._memory.store(value, target, place)

        if not self._sequential and not adds:
            return self._parallel(shape, body)
        b = self._b
        with b.when(self._checker.is_sound), b.loop(0, shape.rows.value) as row, b.loop(0, shape.columns.value) as col:
            body((row, col))

    def _index(self, indices: StridedAccess, point: Point) -> SSAValue:
        return self._as_index(self._memory.load(indices, point), indices.element)

    def _as_index(self, value: SSAValue, element: ElementType) -> SSAValue:
        if not element.is_signed and element.bits < 64:
            value = self._b.insert(arith.ExtUIOp(value, i64)).result
        return self._b.insert(arith.IndexCastOp(value, IndexType())).result

    def _parallel(self, shape: Shape, body: Callable[[Point], None]) -> None:
        b, block = self._b, Block(arg_types=[IndexType()] * 2)
        with b.inside(InsertPoint.at_end(block)):
            body(block.args)
            b.insert(scf.ReduceOp())
        b.insert(scf.ParallelOp(*self._bounds(shape), [block], []))

    def _largest(self, shape: Shape, type: Attribute, term: Callable[[Point], SSAValue]) -> SSAValue:
        b, block, combiner = self._b, Block(arg_types=[IndexType()] * 2), Block(arg_types=[type] * 2)
        with b.inside(InsertPoint.at_end(combiner)):
            b.insert(scf.ReduceReturnOp(b.insert(arith.MaxUIOp(combiner.args[0], combiner.args[1])).result))
        with b.inside(InsertPoint.at_end(block)):
            b.insert(scf.ReduceOp([term(block.args)], [Region(combiner)]))
        return b.insert(scf.ParallelOp(*self._bounds(shape), [block], [b.constant(0, type)])).results[0]

    def _bounds(self, shape: Shape) -> tuple[list[SSAValue], list[SSAValue], list[SSAValue]]:
        """After a failed check there are no rows."""
        b = self._b
        stops = b.select(self._checker.is_sound, shape.rows.value, 0), shape.columns.value
        return [b.index(0)] * 2, [*map(b.index, stops)], [b.index(1)] * 2


def has_flat_table(op: pto.TableOp) -> bool:
    """Whether it moves elements of one row of memory and stops at a wrong index, as tiling has it for a CPU."""
    is_plain = not isinstance(op, pto.MScatterOp) or op.combination in (pto.ScatterAtomic.NONE, pto.ScatterAtomic.ADD)
    is_flat = not op.moves_rows and pto.view_of(op.window).shape[:-1] == (1,)
    return is_plain and is_flat and op.out_of_bounds is pto.OutOfBounds.ERROR and pto.has_mark(op, pto.PORTABLE)


def in_storage_order(tile: TileHandle) -> StridedAccess:
    """One row of the elements in storage order."""
    return replace(tile.access, strides=(0, 1))
