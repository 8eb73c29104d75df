"""Sorts, merges and arg reductions, in the forms that legalisation leaves."""

from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType

from ptoc.dialects import pto
from ptoc.dialects.ascendc import sorting, vector
from ptoc.dialects.ascendc.vector_op import Repeats
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.types import I32
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.hardware import MAX_REPEATS
from ptoc.dialects.pto.sorts import MERGE_WAYS, RECORD_BYTES, RUN_LENGTH
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.handles import Handles
from ptoc.lowering.ascend.to_ascendc.sweep import Call, Rows, sweep


def lower_sort(b: CoreBuilder, handles: Handles, op: pto.TSort32Op) -> None:
    scores, indices, dst = map(handles.grid, (*op.sources, op.dst))
    runs, _ = b.divided(scores.cols, RUN_LENGTH)
    if runs.most > 0:
        with b.unless_idle(runs):
            b.insert(sorting.Sort32Op(dst.tensor, scores.tensor, indices.tensor, b.index(runs.value)))


def lower_merge(b: CoreBuilder, handles: Handles, op: pto.TMrgSortOp) -> None:
    lists, dst = [*map(handles.grid, op.scores)], handles.grid(op.dst)
    if op.length is not None:
        length = constant_of(op.length) or b.insert(arith.IndexCastOp(op.length, IndexType())).result
        groups = Size.of(b.div(lists[0].cols.value, b.mul(b.maximum(length, 1), MERGE_WAYS)), MAX_REPEATS)
        if groups.most > 0:
            with b.unless_empty(groups):
                runs = [b.offset(lists[0].tensor, b.mul(length, way)) for way in range(MERGE_WAYS)]
                lengths = [b.index(b.div(length, op.record_columns))] * MERGE_WAYS
                b.insert(sorting.MrgSortOp(dst.tensor, runs, lengths, b.index(groups.value)))
        return
    assert op.scratch is not None, "legalisation gives one"
    # The call writes every record, so the ones that dst has room for are copied from the scratch tile.
    merged, lengths = handles.grid(op.scratch).tensor, [b.div(each.cols.value, op.record_columns) for each in lists]
    kept = Size.of(
        b.minimum(reduce(b.add, lengths), b.div(dst.cols.value, op.record_columns)), dst.cols.most // op.record_columns
    )
    if kept.most > 0:
        with b.unless_empty(kept):
            b.insert(sorting.MrgSortOp(merged, [each.tensor for each in lists], [*map(b.index, lengths)], b.index(1)))
            b.vector_barrier()
            words = [Rows(b.viewed_as(tensor, I32), 0) for tensor in (dst.tensor, merged)]
            sweep(b, Call(vector.CopyOp, words), Size(1, 1), b.scaled(kept, RECORD_BYTES // I32.size))


def lower_arg_reduction(b: CoreBuilder, handles: Handles, op: pto.ArgReductionOp) -> None:
    """Each row is one repeat. The call stores an integer in the bits of a float."""
    source, dst = handles.grid(op.source), handles.grid(op.dst)
    kind = vector.WholeReduceMaxOp if op.FINDS_LARGEST else vector.WholeReduceMinOp
    rows, positions = Rows(source.tensor, source.pitch), b.viewed_as(dst.tensor, tile_of(op.source).element)
    if source.rows.most == 0:
        return
    with (
        b.unless_idle(source.rows),
        b.chunks("first", source.rows, MAX_REPEATS - MAX_REPEATS % kind.ALIGNMENT) as (first, count),
    ):
        extent = Repeats(b.index(source.cols.value), b.index(count.value), [1, 1], [1, rows.stride or 0])
        b.insert(kind.of([b.offset(positions, first), rows.at(b, first, 0)], extent, vector.ONLY_INDEX))
