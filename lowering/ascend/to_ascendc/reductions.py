"""Row and column reductions."""

from contextlib import AbstractContextManager
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import vector
from ptoc.dialects.ascendc.choice import ON_TENSORS, WHOLE_REDUCE
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.ascendc.vector_op import Repeats
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Function
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_REPEATS, REPEAT_BYTES
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles
from ptoc.lowering.ascend.to_ascendc.sweep import Call, Rows, sweep

_Reduce = type[vector.WholeReduceOp]

_ONE: Final = Size(1, 1)


def lower_reduction(b: CoreBuilder, handles: Handles, op: pto.ReductionOp) -> None:
    source, dst, tile = handles.grid(op.source), handles.grid(op.dst), tile_of(op.dst)
    kept, reduced = (source.rows, source.cols) if op.axis == 1 else (source.cols, source.rows)
    if 0 in (kept.most, dst.rows.most, dst.cols.most):
        return
    is_line = op.axis == 0 or not tile.is_row_major
    results, rows = Rows(dst.tensor, 1 if is_line else dst.pitch), Rows(source.tensor, source.pitch)
    if b.ranges.of(reduced.value).low <= 0:
        with b.when(b.compare("eq", reduced.value, 0)):
            identity = b.constant(identity_of(op.function, tile.element), tile.element.signless)
            sweep(b, Call(vector.DuplicateOp, [results, identity]), *((_ONE, kept) if is_line else (kept, _ONE)))
    if reduced.most == 0:
        return
    with b.unless_empty(reduced), b.unless_idle(kept):
        if op.axis == 1:
            _reduce_rows(b, op.function, results, rows, kept, reduced)
        else:
            _reduce_columns(b, op.function, results, rows, reduced, kept)


def _reduce_columns(b: CoreBuilder, function: Function, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    sweep(b, Call(vector.CopyOp, [dst, source]), _ONE, cols)
    if rows.most > 1:
        with b.counting("row", 1, rows.value) as row:
            b.vector_barrier()
            sweep(b, Call(ON_TENSORS[function], [dst, dst, Rows(source.at(b, row, 0), 0)]), _ONE, cols)


def _reduce_rows(b: CoreBuilder, function: Function, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    """One call reduces at most a repeat. A longer row leaves a result for each, and those are reduced in turn."""
    op, element = WHOLE_REDUCE[function], element_of(source.tensor)
    lanes, per_block = REPEAT_BYTES // source.size, BLOCK_BYTES // source.size
    widths = [cols.most]
    # Rows with no known stride go one at a time, so their results too wait where a call may put them.
    while widths[-1] > lanes or (source.stride is None and rows.most > 1 and len(widths) == 1):
        widths.append(op.partial_results(widths[-1], lanes))
    pitches = [width + -width % per_block for width in widths[1:]]
    at_once = min(MAX_REPEATS, b.scratch_gap_holds(sum(pitches) * source.size)) if pitches else MAX_REPEATS
    at_once = max(at_once - at_once % op.ALIGNMENT, 1) if isinstance(dst.pitch, int) else 1

    with b.chunks("first", rows, at_once) as (first, count):
        current, used = Rows(source.at(b, first, 0), source.pitch), 0
        for width, pitch in zip(widths[1:], pitches, strict=True):
            partial = Rows(b.offset(b.scratch_gap(element), used), pitch)
            if op.ALIGNMENT > 1:  # The results will have gaps between them.
                identity = b.constant(identity_of(function, element), element.signless)
                sweep(b, Call(vector.DuplicateOp, [partial, identity]), count, Size(pitch, pitch))
                b.vector_barrier()
            with _rows_with_a_stride(b, current, count) as (row, height):
                _reduce_repeats(b, op, _from_row(b, partial, row), _from_row(b, current, row), height, cols)
            b.vector_barrier()
            cols = Size(width, width) if op.ALIGNMENT > 1 else b.whole_units(cols, lanes)
            current, used = partial, used + count.most * pitch
        _reduce(b, op, _from_row(b, dst, first), current, 0, 0, cols.value, count.value)
        if pitches:
            b.vector_barrier()


def _rows_with_a_stride(b: CoreBuilder, source: Rows, rows: Size) -> AbstractContextManager[tuple[Index, Size]]:
    return b.chunks("row", rows, 1 if source.stride is None else rows.most)


def _from_row(b: CoreBuilder, rows: Rows, row: Index) -> Rows:
    return Rows(rows.at(b, row, 0), rows.pitch)


def _reduce_repeats(b: CoreBuilder, op: _Reduce, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    """Reduces each repeat of a row into that row of dst. Calls go down or along the rows, whichever takes fewer."""
    lanes = REPEAT_BYTES // source.size
    (whole, rest), spacing = b.divided(cols, lanes), op.spacing(cols.most, lanes)
    if whole.most <= rows.most and spacing == op.ALIGNMENT:
        if whole.most > 0:
            with b.chunks("strip", whole, 1) as (strip, count), b.unless_empty(count):
                _reduce(b, op, dst, source, b.mul(strip, spacing), strip, lanes, rows.value)
    else:
        with (
            b.unless_idle(whole),
            b.chunks("row", rows, 1) as (row, count),
            b.unless_empty(count),
            b.chunks("strip", whole, MAX_REPEATS - MAX_REPEATS % op.ALIGNMENT) as (strip, times),
        ):
            results, repeats = dst.at(b, row, b.mul(strip, spacing)), source.at(b, row, b.mul(strip, lanes))
            _reduce(b, op, Rows(results, spacing), Rows(repeats, lanes), 0, 0, lanes, times.value)
    if rest.most > 0:
        last = whole.value if op.ALIGNMENT == 1 else op.partial_results(cols.most, lanes) - 1
        with b.unless_empty(rest):
            _reduce(b, op, dst, source, last, whole.value, rest.value, rows.value)


def _reduce(
    b: CoreBuilder, op: _Reduce, dst: Rows, source: Rows, column: Index, strip: Index, mask: Index, rows: Index
) -> None:
    """Reduces `mask` lanes of a repeat of each row into a column of dst. A pitch that varies comes with one row."""
    arguments: list[SSAValue] = [dst.at(b, 0, column), source.at(b, 0, b.mul(strip, REPEAT_BYTES // source.size))]
    strides = [dst.pitch if isinstance(dst.pitch, int) else 1, source.stride or 0]
    order = vector.ONLY_VALUE if issubclass(op, vector.WholeReduceExtremeOp) else None
    b.insert(op.of(arguments, Repeats(b.index(mask), b.index(rows), [1, 1], strides), order))
