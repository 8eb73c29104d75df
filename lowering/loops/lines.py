"""Builds the loops of ops that go along a line in order, and so are no statements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.elements import Constant, ElementType, Function, applied
from ptoc.dialects.elements.reductions import identity_of
from ptoc.lowering.loops.memory import Buffer, Index, StridedAccess
from ptoc.lowering.loops.nests import ElementAccessor
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.scalars import emit_expression


class LineLoops:
    """A processor does best `in_order`. The interpreter runs a parallel loop all at once, and any other slowly."""

    def __init__(self, builder: NumberingBuilder, memory: ElementAccessor, in_order: bool) -> None:
        self._b, self._memory, self._in_order = builder, memory, in_order

    def _parallel(self, count: Index, body: Callable[[SSAValue], None]) -> None:
        self._nest([count], body)

    def _over_grid(self, extents: tuple[Index, Index], body: Callable[[SSAValue, SSAValue], None]) -> None:
        self._nest(extents, body)

    def _nest(self, extents: Sequence[Index], body: Callable[..., None]) -> None:
        b, block = self._b, Block(arg_types=[IndexType()] * len(extents))
        with b.inside(InsertPoint.at_end(block)):
            body(*block.args)
            b.insert(scf.ReduceOp())
        starts, steps = ([b.index(bound)] * len(extents) for bound in (0, 1))
        b.insert(scf.ParallelOp(starts, [*map(b.index, extents)], steps, [block], []))

    def _reduced(
        self, function: Function, element: ElementType, count: Index, term: Callable[[SSAValue], SSAValue]
    ) -> SSAValue:
        b, block, combiner = self._b, Block(arg_types=[IndexType()]), Block(arg_types=[element.signless] * 2)
        with b.inside(InsertPoint.at_end(combiner)):
            b.insert(scf.ReduceReturnOp(self._apply(function, element, *combiner.args)))
        with b.inside(InsertPoint.at_end(block)):
            b.insert(scf.ReduceOp([term(block.args[0])], [Region(combiner)]))
        first = self._constant(identity_of(function, element), element)
        return b.insert(scf.ParallelOp([b.index(0)], [b.index(count)], [b.index(1)], [block], [first])).results[0]

    def _apply(self, function: Function, element: ElementType, *operands: Index) -> SSAValue:
        return emit_expression(self._b, applied(function, element), cast(Sequence[SSAValue], operands))

    def _constant(self, value: float, element: ElementType) -> SSAValue:
        return emit_expression(self._b, Constant(value, element), ())

    def _as_index(self, integer: SSAValue) -> SSAValue:
        return self._b.insert(arith.IndexCastOp(integer, IndexType())).result

    def _as_integer(self, index: Index, element: ElementType) -> SSAValue:
        return self._b.insert(arith.IndexCastOp(self._b.index(index), element.signless)).result


def scratch(element: ElementType, rows: int, columns: int, name: str) -> StridedAccess:
    return StridedAccess(Buffer(max(rows * columns, 1) * element.size, name), element, 0, (columns, 1))


def transposed(access: StridedAccess) -> StridedAccess:
    return replace(access, strides=access.strides[::-1])
