"""Covers a rectangle of elements with vector calls, within the limits of their counts and strides.

A call knows nothing of rows. It takes either a count of contiguous elements, or up to 255 repeats of up to 256 bytes
with a stride for each operand. So a rectangle is one count if its rows are back to back; otherwise a repeat for each
row and a call for each strip of 256 bytes; or, if that takes more calls or the strides do not fit, a call for each row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.ascendc.vector import ComparisonOp
from ptoc.dialects.ascendc.vector_op import Count, Repeats, VectorOp
from ptoc.dialects.building import Index
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_REPEATS, REPEAT_BYTES
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size


@dataclass(frozen=True)
class Rows:
    """An operand whose row i starts at `tensor[i * pitch]`."""

    tensor: SSAValue
    pitch: Index
    repeats_block: bool = False
    """Whether a row is one block over and over."""
    is_mask: bool = False
    """Whether each byte stands for 8 columns."""

    @property
    def size(self) -> int:
        return element_of(self.tensor).size

    @property
    def stride(self) -> int | None:
        """The pitch in blocks, if that is a whole number and known."""
        is_whole = isinstance(self.pitch, int) and self.pitch * self.size % BLOCK_BYTES == 0
        return self.pitch * self.size // BLOCK_BYTES if isinstance(self.pitch, int) and is_whole else None

    def is_contiguous(self, cols: Size) -> bool:
        columns = self.pitch * (8 if self.is_mask else 1) if isinstance(self.pitch, int) else None
        return not self.repeats_block and columns == cols.value

    def at(self, b: CoreBuilder, row: Index, col: Index) -> SSAValue:
        return b.offset(self.tensor, b.named(b.add(b.mul(row, self.pitch), 0 if self.repeats_block else col), "start"))


@dataclass(frozen=True)
class Call:
    """A vector call on whole rows. An argument that is a plain value is a scalar."""

    op: type[VectorOp]
    arguments: Sequence[Rows | SSAValue]
    mode: str | None = None

    @property
    def operands(self) -> list[Rows]:
        return [argument for argument in self.arguments if isinstance(argument, Rows)]

    @property
    def lanes(self) -> int:
        return REPEAT_BYTES // max(operand.size for operand in self.operands)

    def emit(self, b: CoreBuilder, row: Index, col: Index, extent: Count | Repeats) -> None:
        arguments = [each.at(b, row, col) if isinstance(each, Rows) else each for each in self.arguments]
        b.insert(self.op.of(arguments, extent, self.mode))

    def repeats(self, b: CoreBuilder, mask: Index, times: Index, strides: Sequence[int]) -> Repeats:
        blocks = [int(not operand.repeats_block) for operand in self.operands]
        return Repeats(b.index(mask), b.index(times), blocks, strides)


def sweep(b: CoreBuilder, call: Call, rows: Size, cols: Size) -> None:
    """Applies `call` to exactly `rows` by `cols` elements. A comparison also covers the rest of its last repeat."""
    if rows.most == 0 or cols.most == 0:
        return
    with b.unless_idle(rows, cols):
        if rows.value == 1:
            _line(b, call, 0, cols)
        elif all(operand.is_contiguous(cols) for operand in call.operands):
            _line(b, call, 0, b.scaled(rows, cols.most))
        elif (strides := _row_strides(call)) and _strip_count(call, rows, cols) <= rows.most:
            _strips(b, call, rows, cols, strides)
        else:
            with b.counting("row", 0, rows.value) as row:
                _line(b, call, row, cols)


def _row_strides(call: Call) -> list[int] | None:
    """The repeat strides that make each repeat a row, if the call can have them."""
    strides = [stride for operand in call.operands if (stride := operand.stride) is not None]
    fit = len(strides) == len(call.operands) and max(strides) <= call.op.MAX_REPEAT_STRIDE
    return strides if fit and call.op.has_repeat_form(element_of(call.operands[-1].tensor)) else None


def _strip_count(call: Call, rows: Size, cols: Size) -> int:
    return -(-cols.most // call.lanes) * -(-rows.most // MAX_REPEATS)


def _strips(b: CoreBuilder, call: Call, rows: Size, cols: Size, strides: Sequence[int]) -> None:
    with (
        b.chunks("row", rows, MAX_REPEATS) as (row, times),
        b.chunks("col", cols, call.lanes) as (col, mask),
        b.unless_empty(mask),
    ):
        call.emit(b, row, col, call.repeats(b, mask.value, times.value, strides))


def _line(b: CoreBuilder, call: Call, row: Index, length: Size) -> None:
    """Covers contiguous elements from the start of a row."""
    lanes = call.lanes
    if call.op.has_count_form(b.arch) and not any(operand.repeats_block for operand in call.operands):
        if issubclass(call.op, ComparisonOp):
            length = b.scaled(b.whole_units(length, lanes), lanes)
        call.emit(b, row, 0, Count(b.index(length.value)))
        return
    strides = [0 if operand.repeats_block else REPEAT_BYTES // BLOCK_BYTES for operand in call.operands]
    whole, rest = b.divided(length, lanes)
    if whole.most > 0:
        with b.unless_idle(whole), b.chunks("repeat", whole, MAX_REPEATS) as (first, times):
            call.emit(b, row, b.mul(first, lanes), call.repeats(b, lanes, times.value, strides))
    if rest.most > 0:
        with b.unless_empty(rest):
            call.emit(b, row, b.mul(whole.value, lanes), call.repeats(b, rest.value, 1, strides))
