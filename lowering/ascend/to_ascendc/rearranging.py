"""The calls for the instructions that count, gather, scatter and transpose."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, UnitAttr

from ptoc.dialects import pto
from ptoc.dialects.ascendc import rearranging, vector
from ptoc.dialects.ascendc.tensors import GetValueOp, SetValueOp
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import I32, U32
from ptoc.dialects.pto import BLOCK_BYTES, tile_of
from ptoc.dialects.pto.chips.rearranging import TRANSPOSED_ROWS
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles, ValidRegion
from ptoc.lowering.ascend.to_ascendc.sweep import Call, Rows, sweep


def lower_count(b: CoreBuilder, handles: Handles, op: pto.TCiOp) -> None:
    """To descend, it counts up from minus the start, and negates."""
    dst, start = handles.grid(op.dst), op.ins[0]
    if op.step < 0:
        start = b.insert(arith.SubiOp(b.constant(0, start.type), start)).result
    if dst.cols.most == 0:
        return
    with b.unless_idle(dst.cols):
        b.insert(rearranging.CreateVecIndexOp(dst.tensor, start, b.index(dst.cols.value)))
        if op.step < 0:
            b.vector_barrier()
            row = _rows(dst)
            sweep(b, Call(vector.MulsOp, [row, row, b.constant(-1, start.type)]), Size(1, 1), dst.cols)


def lower_gather(b: CoreBuilder, handles: Handles, op: pto.TGatherOp) -> None:
    """The call takes offsets in bytes, which go to the scratch tile."""
    source, indices, scratch, dst = map(handles.grid, op.operands)
    if dst.rows.most == 0 or dst.cols.most == 0:
        return
    given, offsets = (Rows(b.viewed_as(each.tensor, I32), each.pitch) for each in (indices, scratch))
    size = b.constant(tile_of(op.dst).element.size, I32.signless)
    sweep(b, Call(vector.MulsOp, [offsets, given, size]), dst.rows, dst.cols)
    b.vector_barrier()
    results, offsets = _rows(dst), Rows(b.viewed_as(scratch.tensor, U32), scratch.pitch)

    def call(row: Index, length: Size) -> None:
        operands = results.at(b, row, 0), source.tensor, offsets.at(b, row, 0), b.index(length.value)
        b.insert(rearranging.GatherOp(*operands))

    with b.unless_idle(dst.rows, dst.cols):
        if dst.rows.value == 1:
            call(0, dst.cols)
        elif results.is_contiguous(dst.cols) and offsets.is_contiguous(dst.cols):
            call(0, b.scaled(dst.rows, dst.cols.most))
        else:
            with b.counting("row", 0, dst.rows.value) as row:
                call(row, dst.cols)


def lower_gather_pattern(b: CoreBuilder, handles: Handles, op: pto.TGatherPatternOp) -> None:
    source, element = handles.grid(op.ins[0]), tile_of(op.dst).element
    if source.rows.most == 0:
        return
    stride = b.div(source.pitch, BLOCK_BYTES // element.size) if source.rows.most > 1 else 0
    numbers = list(pto.MaskPattern).index(op.pattern) + 1, source.cols.value, source.rows.value, stride
    with b.unless_empty(source.rows):
        tensors = handles.grid(op.dst).tensor, b.viewed_as(source.tensor, element)
        b.insert(rearranging.GatherMaskOp(*tensors, *map(b.index, numbers)))


def lower_scatter(b: CoreBuilder, handles: Handles, op: pto.TScatterOp) -> None:
    source, indices, dst = map(handles.grid, op.operands)
    with b.counting("row", 0, source.rows.value) as row, b.counting("col", 0, source.cols.value) as col:
        value, index = (
            b.insert(GetValueOp(each.tensor, b.index(b.add(b.mul(row, each.pitch), col)))).result
            for each in (source, indices)
        )
        b.insert(SetValueOp(dst.tensor, b.insert(arith.IndexCastOp(index, IndexType())).result, value))


def lower_transpose(b: CoreBuilder, handles: Handles, op: pto.TTransOp) -> None:
    source, dst, tile = handles.grid(op.ins[0]), handles.grid(op.dst), tile_of(op.ins[0])
    goes_down = rearranging.TransposeOp.had_better_go_down(tile.rows, tile.cols * tile.element.size)
    lanes = BLOCK_BYTES // tile.element.size
    times = tile.rows // TRANSPOSED_ROWS if goes_down else tile.cols // lanes
    chunks = b.chunks("column", source.cols, lanes) if goes_down else b.chunks("row", source.rows, TRANSPOSED_ROWS)
    with chunks as (start, _):
        row, column = (0, start) if goes_down else (start, 0)
        tensors = _rows(dst).at(b, column, row), _rows(source).at(b, row, column)
        call = b.insert(rearranging.TransposeOp(*tensors, *map(b.index, (dst.pitch, source.pitch, times))))
        call.goes_down = UnitAttr() if goes_down else None


def _rows(grid: ValidRegion) -> Rows:
    return Rows(grid.tensor, grid.pitch)
