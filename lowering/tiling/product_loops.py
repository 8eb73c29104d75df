"""Emits the loops of a kernel with matrix products, for a CPU.

A *strip* is one tile of rows in one batch. The blocks share out the columns of all strips, and each goes through its
own in tiles: along the depth for each product, and then through the epilogue.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import building, pto
from ptoc.dialects.pto.vector_product import PRODUCT_COLUMNS, TProductOp
from ptoc.lowering.tiling.graph import Product
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Counter, Index, Symbol, greatest, least, product
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.names import named
from ptoc.lowering.tiling.product_layout import ROW_UNIT, ProductLayout, product_layouts
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.source import GlobalBuffer
from ptoc.lowering.tiling.tile_loops import Team
from ptoc.lowering.tiling.tiles import Cursor, Tiles

_SERIAL: Final = 1 << 34
_COLUMN, _COLUMNS, _ROW = (Symbol(_SERIAL + number, 0) for number in range(3))


def emit_product_kernel(
    kernel: Kernel,
    machine: Machine,
    scalars: ScalarEmitter,
    base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]],
    team: Team,
) -> None:
    def emit(layout: ProductLayout, *others: ProductLayout) -> None:
        for suits in scalars.either(scalars.all_positive(margin for margin in layout.margins if margin.low <= 0)):
            if suits:
                _ProductLoops(kernel, layout, machine, scalars, base_of).emit(team)
            else:
                emit(*others)

    emit(*product_layouts(kernel, machine))


class _ProductLoops:
    def __init__(
        self,
        kernel: Kernel,
        layout: ProductLayout,
        machine: Machine,
        scalars: ScalarEmitter,
        base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]],
    ) -> None:
        self._kernel, self._machine, self._scalars, self._b = kernel, machine, scalars, scalars.builder
        self._layout = layout
        self._epilogue = Tiles(scalars, layout.epilogue, kernel, base_of, None)
        self._factors = {
            node: [Tiles(scalars, factor.layout, kernel, base_of, None) for factor in factors]
            for node, factors in layout.factors.items()
        }

    def emit(self, team: Team) -> None:
        layout, scalars, b = self._layout, self._scalars, self._b
        extents, steps = layout.sums.extents, layout.sums.steps
        counts = {axis: extents[axis].ceil_div(steps[axis]) for axis in (*layout.batches, layout.rows) if axis}
        width = ONE if layout.columns is None else extents[layout.columns]
        strips, units = product(counts.values()), width.ceil_div(PRODUCT_COLUMNS)
        with scalars.when(scalars.all_positive(extent for extent in extents.values() if extent.low <= 0)):
            for tiles in (self._epilogue, *(tiles for pair in self._factors.values() for tiles in pair)):
                tiles.prepare_ramps()
            tiles = strips * width.ceil_div(1 if layout.columns is None else steps[layout.columns])
            first, last = self._share(team, strips * units, tiles)
            per_strip = scalars.index(units)
            if layout.rows is not None and layout.rows in layout.sums.looped:
                named(scalars.index(self._height(layout.rows)), "height")
            run = (0, 1) if strips == ONE else (b.div(first, per_strip), b.ceil_div(last, per_strip))
            with scalars.loop(*run, independent=True) as strip:
                cursor, passed = self._located(named(strip, "strip"), counts), b.mul(strip, per_strip)
                if units.high <= 1:
                    with scalars.when(strips != ONE or b.compare("slt", first, last)):
                        self._emit_tile(cursor if layout.columns is None else cursor.along(layout.columns, ZERO, width))
                    return
                start, stop = (b.mul(b.sub(end, passed), PRODUCT_COLUMNS) for end in (first, last))
                with self._columns(b.maximum(start, 0), b.minimum(stop, scalars.index(width)), cursor) as here:
                    self._emit_tile(here)

    def _share(self, team: Team, units: Index, tiles: Index) -> tuple[building.Index, building.Index]:
        """This block's run of units. A narrow tile is slower, so tiles are divided only to give a few blocks work."""
        b, count = self._b, self._scalars.index(units)
        if team.size == 1:
            return 0, count
        parts = b.minimum(team.size, self._scalars.index(greatest(tiles, self._machine.blocks)))
        start, stop = team.share(parts, b)
        return Team(start, stop, parts).share(count, b)

    def _height(self, rows: Axis) -> Index:
        """Strips of nearly one height take equally long."""
        extent, step = self._layout.sums.extents[rows], self._layout.sums.steps[rows]
        if extent.constant is not None:
            return Index.of(step)
        return least(extent.ceil_div(extent.ceil_div(step) * ROW_UNIT) * ROW_UNIT, step)

    def _located(self, strip: building.Index, counts: dict[Axis, Index]) -> Cursor:
        layout, b, cursor = self._layout.sums, self._b, Cursor()
        for remaining, (axis, count) in reversed(list(enumerate(counts.items()))):
            counter, extent, step = Counter(_SERIAL + axis.serial, count), layout.extents[axis], layout.steps[axis]
            self._scalars.bind(counter, b.rem(strip, self._scalars.index(count)) if remaining else strip)
            strip = b.div(strip, self._scalars.index(count)) if remaining else strip
            if step == 1:
                cursor = cursor.along(axis, Index.of(counter), ONE)
            elif axis not in layout.looped:
                cursor = cursor.along(axis, ZERO, extent)
            else:
                height = self._height(axis)
                cursor = cursor.along(axis, height * counter, least(extent - height * counter, height))
        return cursor

    @contextmanager
    def _columns(self, start: building.Index, stop: building.Index, cursor: Cursor) -> Generator[Cursor]:
        scalars, b, axis = self._scalars, self._b, self._layout.columns
        assert axis is not None
        step = self._layout.sums.steps[axis]
        with scalars.loop(0, b.ceil_div(b.sub(stop, start), step), independent=True) as number:
            column = named(b.add(start, b.mul(number, step)), "column")
            count = named(b.minimum(b.sub(stop, column), step), "columns")
            scalars.bind(_COLUMN, column)
            scalars.bind(_COLUMNS, count)
            yield cursor.along(axis, Index.of(_COLUMN), Index.of(count if isinstance(count, int) else _COLUMNS))

    def _emit_tile(self, cursor: Cursor) -> None:
        for node in self._kernel.products:
            with self._b.at(node.op.location):
                cursor.values[node] = self._emit_product(node, cursor)
        if self._layout.rows is not None and self._layout.by_rows:
            self._store_by_rows(self._layout.rows, cursor)
        else:
            self._epilogue.store(self._kernel.writes, cursor)

    def _store_by_rows(self, rows: Axis, cursor: Cursor) -> None:
        scalars, b, height = self._scalars, self._b, cursor.lengths[rows]
        with scalars.loop(0, scalars.index(height), independent=True) as row:
            scalars.bind(_ROW, row)
            here = cursor.nested().along(rows, cursor.starts[rows] + _ROW, ONE)
            for node in (node for node in self._kernel.products if rows in node.axes):
                sums = cursor.values[node]
                here.values[node] = b.subview(sums, (row, 0), (1, pto.tile_of(sums).cols), (1, b.valid_shape(sums)[1]))
            self._epilogue.store(self._kernel.writes, here)

    def _emit_product(self, node: Product, cursor: Cursor) -> SSAValue:
        scalars, (left, right) = self._scalars, self._layout.factors[node]
        depth, step = node.axis.extent, left.layout.steps[node.axis]
        count = depth.ceil_div(step) if node.axis in left.layout.looped else ONE
        sums = self._new_sums(node, cursor)
        if count != ONE:
            self._b.compute(pto.TExpandSOp, [0], sums)
        with scalars.loop(0, scalars.index(count), independent=False) as number:
            scalars.bind(counter := Counter(_SERIAL + node.axis.serial, count), number)
            start = ZERO if count == ONE else Index.of(counter) * step
            here = cursor.along(node.axis, start, least(depth - start, step))
            operands: list[SSAValue] = []
            for factor, tiles in zip((left, right), self._factors[node], strict=True):
                tiles.compute([factor.node], own := Cursor(here.starts, here.lengths))
                operands.append(own.values[factor.node])
            flags = {"left_transposed": not left.along_depth, "right_transposed": right.along_depth}
            self._b.insert(TProductOp.of(operands[0], operands[1], sums, accumulates=count != ONE, **flags))
        return sums

    def _new_sums(self, node: Product, cursor: Cursor) -> SSAValue:
        layout = self._layout
        sides = [axis if axis in node.axes else None for axis in (layout.rows, layout.columns)]
        rows, columns = (1 if axis is None else layout.sums.steps[axis] for axis in sides)
        height, width = (1 if axis is None else self._scalars.index(cursor.lengths[axis]) for axis in sides)
        sums = self._b.tile(node.type, (rows, max(columns, PRODUCT_COLUMNS // 2)), (height, width))
        sums.name_hint = "sums"
        return sums
