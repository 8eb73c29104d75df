"""The loops of running sums and products."""

from itertools import accumulate
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements.primitives import Add
from ptoc.lowering.loops.lines import LineLoops, scratch, transposed
from ptoc.lowering.loops.memory import Index, Shape, StridedAccess

_GROUP: Final = 8
"""So many terms are summed by themselves first. Only one addition of each group then waits for the group before."""


class ScanLoops(LineLoops):
    def scan(
        self, op: pto.ScanOp, shape: Shape, source: StridedAccess, carried: StridedAccess | None, target: StridedAccess
    ) -> None:
        """`carried` repeats along the lines."""
        if op.AXIS == 0:
            shape, source, target = Shape(*shape[::-1]), transposed(source), transposed(target)
            carried = carried and transposed(carried)
        if not self._in_order:
            self._by_doubling(op, shape, source, carried, target)
        elif op.AXIS == 0 and shape.rows.bound > 1:
            self._side_by_side(op, shape, source, carried, target)
        else:
            self._one_by_one(op, shape, source, carried, target)

    def _first(self, op: pto.ScanOp, carried: StridedAccess | None, line: Index) -> SSAValue:
        if carried is None:
            return self._constant(op.NEUTRAL, pto.tile_of(op.dst).element)
        return self._memory.load(carried, (line, 0))

    def _one_by_one(
        self, op: pto.ScanOp, shape: Shape, source: StridedAccess, carried: StridedAccess | None, target: StridedAccess
    ) -> None:
        b, memory, length = self._b, self._memory, shape.columns.value

        def combine(a: Index, other: Index) -> SSAValue:
            return self._apply(op.FUNCTION, target.element, a, other)

        def groups(line: Index, start: Index, count: Index, size: int, first: Index) -> Index:
            def step(number: SSAValue, total: Index) -> list[Index]:
                points = [(line, b.add(b.add(start, b.mul(number, size)), at)) for at in range(size)]
                partial = accumulate([memory.load(source, point) for point in points], combine)
                totals = [combine(total, each) for each in partial]
                for point, each in zip(points, totals, strict=True):
                    memory.store(each, target, point)
                return [totals[-1]]

            return b.fold(0, count, [first], step)[0] if count != 0 else first

        # A product of a few factors may overflow where the running one does not, so products are not grouped.
        count = b.div(length, _GROUP) if isinstance(op.FUNCTION, Add) else 0
        with b.loop(0, shape.rows.value) as line:
            total, done = groups(line, 0, count, _GROUP, self._first(op, carried, line)), b.mul(count, _GROUP)
            groups(line, done, b.sub(length, done), 1, total)

    def _side_by_side(
        self, op: pto.ScanOp, shape: Shape, source: StridedAccess, carried: StridedAccess | None, target: StridedAccess
    ) -> None:
        b, memory, lines = self._b, self._memory, shape.rows.value
        totals = scratch(target.element, shape.rows.bound, 1, "totals")
        self._parallel(lines, lambda line: memory.store(self._first(op, carried, line), totals, (line, 0)))
        with b.loop(0, shape.columns.value) as at:

            def step(line: SSAValue) -> None:
                terms = memory.load(totals, (line, 0)), memory.load(source, (line, at))
                memory.store(total := self._apply(op.FUNCTION, target.element, *terms), totals, (line, 0))
                memory.store(total, target, (line, at))

            self._parallel(lines, step)

    def _by_doubling(
        self, op: pto.ScanOp, shape: Shape, source: StridedAccess, carried: StridedAccess | None, target: StridedAccess
    ) -> None:
        """Each step combines every element with the one 1, 2, 4 … before it."""
        b, memory, (lines, length) = self._b, self._memory, (extent.value for extent in shape)
        earlier = scratch(target.element, shape.rows.bound, shape.columns.bound, "earlier")

        def combine(first: SSAValue, access: StridedAccess, line: Index, at: Index) -> None:
            total = self._apply(op.FUNCTION, target.element, first, memory.load(access, (line, at)))
            memory.store(total, target, (line, at))

        def step(_: SSAValue, distance: Index) -> list[Index]:
            rest = lines, b.sub(length, distance)
            self._over_grid(rest, lambda i, j: memory.store(memory.load(target, (i, j)), earlier, (i, j)))
            self._over_grid(rest, lambda i, j: combine(memory.load(earlier, (i, j)), target, i, b.add(j, distance)))
            return [b.mul(distance, 2)]

        self._over_grid((lines, length), lambda i, j: memory.store(memory.load(source, (i, j)), target, (i, j)))
        b.fold(0, max(shape.columns.bound - 1, 0).bit_length(), [1], step)
        if carried is not None:
            self._over_grid((lines, length), lambda i, j: combine(self._first(op, carried, i), target, i, j))
