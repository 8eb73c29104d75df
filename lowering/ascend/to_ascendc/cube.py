"""The cube core's products, loads, stores and fills, and its moves from `acc`."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Final, NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i16
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import cube
from ptoc.dialects.ascendc.control import TrapOp
from ptoc.dialects.ascendc.copies import LoadOp, StoreOp
from ptoc.dialects.ascendc.limits import MAX_WIDE_STRIDE
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import I16, I32, U32, U64
from ptoc.dialects.pto import BLOCK_BYTES, Phase, Space, TileType, tile_of
from ptoc.dialects.pto.attributes import AccToVecMode, AccToVecModeAttr
from ptoc.dialects.pto.handles import window_axes
from ptoc.dialects.pto.hardware import BOX_ROWS, MAX_BOXING_STRIDE, MAX_COPY_ROWS
from ptoc.lowering.ascend.cube_forms import (
    INSERTS_WHOLE_BOXES,
    box_columns,
    check_copy_from_acc,
    check_transfer,
    columns_from_acc,
    halving_rules,
    lacks_quantisation,
)
from ptoc.lowering.ascend.functions import cannot_emit
from ptoc.lowering.ascend.to_ascendc.boxes import lower_move_from_mat, lower_move_from_vec
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles

_UNIT_FLAGS: Final = {Phase.NONE: 0, Phase.PARTIAL: 2, Phase.FINAL: 3}


def lower_matmul(b: CoreBuilder, handles: Handles, op: pto.MatmulOp) -> None:
    left, right = handles.grid(op.left), handles.grid(op.right)
    m, k, n = op.sizes((left.rows.value, left.cols.value), (right.rows.value, right.cols.value))
    span = b.ranges.of(m)
    avoids_gemv = not op.IS_GEMV and tile_of(op.left).is_boxed and span.low <= 1 <= span.high
    can_disable = b.chip.cube_calls.has_second_versions
    if avoids_gemv and not can_disable:
        m = b.select(b.compare("eq", m, 1), BOX_ROWS, m)
    tiles = [op.dst, op.left, op.right, *([] if op.bias is None else [op.bias])]
    b.call(
        cube.MmadOp,
        [handles.buffers[tile].tensor for tile in tiles],
        {"m": m, "n": n, "k": k, "unit_flag": _UNIT_FLAGS[op.phase]},
        accumulates=op.ACCUMULATES,
        no_gemv=avoids_gemv and can_disable,
    )


class _Plane(NamedTuple):
    """Part of a transfer: lines that are contiguous in global memory, and `stride` elements apart there."""

    local: SSAValue
    memory: SSAValue
    lines: Size
    length: Size
    stride: Index
    by_rows: bool = True
    first_column: Index = 0


def lower_cube_transfer(b: CoreBuilder, handles: Handles, op: pto.CubeTransferOp) -> None:
    tile = tile_of(op.tile)
    check_transfer(op)
    with _planes(b, handles, op) as plane:
        if tile.space is Space.ACC:
            stride = plane.stride if plane.lines.most > 1 else max(plane.length.most, 1)
            if b.ranges.of(stride).low < 1:  # a single row may have any
                stride = b.maximum(stride, 1)
            sizes = plane.lines.value, plane.length.value
            _from_acc(b, handles, op, (plane.memory, plane.local), sizes, stride, plane.first_column)
        elif tile.space is Space.VEC:
            _copy_boxed_vector(b, op, plane)
        elif op.IS_LOAD:
            _load(b, op, plane, handles.grid(op.tile).pitch)
        else:
            _store_mat(b, op, plane, handles.grid(op.tile).pitch)


@contextmanager
def _planes(b: CoreBuilder, handles: Handles, op: pto.CubeTransferOp) -> Generator[_Plane]:
    """One for a window of rows and columns, and one for each column of boxes of a window that is in boxes."""
    grid, view, tile = handles.grid(op.tile), handles.views[op.window], tile_of(op.tile)
    rows, (*outer, columns) = window_axes(view.axes, tile, is_boxed=op.has_boxed_window)
    height, width, row = grid.rows, grid.cols, rows[0]
    for axis in rows[1:]:  # all but one have the size 1, or else each follows on from the next
        is_used = op.has_boxed_window or b.compare("ne", axis.size, 1)
        row = row._replace(size=b.mul(row.size, axis.size), stride=b.select(is_used, axis.stride, row.stride))
    if op.copies_whole_window:
        count = b.mul(outer[0].size, outer[1].size) if outer else 1
        height, width = b.size(row.size, tile.rows), b.size(b.mul(count, columns.size), tile.cols)
    if not outer:
        by_rows = op.goes_by_rows(row, columns)
        lines, length, stride = (height, width, row.stride) if by_rows else (width, height, columns.stride)
        yield _Plane(grid.tensor, b.offset(view.base, view.offset), lines, length, stride, by_rows)
        return
    step = box_columns(op, pto.view_of(op.window), tile)
    batch, across = outer
    with b.chunks("column", width, step) as (first, part):
        number = b.div(first, step)
        offset = b.mul(number, across.stride)
        if batch.size != 1:
            offset = b.add(
                *map(b.mul, (b.div(number, across.size), b.rem(number, across.size)), (batch.stride, across.stride))
            )
        memory = b.offset(view.base, b.add(view.offset, offset))
        yield _Plane(handles.element_at(op.tile, 0, first), memory, height, part, row.stride, first_column=first)


def _load(b: CoreBuilder, op: pto.CubeTransferOp, plane: _Plane, pitch: Index) -> None:
    tile = tile_of(op.tile)
    element = U32 if tile.element.size > U32.size else tile.element
    parts, lanes = tile.element.size // element.size, BLOCK_BYTES // tile.element.size
    is_turned = tile.is_boxed and plane.by_rows != tile.is_nz
    if is_turned and not (tile.is_nz and b.chip.loads_columns_into_nz and parts == 1):
        raise cannot_emit(op, f"{b.chip.name} has no copy of such a window into <{tile}>")
    if not tile.is_boxed and plane.lines.most > 1 and b.ranges.of(pitch).step % lanes:
        raise cannot_emit(op, f"the lines of a plain mat tile have to be multiples of {BLOCK_BYTES} bytes")
    if plane.length.most * parts > MAX_WIDE_STRIDE:
        raise cannot_emit(op, f"one line of a load into mat has at most {MAX_WIDE_STRIDE // parts} elements")
    steps = (pitch, 1) if tile.is_boxed else (1, b.div(pitch, lanes) if plane.lines.most > 1 else 1)
    span = b.ranges.of(plane.stride)
    is_short = span.low > 0 and span.high * parts <= MAX_BOXING_STRIDE
    # Legalisation has split the loads into boxes whose strides are too long, except where there is one line.
    at_once = tile.is_boxed and parts == 1 and not op.has_boxed_window
    with b.chunks("line", plane.lines, cube.MAX_LINES if is_short or at_once else 1) as (first, lines):
        stride = b.mul(plane.stride, parts) if lines.most > 1 else 1
        if lines.most > 1 and not is_short and b.ranges.of(lines.value).low <= 1:
            stride = b.select(b.compare("sgt", lines.value, 1), stride, 1)
        local = b.viewed_as(b.offset(plane.local, b.mul(first, b.mul(steps[1], lanes))), element)
        memory = b.global_as(b.offset(plane.memory, b.mul(first, plane.stride)), element)
        rows, columns = (lines.value, b.mul(plane.length.value, parts))[:: -1 if is_turned else 1]
        fields = {"rows": rows, "columns": columns, "stride": stride, "block_step": steps[0], "row_step": steps[1]}
        b.call(cube.NdToNzOp, [local, memory], fields, by_columns=is_turned)


def _copy_boxed_vector(b: CoreBuilder, op: pto.CubeTransferOp, plane: _Plane) -> None:
    """One column of boxes, in which the rows follow each other in both memories."""
    element = tile_of(op.tile).element
    lanes = BLOCK_BYTES // element.size
    is_dense = b.both(b.compare("eq", plane.length.value, lanes), b.compare("eq", plane.stride, lanes))
    b.require(op, is_dense, f"its nz window needs whole boxes of {lanes} columns, which follow each other")
    one, size, gap = b.index(1), b.index(b.mul(plane.lines.value, BLOCK_BYTES)), b.index(0)
    with b.unless_idle(plane.lines):
        b.insert(
            (LoadOp if op.IS_LOAD else StoreOp)(plane.local, b.global_as(plane.memory, element), one, size, (gap, gap))
        )


def _store_mat(b: CoreBuilder, op: pto.CubeTransferOp, plane: _Plane, pitch: Index) -> None:
    tile = tile_of(op.tile)
    lanes = BLOCK_BYTES // tile.element.size
    pitch = lanes if tile.is_boxed else pitch
    for extent in plane.length.value, pitch:
        if b.ranges.of(extent).step % lanes:
            is_whole = b.compare("eq", b.rem(extent, lanes), 0)
            b.require(op, is_whole, f"a store from mat copies lines that are multiples of {BLOCK_BYTES} bytes")
    if tile.is_boxed and plane.length.most > lanes:
        raise cannot_emit(op, f"the boxes of its nz window need {lanes} columns")
    gap = b.ranges.of(plane.stride).minus(b.ranges.of(plane.length.value))
    is_regular = gap.step % lanes == 0 and gap.low >= 0 and gap.high <= MAX_WIDE_STRIDE * lanes
    with b.chunks("line", plane.lines, MAX_COPY_ROWS if is_regular else 1) as (first, lines):
        gaps = [
            b.div(b.sub(each, plane.length.value), lanes) if lines.most > 1 else 0 for each in (pitch, plane.stride)
        ]
        memory = b.global_as(b.offset(plane.memory, b.mul(first, plane.stride)), tile.element)
        fields = {
            "count": lines.value,
            "length": b.div(plane.length.value, lanes),
            "source_gap": gaps[0],
            "dst_gap": gaps[1],
        }
        b.call(cube.DataCopyOp, [memory, b.offset(plane.local, b.mul(first, pitch))], fields)


def lower_cube_move(b: CoreBuilder, handles: Handles, op: pto.CubeMoveOp) -> None:
    if op.fills_dst:
        return lower_move_from_mat(b, handles, op)
    if op.route[0] is Space.VEC:
        return lower_move_from_vec(b, handles, op)
    dst = tile_of(op.dst)
    check_copy_from_acc(op)
    width = columns_from_acc(dst)
    region, offsets = handles.grid(op.region), op.offsets or (0, 0)
    if op.offsets and not op.OFFSETS_IN_SOURCE and b.ranges.of(region.cols.value).step % width:
        b.require(op, b.compare("eq", b.rem(region.cols.value, width), 0), INSERTS_WHOLE_BOXES.format(width))
    for axis, step, what in halving_rules(op):
        extent = (region.rows, region.cols)[axis].value
        if b.ranges.of(extent).step % step:
            b.require(op, b.compare("eq", b.rem(extent, step), 0), what)
    if op.offsets and not op.OFFSETS_IN_SOURCE and b.ranges.of(offsets[1]).step % width and not dst.is_boxed:
        b.require(op, b.compare("eq", b.rem(offsets[1], width), 0), f"its first column is a multiple of {width}")
    in_source, in_dst = (offsets, (0, 0)) if op.OFFSETS_IN_SOURCE else ((0, 0), offsets)
    tensors = handles.element_at(op.dst, *in_dst), handles.element_at(op.source, *in_source)
    sizes = region.rows.value, b.scaled(b.whole_units(region.cols, width), width).value
    _from_acc(b, handles, op, tensors, sizes, b.mul(handles.grid(op.dst).pitch, dst.line_depth), in_source[1])


def _from_acc(
    b: CoreBuilder,
    handles: Handles,
    op: pto.CubeCopyOp,
    tensors: tuple[SSAValue, SSAValue],
    sizes: tuple[Index, Index],
    dst_stride: Index,
    first_column: Index,
) -> None:
    """`dst_stride` counts elements."""
    if lacks_quantisation(op):  # so its scales have no published meaning, and there is no call to pass them to
        b.insert(TrapOp())
        return
    (dst, source), words, target = tensors, op.quantisation, op.route[1]
    is_local = target is not Space.GM
    boxed = is_local and tile_of(op.dst).is_boxed
    if words is None and element_of(dst).signless == I32.signless:
        dst = b.viewed_as(dst, I32) if is_local else b.global_as(dst, I32)
    types, by_column = (element_of(source), element_of(dst)), words is not None and isinstance(words.type, TileType)
    if words is not None and by_column:
        words = b.viewed_as(handles.buffers[words].tensor, U64)
        words = b.offset(words, first_column) if target is Space.GM else words
    if by_column and types in cube.COPIED_QUANTISATIONS and target is not Space.VEC:
        call = cube.ScaledCopyOp
    else:
        call = cube.FixpipeV2Op if b.chip.cube_calls.has_second_versions and (is_local or by_column) else cube.FixpipeOp
    if boxed and call is not cube.FixpipeV2Op:
        dst_stride = b.div(dst_stride, BLOCK_BYTES // types[1].size)
    is_store = isinstance(op, pto.CubeStoreOp)
    fields = {
        "m": sizes[0],
        "n": sizes[1],
        "source_stride": handles.stored_pitch(op.source),
        "dst_stride": dst_stride,
        "unit_flag": _UNIT_FLAGS[op.phase] if is_store else 0,
    }
    options = {"relu": op.has_relu, "atomic": is_store and op.is_atomic, "boxed": boxed}
    split = boxed and tile_of(op.dst).box_shape[1] < BOX_ROWS
    arguments = [dst, source, *([] if words is None else [words])]
    with b.unless_idle(*(Size.of(size, MAX_COPY_ROWS) for size in sizes)):
        copy = b.insert(call(arguments, {name: b.index(each) for name, each in fields.items()}, split=split, **options))
    if isinstance(op, pto.CubeMoveOp) and target is Space.VEC:
        copy.attributes["receivers"] = op.acc_to_vec_mode or AccToVecModeAttr(AccToVecMode.CORE_0)


def lower_fill(b: CoreBuilder, handles: Handles, op: pto.MatFillOp) -> None:
    tile, grid = tile_of(op.dst), handles.grid(op.dst)
    if tile.element.size > I32.size:
        raise cannot_emit(op, f"a mat tile of {tile.element} cannot be filled")
    element = I16 if tile.element.size == 1 else tile.element
    depth, lanes = tile.line_depth, BLOCK_BYTES // tile.element.size
    length = tile.replace(compact=0).pitch
    count = tile.bytes // (tile.pitch * depth * tile.element.size)

    def fill(start: SSAValue, runs: Index, elements: Index, value: SSAValue) -> None:
        """Each run has `elements` of the pitch."""
        blocks = b.ceil_div(b.mul(elements, depth), lanes)
        gap = 0 if runs == 1 else b.sub(b.div(b.mul(grid.pitch, depth), lanes), blocks)
        b.call(cube.FillOp, [b.viewed_as(start, element), value], {"count": runs, "blocks": blocks, "gap": gap})

    if count > 1 and any(b.ranges.of(b.mul(each, depth)).step % lanes for each in (length, grid.pitch)):
        raise cannot_emit(op, f"the lines of a plain mat tile have to be multiples of {BLOCK_BYTES} bytes")
    if isinstance(op, pto.MatExpandOp):
        value = op.ins[0]
        if element is not tile.element:  # the call has no 8-bit types, so it writes pairs
            byte = b.insert(arith.ExtUIOp(value, i16)).result
            value = b.insert(arith.MuliOp(byte, b.constant(0x101, i16))).result
        return fill(grid.tensor, count, length, value)
    zero, used = b.constant(0, element.signless), b.whole_units(grid.cols, depth).value
    fill(handles.element_at(op.dst, grid.rows.value, 0), used, b.sub(tile.rows, grid.rows.value), zero)
    fill(handles.element_at(op.dst, 0, b.mul(used, depth)), b.sub(count, used), length, zero)
