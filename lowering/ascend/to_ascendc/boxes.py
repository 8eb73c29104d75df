"""Moves from `mat`: to `left` and `right` in boxes, and to `bias` and `scaling` as one row. Also moves from `vec`.

Both factors of a product are made of lines of one block along k: the rows of `left`, and the columns of `right`.
A move transposes if the lines of its source run the other way.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import cube
from ptoc.dialects.ascendc.control import PipeBarrierOp
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import F32, U64
from ptoc.dialects.pto import BLOCK_BYTES, Pipe, Space, tile_of
from ptoc.dialects.pto.hardware import BOX_ROWS, MAX_COPY_ROWS
from ptoc.lowering.ascend.cube_forms import BIAS_BYTES, check_move_from_mat
from ptoc.lowering.ascend.functions import cannot_emit
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles

_BOX_BYTES: Final = BOX_ROWS * BLOCK_BYTES
_SCALING_BYTES: Final = 128
"""The unit of a copy to `scaling`."""


class _Axis(NamedTuple):
    """A direction through both tiles, in boxes."""

    boxes: Size
    source_step: Index
    dst_step: Index


def lower_move_from_mat(b: CoreBuilder, handles: Handles, op: pto.CubeMoveOp) -> None:
    check_move_from_mat(op, handles.buffers[op.source].pitch)
    dst, start = tile_of(op.dst), handles.element_at(op.source, *op.offsets)
    if dst.is_boxed:
        _BoxMove(b, handles, op, start).run()
    else:
        _move_row(b, handles.grid(op.dst).tensor, start, op)


def _move_row(b: CoreBuilder, to: SSAValue, start: SSAValue, op: pto.CubeMoveOp) -> None:
    source, dst = tile_of(op.source), tile_of(op.dst)
    unit = {Space.BIAS: BIAS_BYTES, Space.SCALING: _SCALING_BYTES}.get(dst.space, _BOX_BYTES)
    units = -(-dst.cols * source.element.size // unit)  # the tile has room for them: its memory is aligned to the unit
    if dst.space is Space.SCALING:
        to, start = b.viewed_as(to, U64), b.viewed_as(start, U64)
    elif dst.space is Space.BIAS:
        units *= unit // b.chip.cube_calls.bias_unit
    if dst.space in (Space.BIAS, Space.SCALING):
        b.call(cube.DataCopyOp, [to, start], {"count": 1, "length": units, "source_gap": 0, "dst_gap": 0})
    elif b.chip.cube_calls.has_second_versions:
        b.call(cube.LoadDataV2Op, [to, start], {"down": 1, "across": units, "source_stride": 1, "dst_stride": 1})
    else:
        b.call(cube.LoadDataOp, [to, start], {"boxes": units, "source_stride": 1, "dst_gap": 0})


class _BoxMove:
    """`_lines` counts the boxes of dst across its lines, which is m or n, and `_depth` counts them along k."""

    def __init__(self, b: CoreBuilder, handles: Handles, op: pto.CubeMoveOp, start: SSAValue) -> None:
        source, dst, grid = tile_of(op.source), tile_of(op.dst), handles.grid(op.dst)
        self._b, self._op, self._start, self._to = b, op, start, b.viewed_as(grid.tensor, source.element)
        self._lanes, self._box = BLOCK_BYTES // source.element.size, _BOX_BYTES // source.element.size
        self._is_left, self._transposes = dst.space is Space.LEFT, source.box is not dst.box
        self._pitch = handles.grid(op.source).pitch

        across, along = (0, 1) if self._is_left else (1, 0)
        wanted = [
            b.whole_units(valid if dst.compact == 1 else Size(whole, whole), step)
            for valid, whole, step in zip((grid.rows, grid.cols), dst.shape, dst.box_shape, strict=True)
        ]
        lines, depth = (self._within_source(wanted[axis], axis) for axis in (across, along))
        pitch_axis = int(dst.is_row_major)
        pitch = wanted[pitch_axis].value if dst.compact == 1 else b.div(grid.pitch, dst.box_shape[pitch_axis])
        dst_steps = (pitch, 1) if pitch_axis == along else (1, pitch)
        source_steps = (1, b.div(self._pitch, BOX_ROWS))[:: -1 if self._transposes else 1]
        self._lines, self._depth = map(_Axis, (lines, depth), source_steps, dst_steps)
        self._has_own_pitch = dst.compact == 1 or grid.pitch == dst.pitch

    def _within_source(self, boxes: Size, axis: int) -> Size:
        b, op = self._b, self._op
        offset, step = op.offsets[axis] if op.offsets else 0, tile_of(op.dst).box_shape[axis]
        reach = tile_of(op.source).shape[axis]
        fills_valid = tile_of(op.dst).valid[axis] == tile_of(op.dst).shape[axis]  # which lies within the source
        if fills_valid or b.ranges.of(offset).high + (boxes.most - 1) * step < reach:
            return boxes
        return Size.of(b.minimum(boxes.value, b.ceil_div(b.sub(reach, offset), step)), boxes.most)

    def run(self) -> None:
        b = self._b
        if b.chip.cube_calls.has_second_versions:
            self._as_grid()
        elif not self._transposes or self._lanes == BOX_ROWS:
            outer, inner = sorted((self._lines, self._depth), key=lambda axis: axis.boxes.most)
            with b.chunks("box", outer.boxes, 1) as (at, _):
                gap = b.sub(inner.dst_step, 1)
                fields = {"boxes": inner.boxes.value, "source_stride": inner.source_step, "dst_gap": gap}
                self._call(cube.LoadDataOp, b.mul(at, outer.dst_step), b.mul(at, outer.source_step), fields)
        elif self._lanes > BOX_ROWS:
            self._bytes_in_squares()
        else:
            self._words_by_convolution()

    def _as_grid(self) -> None:
        b, lines, depth = self._b, self._lines, self._depth
        strides = {"source_stride": b.div(self._pitch, BOX_ROWS), "dst_stride": depth.dst_step}
        if not self._transposes:
            return self._call(
                cube.LoadDataV2Op, 0, 0, {"down": lines.boxes.value, "across": depth.boxes.value, **strides}
            )
        down = b.whole_units(b.scaled(depth.boxes, self._lanes), BOX_ROWS).value
        across = b.whole_units(b.scaled(lines.boxes, BOX_ROWS), self._lanes).value
        if self._lanes <= BOX_ROWS or not self._spills(lines.boxes):
            return self._call(cube.LoadDataV2Op, 0, 0, {"down": down, "across": across, **strides})
        with b.chunks("box", depth.boxes, 1) as (at, _):
            self._call(
                cube.LoadDataV2Op, b.mul(at, depth.dst_step), b.mul(at, 2), {"down": 2, "across": across, **strides}
            )
            self._order_spill(lines.boxes, depth.boxes)

    def _bytes_in_squares(self) -> None:
        """One call for each 32 of k."""
        b, lines, depth = self._b, self._lines, self._depth
        fields = {
            "squares": b.whole_units(lines.boxes, 2).value,
            "source_stride": b.div(lines.source_step, 2),
            "dst_gap": b.sub(b.mul(lines.dst_step, 2), 1),
            "inner_gap": b.sub(lines.dst_step, 1),
        }
        with b.chunks("box", depth.boxes, 1) as (at, _):
            self._call(cube.LoadDataWithTransposeOp, b.mul(at, depth.dst_step), b.mul(at, 2), fields)
            if not self._is_left:
                self._order_spill(lines.boxes, depth.boxes)

    def _words_by_convolution(self) -> None:
        """The call packs its result, with both extents rounded up to 16."""
        b, lines, depth = self._b, self._lines, self._depth
        if tile_of(self._op.source).element is not F32:
            self._start, self._to = b.viewed_as(self._start, F32), b.viewed_as(self._to, F32)
        shape = {"pitch": self._pitch, "rows": b.mul(b.whole_units(depth.boxes, 2).value, BOX_ROWS)}
        if not self._is_left:
            if not self._has_own_pitch:
                raise cannot_emit(self._op, f"{b.chip.name} cannot transpose f32 into some columns of a right tile")
            self._call(cube.LoadData3DOp, 0, 0, {**shape, "columns": b.mul(depth.dst_step, BOX_ROWS)})
        elif depth.boxes.value == lines.dst_step and not self._spills(depth.boxes):
            self._call(cube.LoadData3DOp, 0, 0, {**shape, "columns": b.mul(lines.boxes.value, BOX_ROWS)})
        else:
            with b.chunks("box", lines.boxes, 1) as (at, _):
                source = b.mul(at, b.mul(lines.source_step, 2))
                self._call(cube.LoadData3DOp, b.mul(at, lines.dst_step), source, {**shape, "columns": BOX_ROWS})
                self._order_spill(depth.boxes, lines.boxes)

    def _spills(self, paired: Size) -> bool:
        """Whether the last square of a call may have a box too many, which the next call has to overwrite."""
        return self._b.ranges.of(paired.value).step % 2 == 1

    def _order_spill(self, paired: Size, calls: Size) -> None:
        if self._spills(paired) and calls.most > 1:
            self._b.insert(PipeBarrierOp(Pipe.MTE1))

    def _call(self, op: type[cube.BoxMoveOp], dst_box: Index, source_box: Index, fields: dict[str, Index]) -> None:
        b = self._b
        tensors = b.offset(self._to, b.mul(dst_box, self._box)), b.offset(self._start, b.mul(source_box, self._box))
        is_implied = op is cube.LoadDataWithTransposeOp or (op is cube.LoadData3DOp and not self._is_left)
        b.call(op, tensors, fields, transposed=self._transposes and not is_implied)


def lower_move_from_vec(b: CoreBuilder, handles: Handles, op: pto.CubeMoveOp) -> None:
    """Between plain rows and NZ boxes, in whole blocks."""
    tiles = source, dst = tile_of(op.source), tile_of(op.dst)
    region, offsets, lanes = handles.grid(op.region), op.offsets or (0, 0), BLOCK_BYTES // source.element.size
    if not all(tile.box_shape[1] == lanes if tile.is_nz else tile.is_row_major and not tile.is_boxed for tile in tiles):
        raise cannot_emit(op, "a move from vec needs tiles that are row-major, or NZ with boxes of 512 bytes")
    pitches = [handles.buffers[value].pitch for value in (op.source, op.dst)]
    multiples = [pitch for tile, pitch in zip(tiles, pitches, strict=True) if not tile.is_boxed and tile.rows > 1]
    keeps_rest = bool(op.offsets) and not op.OFFSETS_IN_SOURCE
    for count in (*multiples, offsets[1], *[region.cols.value] * (keeps_rest or not dst.is_boxed)):
        if b.ranges.of(count).step % lanes:
            b.require(op, b.compare("eq", b.rem(count, lanes), 0), f"it copies whole blocks of {lanes} columns")
    origins = (offsets, (0, 0)) if op.OFFSETS_IN_SOURCE else ((0, 0), offsets)
    starts = [handles.element_at(value, *origin) for value, origin in zip((op.source, op.dst), origins, strict=True)]
    # In blocks, from one row to the next and from one column of blocks to the next.
    row_steps = [1 if tile.is_boxed else b.ceil_div(pitch, lanes) for tile, pitch in zip(tiles, pitches, strict=True)]
    column_steps = [pitch if tile.is_boxed else 1 for tile, pitch in zip(tiles, pitches, strict=True)]
    rows, columns = region.rows, b.whole_units(region.cols, lanes)

    def copy(offsets: Sequence[Index], count: Size, length: Index, steps: Sequence[Index]) -> None:
        with b.chunks("run", count, MAX_COPY_ROWS) as (first, runs):
            blocks = (b.add(offset, b.mul(first, step)) for offset, step in zip(offsets, steps, strict=True))
            from_, to = (b.offset(start, b.mul(at, lanes)) for start, at in zip(starts, blocks, strict=True))
            fields = {"source_gap": b.sub(steps[0], length), "dst_gap": b.sub(steps[1], length)}
            b.call(
                cube.DataCopyOp,
                [b.viewed_as(to, source.element), from_],
                {"count": runs.value, "length": length, **fields},
            )

    with b.unless_empty(rows, region.cols):
        if source.is_boxed and dst.is_boxed:
            copy((0, 0), columns, rows.value, column_steps)
        elif not (source.is_boxed or dst.is_boxed):
            copy((0, 0), rows, columns.value, row_steps)
        else:
            with b.chunks("column", columns, 1) as (at, _):
                copy([b.mul(at, step) for step in column_steps], rows, 1, row_steps)
