"""Gathers from global memory into `mat`. The scalar pipe reads the indices, and one that is an error gives zeros."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, i32
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.arith_extras import IndexCastUIOp
from ptoc.dialects.ascendc import control, cube
from ptoc.dialects.ascendc.tensors import GetValueOp, SetValueOp
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import I16, I32
from ptoc.dialects.pto import BLOCK_BYTES, Pipe, tile_of
from ptoc.dialects.pto.handles import ViewAxis
from ptoc.dialects.pto.tables import OutOfBounds
from ptoc.lowering.ascend.functions import cannot_emit
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder
from ptoc.lowering.ascend.to_ascendc.handles import GlobalView, Handles
from ptoc.lowering.ascend.to_ascendc.transfers import get_value


def lower_mat_gather(b: CoreBuilder, handles: Handles, op: pto.MatGatherOp, *, may_be_stale: bool) -> None:
    grid, element = handles.grid(op.dst), tile_of(op.dst).element
    table, indices, *scratch = (handles.views[window] for window in op.ins)
    if element.size > I32.size:
        raise cannot_emit(op, f"no load into mat takes {element}")
    if may_be_stale or not op.moves_rows:  # the schedule orders only MTE2, and the scalar pipe takes part
        b.insert(control.PipeBarrierOp(Pipe.ALL))
        b.insert(control.InvalidateWholeCacheOp())
    axes, rows, columns = table.axes[: -1 if op.moves_rows else None], grid.rows.value, grid.cols.value
    size = reduce(b.mul, (axis.size for axis in axes), 1)

    def load(row: Index, count: Index, memory: SSAValue, stride: Index) -> None:
        fields = {"rows": count, "columns": columns, "stride": stride, "block_step": grid.pitch, "row_step": 1}
        b.call(cube.NdToNzOp, [handles.element_at(op.dst, row), b.global_as(memory, element)], fields)

    if op.moves_rows:
        b.require(op, b.compare("eq", table.axes[-1].stride, 1), "the rows of its table have to be contiguous")
        with b.counting("row", 0, rows) as row:
            entry, is_inside = _entry(b, op, indices, row, size)
            clearing = {"count": b.ceil_div(b.mul(columns, element.size), BLOCK_BYTES), "blocks": 1}
            b.branch(
                is_inside,
                lambda: load(row, 1, b.offset(table.base, _offset(b, table.offset, axes, entry)), 1),
                lambda: b.call(
                    cube.FillOp,
                    [b.viewed_as(handles.element_at(op.dst, row), I16), b.constant(0, I16.signless)],
                    {**clearing, "gap": b.sub(grid.pitch, 1)},
                ),
            )
        return
    staged = b.offset(scratch[0].base, scratch[0].offset)
    needed = b.mul(rows, columns)
    last = _offset(b, 0, scratch[0].axes, b.sub(needed, 1))
    b.require(op, b.compare("eq", last, b.sub(needed, 1)), "its scratch window has to be contiguous")
    type = element_of(staged).signless
    with b.counting("position", 0, needed) as position:
        entry, is_inside = _entry(b, op, indices, position, size)
        offset = _offset(b, table.offset, axes, b.select(is_inside, entry, 0))
        value = b.insert(GetValueOp(table.base, b.index(offset))).result
        if is_inside is not True:
            value = b.insert(arith.SelectOp(b.truth(is_inside), value, b.constant(0, type))).result
        b.insert(SetValueOp(staged, position, value))
    b.insert(control.InvalidateWholeCacheOp())
    b.insert(control.DataSyncBarrierOp())
    load(0, rows, staged, b.maximum(columns, 1))


def _entry(
    b: CoreBuilder, op: pto.MatGatherOp, indices: GlobalView, position: Index, size: Index
) -> tuple[Index, bool | SSAValue]:
    """The entry of the table that an index names, and whether there is one."""
    index = get_value(b, indices.base, b.index(_offset(b, indices.offset, indices.axes, position)), i32)
    entry = b.named(b.insert(IndexCastUIOp(operands=[index], result_types=[IndexType()])).result, "entry")
    match op.out_of_bounds:
        case OutOfBounds.CLAMP:
            return b.minimum(entry, b.sub(size, 1)), True
        case OutOfBounds.WRAP:
            return b.rem(entry, size), True
        case _:
            return entry, b.compare("slt", entry, size)


def _offset(b: CoreBuilder, start: Index, axes: Sequence[ViewAxis[SSAValue]], position: Index) -> Index:
    """Of the element that comes at `position` in row-major order."""
    long = [axis for axis in axes if axis.size != 1]
    for axis in reversed(long[1:]):
        start, position = b.add(start, b.mul(b.rem(position, axis.size), axis.stride)), b.div(position, axis.size)
    return b.add(start, b.mul(position, long[0].stride)) if long else start
