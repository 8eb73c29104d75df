"""Lays out the operands of the vector call for an elementwise op."""

from dataclasses import replace

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import vector
from ptoc.dialects.ascendc.choice import call_for
from ptoc.dialects.ascendc.limits import BROADCAST_ROWS
from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F16, F32, U8
from ptoc.dialects.pto import Access, tile_of
from ptoc.dialects.pto.hardware import BLOCK_BYTES
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles
from ptoc.lowering.ascend.to_ascendc.sweep import Call, Rows, sweep


def lower_elementwise(b: CoreBuilder, handles: Handles, op: pto.ElementwiseOp) -> None:
    region, inputs = handles.grid(op.region), op.inputs()
    chosen, mode = call_for(op, b.arch)
    # A2 selects only floats, but without looking at them.
    disguise = None if op.element in chosen.types(b.arch) else F32 if op.element.size == 4 else F16

    def argument(value: SSAValue, access: Access) -> Rows | SSAValue:
        if access is Access.SCALAR:
            return value if disguise is None else b.insert(arith.BitcastOp(value, disguise.ir)).result
        buffer, element = handles.buffers[value], tile_of(value).element
        if access is Access.MASK:
            return Rows(b.viewed_as(buffer.tensor, U8), b.mul(buffer.pitch, element.size), is_mask=True)
        pitch = 0 if access is Access.PER_COLUMN else buffer.pitch
        return Rows(b.viewed_as(buffer.tensor, disguise or element), pitch, repeats_block=access is Access.ROW_BLOCK)

    dst = argument(op.dst, Access.MASK if op.writes_mask else Access.ELEMENT)
    call = Call(chosen, [dst, *(argument(*each) for each in inputs)], mode)
    if inputs[-1].access is Access.PER_ROW:
        _sweep_with_column(b, call, region.rows, region.cols, op.element)
    else:
        sweep(b, call, region.rows, region.cols)


def _sweep_with_column(b: CoreBuilder, call: Call, rows: Size, cols: Size, element: ElementType) -> None:
    """The last operand has one value for each row. Brcb spreads each over a block, which then repeats along its row."""
    if rows.most == 0 or cols.most == 0:
        return
    *full, column = call.operands
    at_once = b.scratch_gap_holds(BROADCAST_ROWS * BLOCK_BYTES) * BROADCAST_ROWS
    blocks = Rows(b.scratch_gap(element), BLOCK_BYTES // element.size, repeats_block=True)

    def from_row(operand: Rows, row: Index) -> Rows:
        return replace(operand, tensor=operand.at(b, row, 0))

    with b.unless_idle(rows, cols), b.chunks("first", rows, at_once) as (first, count):
        times = b.index(b.whole_units(count, 8).value)
        b.insert(vector.BrcbOp(blocks.tensor, b.offset(column.tensor, first), times))
        b.vector_barrier()
        sweep(b, replace(call, arguments=[*(from_row(each, first) for each in full), blocks]), count, cols)
        b.vector_barrier()
