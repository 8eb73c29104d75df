"""Row and column reductions."""

from collections.abc import Mapping
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc import vector
from ptoc.dialects.ascendc.limits import BLOCK, MAX_REPEATS, REPEAT
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.ascendc.vector_op import Repeats
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.elements.folds import identity_of
from ptoc.dialects.pto import tile_of
from ptoc.lowering.ascend.to_ascendc.builder import WORKSPACE_BYTES, CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.elementwise import ON_TENSORS
from ptoc.lowering.ascend.to_ascendc.handles import Handles
from ptoc.lowering.ascend.to_ascendc.sweep import Call, Rows, sweep

_Reduce = type[vector.WholeReduceOp]

_WHOLE_REDUCE: Final[Mapping[Function, _Reduce]] = {
    primitives.Add(): vector.WholeReduceSumOp,
    primitives.Maximum(): vector.WholeReduceMaxOp,
    primitives.Minimum(): vector.WholeReduceMinOp,
}
_ONE: Final = Size(1, 1)


def lower_reduction(b: CoreBuilder, handles: Handles, op: pto.ReductionOp) -> None:
    source, dst, tile = handles.grid(op.source), handles.grid(op.dst), tile_of(op.dst)
    kept, folded = (source.rows, source.cols) if op.axis == 1 else (source.cols, source.rows)
    if 0 in (kept.most, dst.rows.most, dst.cols.most):
        return
    is_line = op.axis == 0 or not tile.is_row_major
    results, rows = Rows(dst.tensor, 1 if is_line else dst.pitch), Rows(source.tensor, source.pitch)
    if b.ranges.of(folded.value).low <= 0:
        with b.when(b.compare("eq", folded.value, 0)):
            identity = b.constant(identity_of(op.function, tile.element), tile.element.signless)
            sweep(b, Call(vector.DuplicateOp, [results, identity]), *((_ONE, kept) if is_line else (kept, _ONE)))
    if folded.most == 0:
        return
    with b.unless_empty(folded), b.unless_idle(kept):
        if op.axis == 1:
            _fold_rows(b, _WHOLE_REDUCE[op.function], results, rows, kept, folded)
        else:
            _fold_columns(b, op.function, results, rows, folded, kept)


def _fold_columns(b: CoreBuilder, function: Function, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    sweep(b, Call(vector.CopyOp, [dst, source]), _ONE, cols)
    if rows.most > 1:
        with b.counting("row", 1, rows.value) as row:
            b.vector_barrier()
            sweep(b, Call(ON_TENSORS[function], [dst, dst, Rows(source.at(b, row, 0), 0)]), _ONE, cols)


def _fold_rows(b: CoreBuilder, op: _Reduce, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    """One call folds at most a repeat. A longer row leaves a result for each, and those are folded in turn."""
    lanes, per_block = REPEAT // source.size, BLOCK // source.size
    pitches: list[int] = []
    width = cols.most
    while width > lanes:
        width = -(-width // lanes)
        pitches.append(-(-width // per_block) * per_block)
    has_strides = source.stride is not None and isinstance(dst.pitch, int)
    at_once = min(MAX_REPEATS, WORKSPACE_BYTES // source.size // max(sum(pitches), 1)) if has_strides else 1

    with b.chunks("first", rows, at_once) as (first, count):
        current, used = Rows(source.at(b, first, 0), source.pitch), 0
        for pitch in pitches:
            partial = Rows(b.offset(b.workspace(element_of(source.tensor)), used), pitch)
            _fold_repeats(b, op, partial, current, count, cols)
            b.vector_barrier()
            current, cols, used = partial, b.whole_units(cols, lanes), used + count.most * pitch
        _reduce(b, op, Rows(dst.at(b, first, 0), dst.pitch), current, 0, cols.value, count.value)
        if pitches:
            b.vector_barrier()


def _fold_repeats(b: CoreBuilder, op: _Reduce, dst: Rows, source: Rows, rows: Size, cols: Size) -> None:
    """dst[i, k] is the fold of repeat k of row i. The calls go down the rows or along them, whichever takes fewer."""
    lanes = REPEAT // source.size
    whole, rest = b.divided(cols, lanes)
    if whole.most <= rows.most:
        with b.chunks("strip", whole, 1) as (strip, count), b.unless_empty(count):
            _reduce(b, op, dst, source, strip, lanes, rows.value)
    else:
        with (
            b.unless_idle(whole),
            b.chunks("row", rows, 1) as (row, count),
            b.unless_empty(count),
            b.chunks("strip", whole, MAX_REPEATS) as (strip, times),
        ):
            results, repeats = dst.at(b, row, strip), source.at(b, row, b.mul(strip, lanes))
            _reduce(b, op, Rows(results, 1), Rows(repeats, lanes), 0, lanes, times.value)
    if rest.most > 0:
        with b.unless_empty(rest):
            _reduce(b, op, dst, source, whole.value, rest.value, rows.value)


def _reduce(b: CoreBuilder, op: _Reduce, dst: Rows, source: Rows, strip: Index, mask: Index, rows: Index) -> None:
    """Folds the first `mask` lanes of one repeat of each row. A pitch that is not a constant comes with one row."""
    arguments: list[SSAValue] = [dst.at(b, 0, strip), source.at(b, 0, b.mul(strip, REPEAT // source.size))]
    strides = [dst.pitch if isinstance(dst.pitch, int) else 1, source.stride or 0]
    b.insert(op.of(arguments, Repeats(b.index(mask), b.index(rows), [1, 1], strides)))
