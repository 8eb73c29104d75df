"""Expands the cube's ops: a window that one copy cannot follow takes several, and a quantisation gets its word."""

from typing import cast

from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.elements.requantisation import quantisation_word
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, BoxLayout, Layout, Space, tile_of
from ptoc.dialects.pto.analysis.linear import SYMBOLIC
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.analysis.windows import joined, window_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips.cube import lacks_word, lasting_faults, longest_stride, offset_steps
from ptoc.dialects.pto.cube_copies import CubeMovOp, element_of
from ptoc.dialects.pto.handles import Numbers
from ptoc.dialects.pto.hardware import BOX_ROWS
from ptoc.lowering.ascend.cube_forms import unread_moves
from ptoc.lowering.ascend.legalise.site import Site


def has_short_stride(op: pto.CubeTransferOp) -> bool:
    """Whether a load into boxes is one copy whatever value its stride takes. A parameter's are its caller's duty."""
    if not op.copies_whole_window or (window := window_of(op, SYMBOLIC)) is None:
        return True
    across = window.rows[0] if op.goes_by_rows(window.rows[0], window.columns) else window.columns
    if across.size == 1:
        return True
    span = range_of(across.stride) if isinstance(across.stride, int | SSAValue) else None
    return span is not None and span.low > 0 and span.high <= longest_stride(op)


def expand_cube_op(op: pto.CubeOp, site: Site) -> None:
    if (
        isinstance(op, pto.CubeMoveOp)
        and op.route == (Space.ACC, Space.VEC)
        and op in unread_moves(cast(Operation, op.get_toplevel_object()))
    ):
        return  # so it does not matter that the chip lacks the route
    if (fault := next(lasting_faults(op, site.chip), None)) is not None or not isinstance(op, pto.CubeCopyOp):
        raise error_at(op, f"{op.name} cannot run on the chip: {fault}")
    b = TileBuilder(site.builder.point, op.location)
    rest = list(op.ins[1:])
    if lacks_word(op):
        rest.append(b.constant(quantisation_word(1.0, signed=element_of(op.dst).is_signed), i64))
    if isinstance(op, pto.CubeTransferOp):
        _expand_transfer(b, op, rest)
        return
    source = op.source
    if isinstance(op, pto.CubeMoveOp) and op.fills_dst and op.offsets:
        # The instruction counts in boxes, but from any address, so a subview takes up the rest of an offset.
        steps = offset_steps(op, site.chip)
        top, left = ((constant_of(offset) or 0) % step for offset, step in zip(op.offsets, steps, strict=True))
        source = b.subview(source, (top, left), (tile_of(source).rows - top, tile_of(source).cols - left))
        rest = [b.index(b.sub(offset, part)) for offset, part in zip(op.offsets, (top, left), strict=True)]
    b.insert(type(op)([source, *rest], op.dst, op.attributes))


def expand_push(op: pto.PushOp, site: Site) -> None:
    """Puts a plain tile into boxes first, for a chip that copies it straight to `mat`."""
    b, valid = site.builder, site.valid(op.pushed)
    rows, columns = map(constant_of, valid)
    tile = tile_of(op.pushed).replace(
        valid_rows=rows, valid_cols=columns, layout=Layout.COL_MAJOR, box=BoxLayout.ROW_MAJOR, fractal=512, compact=0
    )
    if not tile.is_nz:
        raise error_at(op, f"{op.name} cannot run on the chip: its rows have to be whole blocks of {BLOCK_BYTES} bytes")
    dynamic = (b.index(extent) if constant_of(extent) is None else None for extent in valid)
    boxed = b.insert(pto.AllocTileOp(tile.type, *dynamic)).result
    b.insert(CubeMovOp([op.pushed], boxed))
    b.insert(op.clone({op.pushed: boxed})).location = op.location


def _expand_transfer(b: TileBuilder, op: pto.CubeTransferOp, rest: list[SSAValue]) -> None:
    """Goes through the window's lines: as many at once as lie one short stride apart."""

    def copy(tile: SSAValue, window: SSAValue) -> None:
        source, dst = (window, tile) if op.IS_LOAD else (tile, window)
        b.insert(type(op)([source, *rest], dst, op.attributes))

    if (window := window_of(op, Numbers.built_by(b))) is None:
        return copy(op.tile, op.window)
    tile, rows = tile_of(op.tile), joined(window.rows)
    by_rows = op.goes_by_rows(rows[-1], window.columns)
    (*outer, inner), along = (rows, window.columns) if by_rows else ([window.columns], rows[0])
    order = 1 if by_rows else -1
    count, length = b.valid_shape(op.tile)[::order]
    if op.copies_whole_window:
        count, length = inner.size, along.size
        for axis in outer:
            count = b.mul(count, axis.size)
    is_short = inner.size == 1 or b.both(
        b.compare("sgt", inner.stride, 0), b.compare("sle", inner.stride, longest_stride(op))
    )
    if tile.space is Space.ACC and not outer and is_short is not False:
        is_short = True
    step = BOX_ROWS if tile.space is Space.ACC else tile.grain[not by_rows]
    is_cut_inside_boxes = (is_short is not True and step > 1) or (bool(outer) and range_of(inner.size).step % step)
    if is_cut_inside_boxes or (not by_rows and len(rows) > 1):
        strides = "strides that take several copies, and they would not start at the tile's boxes"
        raise error_at(op, f"{op.name} cannot run on the chip: its window has {strides}")

    def part(first: Index, lines: Index, stride: Index) -> None:
        offset, number = window.offset, first
        for axis in reversed([*outer, inner][1:]):
            size = b.maximum(axis.size, 1)
            offset, number = b.add(offset, b.mul(b.rem(number, size), axis.stride)), b.div(number, size)
        offset = b.add(offset, b.mul(number, [*outer, inner][0].stride))
        shape, origin = (lines, length)[::order], (first, 0)[::order]
        view = b.view(b.moved(window.view.pointer, offset), shape, (stride, 1)[::order])
        whole = b.insert(pto.PartitionViewOp(view, [b.index(0)] * 2, [*map(b.index, shape)])).result
        copy(op.tile if first == 0 and lines is count else _lines_of(b, op.tile, origin, shape), whole)

    def in_runs() -> None:
        if not outer:
            return part(0, count, inner.stride)
        with b.loop(0, count, run := b.maximum(inner.size, 1)) as first:
            part(first, b.minimum(run, b.sub(count, first)), inner.stride)

    def one_by_one() -> None:
        with b.loop(0, count) as line:
            part(line, 1, 1)

    b.branch(is_short, in_runs, one_by_one)


def _lines_of(b: TileBuilder, tile: SSAValue, origin: tuple[Index, ...], valid: tuple[Index, ...]) -> SSAValue:
    """It keeps its parent's shape, as the subviews of boxed tiles that PTOAS passes on do."""
    return b.subview(tile, (origin[0], origin[1]), tile_of(tile).shape, (valid[0], valid[1]))
