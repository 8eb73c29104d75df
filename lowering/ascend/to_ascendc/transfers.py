"""Loads and stores of tiles, and the scalar pipe's access to memory."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr, UnrealizedConversionCastOp, i64
from xdsl.ir import Attribute, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc.copies import LoadOp, StoreOp
from ptoc.dialects.ascendc.tensors import GetValueOp, GlobalCastOp, SetValueOp
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Function
from ptoc.dialects.elements.primitives import Maximum, Minimum
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.handles import line_stride
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_COPY_GAP_BYTES
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles

_COMBINATIONS: dict[Function | None, StringAttr] = {Maximum(): StringAttr("Max"), Minimum(): StringAttr("Min")}


def lower_transfer(b: CoreBuilder, handles: Handles, op: pto.TransferOp) -> None:
    """One copy. Legalisation has seen to it that the tile's lines are contiguous in the window, and not too many."""
    grid, view, tile = handles.grid(op.tile), handles.views[op.window], tile_of(op.tile)
    element = tile.element if op.is_atomic else element_of(view.base)  # it is the tile's type that adds
    memory = b.offset(view.base, view.offset)
    if element is not element_of(memory):
        memory = b.insert(GlobalCastOp(memory, element)).result
    lines, length = (grid.rows, grid.cols) if tile.is_row_major else (grid.cols, grid.rows)
    stride = line_stride(view.axes, tile, lambda size, a, c: b.select(b.compare("ne", size, 1), a, c))
    if length.value == stride == grid.pitch and isinstance(stride, int):
        lines, length = Size(1, 1), b.scaled(lines, stride)

    gaps: tuple[Index, Index] = 0, 0
    if lines.most > 1:
        per_block = BLOCK_BYTES // element.size
        local_gap = b.sub(b.div(grid.pitch, per_block), b.whole_units(length, per_block).value)
        gaps = (
            b.named(_global_gap(b, lines, length, stride, element.size), "global_gap"),
            b.named(local_gap, "local_gap"),
        )
    copy = (LoadOp if op.IS_LOAD else StoreOp)(
        b.viewed_as(grid.tensor, element),
        memory,
        b.index(lines.value),
        b.index(b.named(b.mul(length.value, element.size), "row_bytes")),
        (b.index(gaps[0]), b.index(gaps[1])),
    )
    if isinstance(copy, StoreOp) and op.is_atomic:
        copy.atomic, copy.combination = UnitAttr(), _COMBINATIONS.get(op.combination)
    b.insert(copy)


def _global_gap(b: CoreBuilder, lines: Size, length: Size, stride: Index, size: int) -> Index:
    low, high, _ = b.ranges.of(stride)
    if not (length.most <= low and high * size <= MAX_COPY_GAP_BYTES) and b.ranges.of(lines.value).low <= 1:
        # A single line may have any stride, but the gap has to be in range all the same.
        stride = b.select(b.compare("sgt", lines.value, 1), stride, length.value)
    return b.mul(b.sub(stride, length.value), size)


def get_value(b: CoreBuilder, tensor: SSAValue, offset: SSAValue, type: Attribute) -> SSAValue:
    return _retyped(b, b.insert(GetValueOp(tensor, offset)).result, type)


def set_value(b: CoreBuilder, tensor: SSAValue, offset: SSAValue, value: SSAValue) -> None:
    b.insert(SetValueOp(tensor, offset, _retyped(b, value, element_of(tensor).signless)))


def _retyped(b: CoreBuilder, value: SSAValue, type: Attribute) -> SSAValue:
    """A user's scalar may state a signedness, or be an index."""
    if value.type == type:
        return value
    if {value.type, type} == {IndexType(), i64}:
        return b.insert(arith.IndexCastOp(value, type)).result
    return b.insert(UnrealizedConversionCastOp.get([value], [type])).results[0]
