"""Emits a kernel with products for a chip.

A block keeps one tile of sums in `acc` for all of k. It loads a *panel* of each factor to `mat`, and multiplies the
panels in steps that fit `left` and `right`. Scheduling gives all of these two buffers.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Final, cast

from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, SSAValue

from ptoc.dialects import building, pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto import BoxLayout, Layout, Space
from ptoc.dialects.pto.attributes import ReluMode, ReluModeAttr
from ptoc.lowering.tiling.bounds import is_positive
from ptoc.lowering.tiling.cube.frames import Matrix
from ptoc.lowering.tiling.cube.plans import CubeKernel, likely
from ptoc.lowering.tiling.cube.shapes import depths
from ptoc.lowering.tiling.cube.stores import DirectStore
from ptoc.lowering.tiling.graph import Product
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Counter, Index, greatest, least
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.names import named
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.source import GlobalBuffer
from ptoc.lowering.tiling.tile_loops import Team
from ptoc.lowering.tiling.tiles import Cursor

_TILE_COUNTER: Final = 1 << 34
_PANEL_COUNTER, _STEP_COUNTER = _TILE_COUNTER - 2, _TILE_COUNTER - 1
_NZ: Final = Layout.COL_MAJOR, BoxLayout.ROW_MAJOR
_ZN: Final = Layout.ROW_MAJOR, BoxLayout.COL_MAJOR


_Bases = Callable[[GlobalBuffer], tuple[SSAValue, Index]]


def emit_cube_kernel(
    kernel: Kernel, team: Team, scalars: ScalarEmitter, base_of: _Bases, emit_epilogue: Callable[[Kernel], None]
) -> None:
    """For a kernel that `for_cube` has planned. `emit_epilogue` is given the vector cores' work on one tile."""
    _CubeLoops(cast(CubeKernel, kernel), scalars, base_of).emit(team, emit_epilogue)


class _CubeLoops:
    def __init__(self, kernel: CubeKernel, scalars: ScalarEmitter, base_of: _Bases) -> None:
        self._kernel, self._frame, self._shape, self._chip = kernel, kernel.frame, kernel.shape, kernel.chip
        self._scalars, self._builder, self._base_of = scalars, scalars.builder, base_of

    def emit(self, team: Team, emit_epilogue: Callable[[Kernel], None]) -> None:
        kernel = self._kernel
        with self._tiles(team) as cursor:
            for product in kernel.products:
                stores = [store for store in kernel.stores if store.product is product]
                with self._builder.at(product.op.location):
                    sums = self._multiply(product, stores[0].bias if stores else None, cursor)
                    if kernel.staging:
                        window = self._window(kernel.staging[product], replace(cursor, starts={}))
                        self._builder.compute(pto.CubeStoreOp, [sums], window)
                    for store in stores:
                        self._store(sums, store, cursor)
            if kernel.staging:
                emit_epilogue(kernel.epilogue(cursor))

    @contextmanager
    def _tiles(self, team: Team) -> Generator[Cursor]:
        """Goes through this block's tiles. They are dealt out in turn, so that those in work at once are neighbours."""
        scalars, b, steps = self._scalars, self._builder, self._kernel.steps
        counts = self._kernel.tile_counts
        total = named(reduce(b.mul, map(scalars.index, counts.values()), 1), "tiles")
        is_dealt = team.size != 1 and not self._kernel.scope.loops  # in a loop, a block may have several parts
        run = (0, b.ceil_div(b.sub(total, team.start), team.size)) if is_dealt else team.share(total, b)
        with scalars.loop(*run, independent=not self._kernel.staging) as turn:
            number = named(b.add(team.start, b.mul(turn, team.size)) if is_dealt else turn, "tile")
            cursor = Cursor()
            for axis, position in self._positions(number, {x: scalars.index(n) for x, n in counts.items()}).items():
                start = self._start(Counter(_TILE_COUNTER + axis.serial, counts[axis]), position, steps[axis])
                length = least(self._frame.extents[axis] - start, steps[axis]) if steps[axis] > 1 else ONE
                cursor = cursor.along(axis, start, length)
            yield cursor

    def _positions(self, number: building.Index, counts: dict[Axis, building.Index]) -> dict[Axis, building.Index]:
        """The tiles of a matrix are numbered in bands a few tiles high, each column by column."""
        b, frame = self._builder, self._frame
        down, across = (1 if axis is None else counts[axis] for axis in (frame.rows, frame.columns))
        height = self._shape.band(self._chip.cores[pto.KernelKind.CUBE].count)
        positions: dict[Axis | None, building.Index] = {}
        for axis in reversed(batch := [axis for axis in counts if axis not in (frame.rows, frame.columns)]):
            passed = reduce(b.mul, (counts[later] for later in positions if later is not None), b.mul(down, across))
            positions[axis] = b.rem(b.div(number, passed), counts[axis])
        number = b.rem(number, b.mul(down, across)) if batch else number
        top: building.Index = 0
        if across == 1 or (isinstance(down, int) and down <= height):
            band = down
        else:
            top = b.mul(b.div(number, b.mul(across, height)), height)
            number, band = b.sub(number, b.mul(top, across)), b.minimum(b.sub(down, top), height)
        positions |= {frame.rows: b.add(top, b.rem(number, band)), frame.columns: b.div(number, band)}
        return {axis: positions[axis] for axis in counts}

    def _start(self, counter: Counter, position: building.Index, step: int) -> Index:
        self._scalars.bind(counter, position)
        return ZERO if counter.extent.high <= 1 else Index.of(counter) * step

    @contextmanager
    def _parts(self, serial: int, extent: Index, step: int) -> Generator[tuple[Index, Index]]:
        """Goes along a positive `extent`, giving the start and the length of each part."""
        count = ONE if extent.high <= step else extent.ceil_div(step)
        with self._scalars.loop(0, self._scalars.index(count), independent=False) as position:
            start = self._start(Counter(serial, count), position, step)
            yield start, least(extent - start, step)

    def _multiply(self, product: Product, bias: Matrix | None, cursor: Cursor) -> SSAValue:
        """An empty sum takes one step with factors of zero, since only a product can write `acc`."""
        scalars, b, (height, width) = self._scalars, self._builder, self._shape
        factors, element, k = self._frame.matrices(product), product.operands[0].type, product.axis.extent
        rows, columns = (_length(cursor, axis) for axis in (self._frame.rows, self._frame.columns))
        step, panel = depths(self._shape, likely(k), element, self._chip, has_bias=bias is not None)
        sums = self._tile(Space.ACC, product.type, (height, width), _NZ, "sums", (rows, columns))
        first = [] if bias is None else [self._bias(bias, product.type, cursor)]
        has_terms = is_positive(k) or scalars.all_positive([k])
        for factor in factors:  # so that no integer is read from data again for each panel
            scalars.index(self._offset(factor, cursor))
        with self._parts(_PANEL_COUNTER, k if has_terms is True else greatest(k, 1), panel) as (passed, depth):
            panels = [
                self._panel(factor, element, shape, cursor.along(product.axis, passed, depth), has_terms)
                for factor, shape in zip(factors, ((height, panel), (panel, width)), strict=True)
            ]
            with self._parts(_STEP_COUNTER, depth, step) as (at, terms):
                left_layout = self._chip.left_layout, BoxLayout.ROW_MAJOR
                left = self._tile(Space.LEFT, element, (height, step), left_layout, "left", (rows, terms))
                right = self._tile(Space.RIGHT, element, (step, width), _ZN, "right", (terms, columns))
                b.compute(pto.CubeExtractOp, [panels[0], b.index(0), scalars.value(at)], left)
                b.compute(pto.CubeExtractOp, [panels[1], scalars.value(at), b.index(0)], right)
                for is_first in scalars.either(b.compare("eq", scalars.index(passed + at), 0)):
                    if is_first:
                        b.compute(pto.TMatmulBiasOp if first else pto.TMatmulOp, [left, right, *first], sums)
                    else:
                        b.compute(pto.TMatmulAccOp, [sums, left, right], sums)
        return sums

    def _panel(
        self, factor: Matrix, element: ElementType, shape: tuple[int, int], cursor: Cursor, has_terms: bool | SSAValue
    ) -> SSAValue:
        name = f"{self._base_of(factor.access.buffer)[0].name_hint}_panel"
        tile = self._tile(Space.MAT, element, shape, _NZ if factor.lies_in_rows else _ZN, name)
        for is_loaded in self._scalars.either(has_terms):
            if is_loaded:
                self._builder.compute(pto.CubeLoadOp, [self._window(factor, cursor, factor.lies_in_rows)], tile)
            else:
                self._builder.compute(pto.MatExpandOp, [0], tile)
        return tile

    def _bias(self, bias: Matrix, element: ElementType, cursor: Cursor) -> SSAValue:
        shape, plain = (1, self._shape.columns), (Layout.ROW_MAJOR, BoxLayout.NONE_BOX)
        row = self._tile(Space.MAT, element, shape, plain, "bias_row", (ONE, _length(cursor, bias.columns)))
        self._builder.compute(pto.CubeLoadOp, [self._window(bias, cursor)], row)
        return self._builder.compute(pto.CubeMovOp, [row], self._tile(Space.BIAS, element, shape, plain, "bias"))

    def _store(self, sums: SSAValue, store: DirectStore, cursor: Cursor) -> None:
        relu: dict[str, Attribute] = {"reluPreMode": ReluModeAttr(ReluMode.NORMAL)} if store.has_relu else {}
        words = [] if store.word is None else [self._builder.constant(store.word, i64)]
        self._builder.compute(pto.CubeStoreOp, [sums, *words], self._window(store.to, cursor), relu)

    def _tile(
        self,
        space: Space,
        element: ElementType,
        shape: tuple[int, int],
        layouts: tuple[Layout, BoxLayout],
        name: str,
        valid: tuple[Index, Index] | None = None,
    ) -> SSAValue:
        """What a product takes is compact unless it is whole, since the instruction has no pitch operands."""
        rows, columns = shape if valid is None else (extent.constant for extent in valid)
        is_compact = space in (Space.LEFT, Space.RIGHT, Space.ACC) and (rows, columns) != shape
        fractal = 1024 if space is Space.ACC else 512
        tile = pto.Tile(element, *shape, rows, columns, *layouts, fractal, compact=int(is_compact), space=space)
        dynamic = [self._scalars.value(extent) if extent.constant is None else None for extent in valid or ()]
        result = self._builder.insert(pto.AllocTileOp(tile.type, *dynamic)).result
        result.name_hint = name
        return result

    def _offset(self, matrix: Matrix, cursor: Cursor) -> Index:
        return self._base_of(matrix.access.buffer)[1] + cursor.at_start(matrix.access.address)

    def _window(self, matrix: Matrix, cursor: Cursor, by_rows: bool = True) -> SSAValue:
        b, scalars = self._builder, self._scalars
        pointer = b.moved(self._base_of(matrix.access.buffer)[0], scalars.index(self._offset(matrix, cursor)))
        sizes = [scalars.value(_length(cursor, axis)) for axis in (matrix.rows, matrix.columns)]
        pitch = matrix.strides[not by_rows]
        strides = [1 if pitch is None else scalars.index(pitch), 1][:: 1 if by_rows else -1]
        return b.insert(pto.PartitionViewOp(b.view(pointer, sizes, strides), [b.index(0)] * 2, sizes)).result


def _length(cursor: Cursor, axis: Axis | None) -> Index:
    return ONE if axis is None else cursor.lengths[axis]
