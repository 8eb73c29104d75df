"""The product of plain tiles as three loops, which are marked for the LLVM emitter to block for its registers."""

from dataclasses import replace
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import DenseArrayBase, IndexType, i64
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import folded
from ptoc.dialects.checks import PRODUCT_ATTRIBUTE
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.vector_product import PRODUCT_COLUMNS, TProductOp
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.memory import Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.nests import ElementAccessor
from ptoc.lowering.loops.numbering import NumberingBuilder

Elements: TypeAlias = tuple[StridedAccess, Shape]


def is_contiguous(access: StridedAccess) -> bool:
    """Along either axis."""
    return 1 in map(folded, access.strides)


class ProductLoops:
    def __init__(self, builder: NumberingBuilder, checker: Checker, memory: ElementAccessor) -> None:
        self._b, self._checker, self._memory = builder, checker, memory

    def write(self, op: TProductOp, factors: list[Elements], dst: Elements) -> None:
        b, (sums, room), width = self._b, dst, tile_of(op.dst).cols
        (left, left_shape), (right, right_shape) = (
            (access, shape) if axis else (replace(access, strides=access.strides[::-1]), Shape(*shape[::-1]))
            for (access, shape), axis in zip(factors, op.depth_axes, strict=True)
        )
        pairs = (
            (room.rows, left_shape.rows),
            (room.columns, right_shape.rows),
            (left_shape.columns, right_shape.columns),
        )
        rows, columns, depth = (Extent.of(b.minimum(x.value, y.value), min(x.bound, y.bound)) for x, y in pairs)
        self._checker.require_inside(sums, Shape(rows, Extent(width, width)), op)
        with b.when(self._checker.is_sound):
            with b.inside(InsertPoint.at_end(block := Block(arg_types=[IndexType()] * 2))):
                row, column = block.args
                zero = b.constant(0, sums.element.signless)
                start = zero if op.accumulates is None else self._memory.load(sums, (row, column))
                self._memory.store(self._sum(start, (left, row), (right, column), depth.value), sums, (row, column))
                b.insert(scf.ReduceOp())
            stops = [b.index(rows.value), b.index(columns.value)]
            nest = b.insert(scf.ParallelOp([b.index(0)] * 2, stops, [b.index(1)] * 2, [block], []))
        has_room = width % PRODUCT_COLUMNS == 0 or 2 * width == PRODUCT_COLUMNS
        if has_room and is_contiguous(left) and is_contiguous(right):
            bounds = [max(extent.bound, 1) for extent in (rows, columns, depth)]
            nest.attributes[PRODUCT_ATTRIBUTE] = DenseArrayBase.from_list(i64, bounds)

    def _sum(
        self, start: SSAValue, row: tuple[StridedAccess, Index], column: tuple[StridedAccess, Index], depth: Index
    ) -> SSAValue:
        b, is_float = self._b, row[0].element.is_float
        widen, multiply, add = (
            (arith.ExtFOp, arith.MulfOp, arith.AddfOp) if is_float else (arith.ExtSIOp, arith.MuliOp, arith.AddiOp)
        )

        def add_term(step: SSAValue, total: SSAValue) -> list[Index]:
            loaded = [self._memory.load(factor, (line, step)) for factor, line in (row, column)]
            x, y = (x if x.type == total.type else b.insert(widen(x, total.type)).result for x in loaded)  # pyright: ignore[reportArgumentType]
            return [b.insert(add(total, b.insert(multiply(x, y)))).result]

        return b.index(b.fold(0, depth, [start], add_term)[0])
