"""A matrix product as loops: the factors are packed in the type of the sums, which then stay in registers."""

from collections.abc import Sequence
from functools import cache, partial

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import Cast, ElementType, Operand
from ptoc.dialects.elements.arithmetic import MulAdd
from ptoc.dialects.pto.handles import ViewAxis
from ptoc.dialects.pto.hardware import BOX_ROWS
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.loops.grids import Grid, GridLoops, Pair
from ptoc.lowering.loops.memory import Buffer, Index
from ptoc.lowering.scalars import emit_expression

_PANEL_COLUMNS = BOX_ROWS
"""The width of an accumulator's boxes: two registers of AVX2."""
_ROWS_AT_ONCE = 6
"""Their sums take 12 of the 16 registers of AVX2, which leaves enough for the factors."""
_LAST_ROWS_AT_ONCE = 2
"""It divides both the rows of a box and `_ROWS_AT_ONCE`, so no block leaves the accumulator's last boxes."""


class MatmulLoops:
    def __init__(self, loops: GridLoops) -> None:
        self._loops, self._b, self._memory = loops, loops.builder, loops.memory
        self._scratch = {name: cache(partial(Buffer, name=name)) for name in ("packed_left", "packed_right")}

    def write(self, op: pto.MatmulOp, grids: dict[SSAValue, Grid], m: Index, k: Index, n: Index) -> None:
        b, dst = self._b, grids[op.dst]
        left, right = self._packed(op, dst.element)
        self._pack(right, grids[op.right], (k, n))
        if grids[op.left].element is dst.element and pto.tile_of(op.left).is_boxed:
            left = grids[op.left]  # it is read one number at a time, which any layout suits
        else:
            self._pack(left, grids[op.left], (m, k))
        start = dst if op.ACCUMULATES else None
        if op.bias is not None:
            bias = grids[op.bias]
            start = Grid(bias.buffer, bias.element, bias.offset, ([ViewAxis(0, 0)], bias.axes[1]))
        block = partial(self._block, dst, start, left, right, k)
        if not self._loops.for_vectors:
            return self._loops.parallel((m, n), lambda point: block(point, 1, 0))
        most = b.sub(m, b.rem(m, _ROWS_AT_ONCE))
        with b.loop(0, n, _PANEL_COLUMNS) as column:
            for first, stop, rows in (0, most, _ROWS_AT_ONCE), (most, m, _LAST_ROWS_AT_ONCE):
                if first != stop:
                    with b.loop(first, stop, rows) as row:
                        self._loops.parallel(
                            [_PANEL_COLUMNS], lambda lane, at=(row, column), rows=rows: block(at, rows, lane[0])
                        )

    def _pack(self, packed: Grid, factor: Grid, shape: Pair) -> None:
        self._loops.assign(packed, shape, Cast(packed.element)(Operand(0, factor.element)), [factor])

    def _packed(self, op: pto.MatmulOp, element: ElementType) -> tuple[Grid, Grid]:
        """Plain rows for the left factor, and for the right one panels that are as wide as the sums' boxes."""
        (m, k), (depth, n) = pto.tile_of(op.left).shape, pto.tile_of(op.right).shape
        sizes = round_up(m, _LAST_ROWS_AT_ONCE) * k, depth * round_up(n, _PANEL_COLUMNS)
        left, right = (made(size * element.size) for made, size in zip(self._scratch.values(), sizes, strict=True))
        panels = [ViewAxis[SSAValue](0, depth * _PANEL_COLUMNS), ViewAxis[SSAValue](_PANEL_COLUMNS, 1)]
        return (
            Grid(left, element, 0, ([ViewAxis(0, k)], [ViewAxis(0, 1)])),
            Grid(right, element, 0, ([ViewAxis(0, _PANEL_COLUMNS)], panels)),
        )

    def _block(
        self,
        dst: Grid,
        start: Grid | None,
        left: Grid,
        right: Grid,
        k: Index,
        corner: Sequence[Index],
        rows: int,
        lane: Index,
    ) -> None:
        """The sums of `rows` rows from `corner` on, in the column that is `lane` further."""
        b, memory, element = self._b, self._memory, dst.element
        lines = [left.moved(b, (b.add(corner[0], row), 0)) for row in range(rows)]
        panel = right.near(b, (0, corner[1]))
        x, y, total = (Operand(index, element) for index in range(3))
        zero, step = b.constant(0, element.signless), MulAdd()(x, y, total) if element.is_float else x * y + total
        sums = [zero if start is None else memory.load(start.near(b, corner), (row, lane)) for row in range(rows)]

        def add_run(first: Index, count: Index, sums: Sequence[Index]) -> Sequence[Index]:
            """For `count` steps along k, which lie in one box of the left factor."""
            runs = [line.near(b, (0, first)) for line in lines]

            def add_products(p: SSAValue, *sums: SSAValue) -> list[SSAValue]:
                factor = memory.load(panel, (b.add(first, p), lane))
                pairs = zip(runs, sums, strict=True)
                return [emit_expression(b, step, [memory.load(run, (0, p)), factor, total]) for run, total in pairs]

            return sums if count == 0 else b.fold(0, count, sums, add_products)

        done: Index = 0
        if len(left.axes[1]) > 1:
            width = left.axes[1][-1].size

            def add_box(box: SSAValue, *sums: SSAValue) -> Sequence[Index]:
                return add_run(b.mul(box, width), width, sums)

            sums = b.fold(0, b.div(k, width), sums, add_box)
            done = b.sub(k, b.rem(k, width))
        for row, value in enumerate(add_run(done, b.sub(k, done), sums)):
            memory.store(b.index(value), dst.near(b, corner), (row, lane))
