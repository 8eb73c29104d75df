"""Turns the cube's ops into checked loops. Tiles keep the chip's layouts, since aliases can see them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce, singledispatchmethod
from itertools import pairwise

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import Constant, Expr, Operand
from ptoc.dialects.elements.types import I64
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, tile_of
from ptoc.dialects.pto.cube_copies import element_of
from ptoc.dialects.pto.handles import ViewAxis, window_axes
from ptoc.dialects.pto.hardware import MAX_MATMUL_EXTENT
from ptoc.dialects.pto.matmul import NOT_IN_PLACE
from ptoc.dialects.pto.tables import OutOfBounds
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.loops.grids import Grid, GridLoops, Levels, Pair
from ptoc.lowering.loops.handles import window_access
from ptoc.lowering.loops.indexing import IndexedLoops
from ptoc.lowering.loops.matmul import MatmulLoops
from ptoc.lowering.loops.memory import MAX_TILE_BYTES, ONE, Buffer, Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.tile_ops import StatementReader
from ptoc.lowering.loops.values import Values

_LONGEST_STRIDE = 1 << 32
"""In a window that is in boxes. It keeps the arithmetic of the bounds check from overflowing."""


class CubeLoops:
    def __init__(self, loops: GridLoops, values: Values, reader: StatementReader, indexed: IndexedLoops) -> None:
        self._loops, self._values, self._reader, self._indexed = loops, values, reader, indexed
        self._b, self._checker, self._products = loops.builder, loops.checker, MatmulLoops(loops)
        self.vector_memories: Sequence[Buffer] = ()
        """In the cube's half of a mixed kernel, those of the group's vector cores."""

    @singledispatchmethod
    def write(self, op: pto.CubeOp) -> None:
        raise error_at(op, f"cannot lower '{op.name}' to loops")

    @write.register
    def _matmul(self, op: pto.MatmulOp) -> None:
        b, dst = self._b, self._values.tile(op.dst)
        if not dst.type.is_nz:
            raise error_at(op, f"{op.name} needs an accumulator with blayout=col_major and slayout=row_major")
        m, k, n = op.sizes(self.valid(op.left, op), self.valid(op.right, op))
        for extent in m, k, n:
            self._checker.require(
                b.below(extent, MAX_MATMUL_EXTENT + 1), op, f"has an m, k or n above {MAX_MATMUL_EXTENT}"
            )
        if op.ACCUMULATES:
            start = self._values.tile(op.ins[0])
            is_same = start.buffer is dst.buffer and (
                start.offset == dst.offset or b.compare("eq", start.offset, dst.offset)
            )
            self._checker.require(is_same, op, NOT_IN_PLACE)
        boxes = self._whole_boxes(op.dst, (m, n))
        shapes: dict[SSAValue, Pair] = {op.left: self._whole_boxes(op.left, (m, k)), op.right: (k, n), op.dst: boxes}
        if op.bias is not None:
            shapes[op.bias] = 1, boxes[1]
        grids = {tile: self.window_in(tile, (0, 0), shape, op) for tile, shape in shapes.items()}
        with b.when(b.both(self._checker.is_sound, b.compare("sgt", k, 0))):
            self._products.write(op, grids, m, k, n)

    @write.register
    def _move(self, op: pto.CubeMoveOp) -> None:
        b, source, dst = self._b, tile_of(op.source), tile_of(op.dst)
        top, left = map(self._values.index, op.offsets) if op.offsets else (0, 0)
        origins: Sequence[Pair] = ((top, left), (0, 0))[:: 1 if op.OFFSETS_IN_SOURCE else -1]
        shape = self.valid(op.region, op)
        if op.fills_dst:
            self._require_within(op.source, origins[0], shape, op)
            wanted = self._whole_boxes(op.dst, shape) if dst.compact == 1 else dst.shape
            rows, columns = map(b.minimum, wanted, map(b.sub, source.shape, origins[0]))
            shape = rows, columns
        for core, (start, size) in enumerate(self.halves(op.split, shape), op.first_core):
            top, left = map(b.add, origins[0], start)
            origin, target = (
                self.window_in(op.source, (top, left), size, op),
                self.window_in(op.dst, origins[1], size, op),
            )
            if core:
                if not self.vector_memories:
                    raise error_at(op, f"{op.name} can reach vector core 1 only in a mixed kernel")
                target = replace(target, buffer=self.vector_memories[core])
            self._copy(op, origin, target, size, op.expression())

    def halves(self, split: pto.Split, shape: Pair) -> list[tuple[Pair, Pair]]:
        """The origin and the shape of what each vector core gets."""
        if split.axis is None:
            return [((0, 0), shape)]
        b, (rows, columns) = self._b, shape
        first, second = b.div(b.add(shape[split.axis], int(split.is_odd)), 2), b.div(shape[split.axis], 2)
        if split.axis:
            return [((0, 0), (rows, first)), ((0, first), (rows, second))]
        return [((0, 0), (first, columns)), ((first, 0), (second, columns))]

    @write.register
    def _transfer(self, op: pto.CubeTransferOp) -> None:
        b, tile, view = self._b, tile_of(op.tile), self._values.view(op.window)
        axes = window_axes(view.axes, tile, is_boxed=op.has_boxed_window)
        shape = room = self._count(axes[0]), self._count(axes[1])
        if not op.copies_whole_window:
            shape = self.valid(op.tile, op)
            fits = b.both(*(b.compare("sle", count, most) for count, most in zip(shape, room, strict=True)))
            is_empty = b.either(*(b.compare("eq", count, 0) for count in shape))
            self._checker.require(b.either(fits, is_empty), op, "moves more rows or columns than its window has")
        own = self.window_in(op.tile, (0, 0), shape, op)
        window = Grid(view.base, element_of(op.window), view.offset, (self._levels(axes[0]), self._levels(axes[1])))
        if op.has_boxed_window:
            for axis in view.axes:
                self._checker.require(
                    b.below(axis.stride, _LONGEST_STRIDE), op, "needs an nz window with strides from 0 up"
                )
            self._loops.require_inside(window, shape, op)
        else:
            extents = Shape(*map(Extent.of, shape, tile.shape))
            self._checker.require_inside(window_access(b, view, window.element, tile, extents), extents, op)
        if op.IS_LOAD:
            if tile.is_boxed:
                self.clear_last_blocks(tile, own, shape)
            self._copy(op, window, own, shape, op.expression())
        elif op.is_atomic:
            total = Operand(1 + (op.quantisation is not None), window.element) + op.expression()
            self._copy(op, own, window, shape, total, window)
        else:
            self._copy(op, own, window, shape, op.expression())

    def clear_last_blocks(self, tile: pto.Tile, own: Grid, shape: Pair) -> None:
        b, order = self._b, 1 if tile.has_contiguous_rows else -1
        (lines, length), lanes = shape[::order], BLOCK_BYTES // own.element.size
        rest = b.rem(length, lanes)
        if (is_ragged := b.compare("ne", rest, 0)) is not False:
            with b.when(b.both(self._checker.is_sound, is_ragged)):
                last, size = own.moved(b, (0, b.sub(length, rest))[::order]), (lines, lanes)[::order]
                self._loops.assign(last, (size[0], size[1]), Constant(0, own.element), [])

    def _copy(self, op: pto.CubeCopyOp, source: Grid, dst: Grid, shape: Pair, result: Expr, *others: Grid) -> None:
        op.expect_words()
        inputs: list[Grid | SSAValue] = [source]
        if (words := op.quantisation) is not None and words.type == i64:
            inputs.append(self._values.scalar(words))
        elif words is not None:
            row = self.window_in(words, (0, 0), (1, shape[1]), op)
            inputs.append(replace(row, element=I64, axes=([ViewAxis(0, 0)], row.axes[1])))
        with self._b.when(self._checker.is_sound):
            self._loops.assign(dst, shape, result, [*inputs, *others])

    @write.register
    def _expand(self, op: pto.MatExpandOp) -> None:
        tile = tile_of(op.dst)
        dst, value = self.window_in(op.dst, (0, 0), tile.shape, op), self._values.scalar(op.ins[0])
        with self._b.when(self._checker.is_sound):
            self._loops.assign(dst, tile.shape, Operand(0, tile.element), [value])

    @write.register
    def _fill_pad(self, op: pto.MatFillPadOp) -> None:
        b, tile, (source, target) = self._b, tile_of(op.dst), map(self._values.tile, op.operands)
        is_same = source.buffer is target.buffer and (source is target or b.compare("eq", source.offset, target.offset))
        self._checker.require(is_same, op, "works in place on a mat tile, but its source has another address")
        dst, valid = self.window_in(op.dst, (0, 0), tile.shape, op), self.valid(op.dst, op)
        rows, columns = valid[0], self._whole_boxes(op.dst, valid)[1]
        below, beside = (b.sub(tile.rows, rows), columns), (tile.rows, b.sub(tile.cols, columns))
        with b.when(self._checker.is_sound):
            for origin, shape in ((rows, 0), below), ((0, columns), beside):
                self._loops.assign(dst.moved(b, origin), shape, Constant(0, tile.element), [])

    @write.register
    def _gather(self, op: pto.MatGatherOp) -> None:
        b, memory, mode = self._b, self._loops.memory, op.out_of_bounds
        rows, columns = shape = self.valid(op.dst, op)
        dst, count = self.window_in(op.dst, (0, 0), shape, op), rows if op.moves_rows else b.mul(rows, columns)
        table, size = self._entries(op.ins[0], columns if op.moves_rows else None, op)
        indices, available = self._entries(op.ins[1], None, op)
        self._checker.require(
            b.both(b.compare("sle", count, available), b.compare("sgt", size, 0)),
            op,
            "needs an index for each entry, and a table that is not empty",
        )
        if mode is OutOfBounds.ERROR:
            self._indexed.require_below(op, indices, Shape(Extent.of(count, MAX_TILE_BYTES), ONE), size)

        def element(row: Index, column: Index) -> None:
            given = memory.load(indices, (row if op.moves_rows else b.add(b.mul(row, columns), column), 0))
            index = b.insert(arith.IndexCastOp(b.insert(arith.ExtUIOp(given, i64)), IndexType())).result
            entry = b.rem(index, size) if mode is OutOfBounds.WRAP else b.minimum(index, b.sub(size, 1))
            value = memory.load(table, (entry, column if op.moves_rows else 0))
            if mode is OutOfBounds.ZERO:
                value = b.insert(arith.SelectOp(b.truth(b.below(index, size)), value, b.constant(0, value.type))).result
            memory.store(value, dst.near(b, (row, column)), (0, 0))

        with b.when(self._checker.is_sound):
            self._loops.parallel(shape, lambda point: element(*point))

    def _entries(self, window: SSAValue, width: Index | None, op: Operation) -> tuple[StridedAccess, Index]:
        """A window as rows of `width` elements or, without that, as one column. Also how many rows there are."""
        b, view, element = self._b, self._values.view(window), element_of(window)
        *rows, columns = (
            (*view.axes, ViewAxis[SSAValue](1, 1)) if width is None else (ViewAxis[SSAValue](1, 0), *view.axes)
        )
        self._checker.require(b.compare("sle", width or 0, columns.size), op, "moves more columns than its window has")
        (first, *others), size = self._levels(rows), self._count(rows)
        levels = [*reversed(others), first]
        planes = tuple((inner.size, outer.stride) for inner, outer in pairwise(levels))
        access = StridedAccess(view.base, element, view.offset, (levels[0].stride, columns.stride), planes)
        self._checker.require_inside(
            access, Shape(Extent(size, MAX_TILE_BYTES), Extent(1 if width is None else width, MAX_TILE_BYTES)), op
        )
        return access, size

    def _levels(self, axes: Levels) -> Levels:
        """Without the axes of size 1, and with sizes that can be divided by."""
        first, *others = [axis for axis in axes if folded(axis.size) != 1] or axes[-1:]
        return [first, *(ViewAxis(self._b.maximum(size, 1), stride) for size, stride in others)]

    def _count(self, axes: Levels) -> Index:
        return reduce(self._b.mul, (self._b.maximum(axis.size, 0) for axis in axes))

    def valid(self, tile: SSAValue, op: Operation) -> Pair:
        rows, columns = self._reader.valid_shape(tile, op)
        return rows.value, columns.value

    def _whole_boxes(self, tile: SSAValue, shape: Pair) -> Pair:
        rows, columns = map(self._b.mul, map(self._b.ceil_div, shape, tile_of(tile).box_shape), tile_of(tile).box_shape)
        return rows, columns

    def _require_within(self, value: SSAValue, origin: Pair, shape: Pair, op: Operation) -> None:
        b, tile = self._b, tile_of(value)
        self._values.require_box_start(tile, origin, op)
        room = map(round_up, tile.shape, tile.box_shape) if tile.space is pto.Space.ACC else tile.shape
        for at, count, size in zip(origin, shape, room, strict=True):
            fits = b.both(b.below(count, size + 1), b.below(at, b.maximum(b.sub(size + 1, count), 0)))
            self._checker.require(fits, op, f"reaches outside its {tile.space} tile of {tile.rows}x{tile.cols}")

    def window_in(self, value: SSAValue, origin: Pair, shape: Pair, op: Operation) -> Grid:
        """A rectangle of a tile, checked to lie within the tile and its memory."""
        tile = self._values.tile(value)
        self._require_within(value, origin, shape, op)
        grid = Grid.of(self._b, tile.buffer, tile.type, tile.offset, tile.pitch).moved(self._b, origin)
        self._loops.require_inside(grid, shape, op)
        return grid
