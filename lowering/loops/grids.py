"""Rectangles of elements that may lie in boxes, and the loops that visit them a box's line at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import ElementType, Expr
from ptoc.dialects.pto.handles import Numbers, ViewAxis, box_axes
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.memory import Buffer, Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.nests import ElementAccessor
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.scalars import emit_expression

Levels: TypeAlias = Sequence[ViewAxis[SSAValue]]
"""The axes that flatten into one index, outermost first. The size of the first plays no part."""
Pair: TypeAlias = tuple[Index, Index]


@dataclass(frozen=True)
class Grid:
    buffer: Buffer
    element: ElementType
    offset: Index
    axes: tuple[Levels, Levels]

    @staticmethod
    def of(b: NumberingBuilder, buffer: Buffer, tile: pto.Tile, offset: Index, pitch: Index) -> Grid:
        rows, columns = (
            [ViewAxis[SSAValue](0, inner)] if period is None else [ViewAxis(0, outer), ViewAxis(period, inner)]
            for inner, period, outer in box_axes(Numbers.built_by(b), tile, pitch)
        )
        return Grid(buffer, tile.element, offset, (rows, columns))

    def position(self, b: NumberingBuilder, point: Sequence[Index]) -> Index:
        offset = self.offset
        for index, (first, *others) in zip(point, self.axes, strict=True):
            for size, stride in reversed(others):
                offset, index = b.add(offset, b.mul(b.rem(index, size), stride)), b.div(index, size)
            offset = b.add(offset, b.mul(index, first.stride))
        return offset

    def moved(self, b: NumberingBuilder, origin: Sequence[Index]) -> Grid:
        """The part from `origin` on, which is where a box starts."""
        return replace(self, offset=self.position(b, origin))

    def near(self, b: NumberingBuilder, point: Sequence[Index]) -> StridedAccess:
        """The elements from `point` to the end of its box."""
        rows, columns = self.axes
        return StridedAccess(self.buffer, self.element, self.position(b, point), (rows[-1].stride, columns[-1].stride))


class GridLoops:
    """Writes loops between two runs of statements. `for_vectors` shapes them for a processor, not the interpreter."""

    def __init__(self, builder: NumberingBuilder, checker: Checker, memory: ElementAccessor, for_vectors: bool) -> None:
        self.builder, self.checker, self.memory, self.for_vectors = builder, checker, memory, for_vectors

    def require_inside(self, grid: Grid, shape: Pair, op: Operation) -> None:
        """For a grid with no negative strides."""
        b, reaches = self.builder, list[Index]()
        for count, (first, *others) in zip(shape, grid.axes, strict=True):
            last, reach = b.sub(count, 1), 0
            for size, stride in reversed(others):
                reach, last = b.add(reach, b.mul(b.minimum(last, b.sub(size, 1)), stride)), b.div(last, size)
            reaches.append(folded(b.add(reach, b.mul(last, first.stride))))
        corners = StridedAccess(grid.buffer, grid.element, grid.offset, (reaches[0], reaches[1]))
        self.checker.require_inside(corners, Shape(*(Extent.of(b.minimum(count, 2), 2) for count in shape)), op)

    def assign(self, target: Grid, shape: Pair, expression: Expr, inputs: Sequence[Grid | SSAValue]) -> None:
        """Computes each element of `target`. The caller guards against failed checks."""
        b, grids = self.builder, [target, *(each for each in inputs if isinstance(each, Grid))]

        def element(corner: Sequence[Index], point: Sequence[Index]) -> None:
            values = [self.memory.load(x.near(b, corner), point) if isinstance(x, Grid) else x for x in inputs]
            self.memory.store(emit_expression(b, expression, values), target.near(b, corner), point)

        axis = int(target.axes[1][-1].stride == 1 or target.axes[0][-1].stride != 1)
        runs = [folded(grid.axes[axis][-1].size) for grid in grids if len(grid.axes[axis]) > 1]
        known = [run for run in runs if isinstance(run, int)]
        if not self.for_vectors or len(known) < len(runs):
            return self.parallel(shape, lambda point: element(point, (0, 0)))
        order, lines, length = 1 if axis else -1, shape[1 - axis], shape[axis]

        def run(line: Index, start: Index, count: Index) -> None:
            self.parallel([count], lambda point: element((line, start)[::order], (0, point[0])[::order]))

        step = math.gcd(*known)
        whole = b.sub(length, b.rem(length, step)) if step else 0
        if whole != 0 and all(grid.buffer.is_private for grid in grids):
            with b.loop(0, whole, step) as start, b.loop(0, lines) as line:
                run(line, start, step)
        elif whole != 0:  # an array is best gone through along its lines
            with b.loop(0, lines) as line, b.loop(0, whole, step) as start:
                run(line, start, step)
        if (rest := b.sub(length, whole)) != 0:
            with b.when(b.compare("sgt", rest, 0)), b.loop(0, lines) as line:
                run(line, whole, rest)

    def parallel(self, stops: Sequence[Index], body: Callable[[Sequence[SSAValue]], None]) -> None:
        b, block = self.builder, Block(arg_types=[IndexType()] * len(stops))
        with b.inside(InsertPoint.at_end(block)):
            body(block.args)
            b.insert(scf.ReduceOp())
        b.insert(
            scf.ParallelOp([b.index(0)] * len(stops), [*map(b.index, stops)], [b.index(1)] * len(stops), [block], [])
        )
