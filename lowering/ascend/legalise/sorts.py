"""Gives a sort to the chip's instruction wherever, at run time, that means the same. The scalar pipe does the rest.

The manuals do not say where a NaN goes, or whether -0 ties with +0, so the scores are searched for both first.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce, singledispatch

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F32, U32
from ptoc.dialects.pto import BLOCK_BYTES, Layout, tile_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import MAX_MERGED_RECORDS, MAX_REPEATS
from ptoc.dialects.pto.ordering import as_bits
from ptoc.dialects.pto.sorts import MERGE_LENGTH_STEP, MERGE_WAYS, RECORD_BYTES, RUN_LENGTH, record_words
from ptoc.lowering.ascend.legalise.scalar_loops import counting
from ptoc.lowering.ascend.legalise.views import padded

Condition = bool | SSAValue

_FOLDED_COLUMNS = 256
"""The search for -0 folds all rows into one of at most this many columns."""
_SEARCH_BYTES = 6 << 10
"""With less free memory than this, the scalar pipe searches the scores."""
_FIRST_PART = MAX_MERGED_RECORDS - MAX_MERGED_RECORDS % (BLOCK_BYTES // RECORD_BYTES)
"""Where a list that is too long for one merge is cut in two."""


def expand_sort(
    op: pto.SortOp, b: TileBuilder, chip: Chip, places: Places, free_bytes: Mapping[Operation, int]
) -> None:
    tiles, dst = (*op.reads(), op.dst), tile_of(op.dst)
    is_aligned = dst.cols == padded(dst.cols, dst.element) and all(
        x.is_aligned for tile in tiles for x in places.of(tile)
    )
    if op.guarded is None and is_aligned and chip.lists(type(op), dst.element):
        _guard(op, b, free_bytes.get(op, _SEARCH_BYTES) >= _SEARCH_BYTES)
    else:
        op.expand(b)


@singledispatch
def _guard(op: pto.SortOp, b: TileBuilder, has_room: bool) -> None:
    op.expand(b)


@_guard.register
def _guard_sort(op: pto.TSort32Op, b: TileBuilder, has_room: bool) -> None:
    source, indices = op.sources
    (rows, cols), per_record = b.valid_shape(source), op.record_columns
    room, is_shared = tile_of(op.dst).cols // per_record, b.compare("eq", b.valid_shape(indices)[0], 1)
    widest = min(tile_of(source).cols, tile_of(indices).cols, room) // RUN_LENGTH * RUN_LENGTH
    whole = b.mul(b.div(b.minimum(cols, widest), RUN_LENGTH), RUN_LENGTH)
    rest = b.minimum(b.sub(cols, whole), RUN_LENGTH)

    def sort() -> None:
        unsigned = b.bitcast(indices, U32)
        with counting(b, rows) as row:
            index_row = b.select(is_shared, 0, row)
            for start in range(0, widest, MAX_REPEATS * RUN_LENGTH):
                width = min(widest - start, MAX_REPEATS * RUN_LENGTH)
                count = _in_runs(b, b.minimum(b.maximum(b.sub(whole, start), 0), width))
                scores, numbers = (
                    _line(b, source, row, start, width, count),
                    _line(b, unsigned, index_row, start, width, count),
                )
                records = _line(b, op.dst, row, start * per_record, width * per_record, b.mul(count, per_record))
                _instruction(b, pto.TSort32Op([scores, numbers], records))
            if (has_rest := b.both(b.compare("sgt", rest, 0), b.compare("slt", whole, room))) is not False:
                with b.when(has_rest):
                    _sort_last_run(b, op, unsigned, (row, index_row), whole, rest)

    b.branch(b.either(_has_nan(b, source, has_room), _has_minus_zero(b, source, has_room)), lambda: op.expand(b), sort)


def _in_runs(b: TileBuilder, count: Index) -> Index:
    """A multiple of the run length, in a form that shows it."""
    return b.mul(b.div(count, RUN_LENGTH), RUN_LENGTH)


def _sort_last_run(
    b: TileBuilder, op: pto.TSort32Op, indices: SSAValue, rows: tuple[Index, Index], start: Index, count: Index
) -> None:
    """A short run is filled with scores that come last, even after an equal one, and sorted in tiles of its own."""
    element, run = tile_of(op.dst).element, list[SSAValue]()
    for tile, row, filler in zip((op.ins[0], indices), rows, (float("-inf"), U32.highest), strict=True):
        run.append(b.compute(pto.TExpandSOp, [filler], b.tile(tile_of(tile).element, (1, RUN_LENGTH))))
        b.compute(pto.TExtractOp, [tile, b.index(row), b.index(start)], _line(b, run[-1], 0, 0, RUN_LENGTH, count))
    _instruction(b, pto.TSort32Op(run, records := b.tile(element, (1, RUN_LENGTH * op.record_columns))))
    words = record_words(b, op.dst, rows[0])
    kept = b.minimum(b.mul(count, 2), b.sub(tile_of(words).cols, b.mul(start, 2)))
    b.compute(
        pto.TInsertOp,
        [_line(b, record_words(b, records, 0), 0, 0, 2 * RUN_LENGTH, kept), b.index(0), b.index(b.mul(start, 2))],
        words,
    )


@_guard.register
def _guard_merge(op: pto.TMrgSortOp, b: TileBuilder, has_room: bool) -> None:
    """The lists are sorted, so any NaN is at the head of one."""
    (_guard_lists if op.length is None else _guard_runs)(op, b, has_room)


def _guard_runs(op: pto.TMrgSortOp, b: TileBuilder, has_room: bool) -> None:
    source, (records, groups) = op.ins[0], op.runs_and_groups(b)
    rows, width = b.valid_shape(source)[0], min(tile_of(source).cols, tile_of(op.dst).cols)
    length, runs = b.mul(records, op.record_columns), b.mul(groups, MERGE_WAYS)
    cols = b.mul(runs, length)
    is_odd = b.compare("ne", b.rem(length, MERGE_LENGTH_STEP), 0)
    unfit = reduce(
        b.either, (is_odd, b.compare("sgt", records, MAX_MERGED_RECORDS), b.compare("sgt", groups, MAX_REPEATS))
    )
    if unfit is True:
        return op.expand(b)

    def merge() -> None:
        known = constant_of(length)
        given = b.insert(arith.IndexCastOp(b.index(length), i32)).result if known is None else b.constant(known, i32)
        with counting(b, rows) as row:
            _instruction(
                b, pto.TMrgSortOp([_line(b, source, row, 0, width, cols), given], _line(b, op.dst, row, 0, width, cols))
            )

    merged = b.subview(source, (0, 0), (tile_of(source).rows, width), (rows, cols))
    unfit = reduce(
        b.either, (unfit, _starts_with_nan(b, source, rows, runs, length), _has_minus_zero(b, merged, has_room))
    )
    b.branch(unfit, lambda: op.expand(b), merge)


def _guard_lists(op: pto.TMrgSortOp, b: TileBuilder, has_room: bool) -> None:
    (rows, cols), per_record = b.valid_shape(op.dst), op.record_columns
    parts = _parts(b, op)
    unfit = reduce(b.either, (b.compare("sgt", count, MAX_MERGED_RECORDS * per_record) for *_, count in parts))
    if unfit is True:
        return op.expand(b)

    def merge() -> None:
        with counting(b, rows) as row:
            lists = [_line(b, tile, row, start, width, count) for tile, start, width, count in parts]
            merged = pto.TMrgSortOp.of_lists(b, lists, _line(b, op.dst, row, 0, _most_columns(b, op.dst), cols))
            if (
                op.scratch is not None
                and (tmp := tile_of(op.scratch)).rows == 1
                and tmp.element is tile_of(op.dst).element
            ):
                merged.set_scratch(op.scratch)
            _instruction(b, merged)

    for source in op.sources:
        heads = b.minimum(b.div(b.valid_shape(source)[1], per_record), 1)
        unfit = reduce(
            b.either, (unfit, _starts_with_nan(b, source, rows, heads, 0), _has_minus_zero(b, source, has_room))
        )
    b.branch(unfit, lambda: op.expand(b), merge)


def _parts(b: TileBuilder, op: pto.TMrgSortOp) -> Sequence[tuple[SSAValue, int, int, Index]]:
    """Each list as its tile, its first column, its most columns and its valid ones. A long one may count as two."""
    parts: list[tuple[SSAValue, int, int, Index]] = []
    spare, cut = MERGE_WAYS - len(op.sources), _FIRST_PART * op.record_columns
    for source in op.sources:
        start, most = 0, _most_columns(b, source)
        count = b.mul(b.div(b.valid_shape(source)[1], op.record_columns), op.record_columns)
        while spare and most > MAX_MERGED_RECORDS * op.record_columns:
            parts.append((source, start, cut, b.minimum(count, cut)))
            spare, start, most, count = spare - 1, start + cut, most - cut, b.maximum(b.sub(count, cut), 0)
        parts.append((source, start, most, count))
    return parts


def _most_columns(b: TileBuilder, tile: SSAValue) -> int:
    """The whole blocks that the valid columns can reach."""
    type, known = tile_of(tile), constant_of(b.valid_shape(tile)[1])
    return min(padded(known, type.element), type.cols) if known else type.cols


def _line(b: TileBuilder, tile: SSAValue, row: Index, start: Index, width: int, count: Index) -> SSAValue:
    return b.subview(tile, (row, start), (1, width), (1, count))


def _instruction(b: TileBuilder, op: pto.SortOp) -> None:
    op.guarded = UnitAttr()
    b.insert(op)


def _is_nan(b: TileBuilder, score: SSAValue) -> SSAValue:
    return b.insert(arith.CmpfOp(score, score, "uno")).result


def _any(b: TileBuilder, count: Index, holds: Callable[[Index], Condition]) -> Condition:
    if (known := constant_of(count)) in (0, 1):
        return known == 1 and holds(0)

    def step(at: SSAValue, so_far: SSAValue) -> list[Index]:
        return [b.truth(b.either(so_far, holds(at)))]

    return b.index(b.fold(0, count, [b.truth(False)], step)[0])


def _starts_with_nan(b: TileBuilder, records: SSAValue, rows: Index, runs: Index, length: Index) -> Condition:
    return _any(b, rows, lambda row: _any(b, runs, lambda run: _is_nan(b, b.get(records, row, b.mul(run, length)))))


def _any_element(
    b: TileBuilder, tile: SSAValue, shape: tuple[Index, Index], holds: Callable[[SSAValue], Condition]
) -> Condition:
    return _any(b, shape[0], lambda row: _any(b, shape[1], lambda col: holds(b.get(tile, row, col))))


def _has_nan(b: TileBuilder, tile: SSAValue, has_room: bool) -> Condition:
    if not has_room:
        return _any_element(b, tile, b.valid_shape(tile), partial(_is_nan, b))
    type, rows = tile_of(tile), b.valid_shape(tile)[0]
    maxima = b.compute(pto.TRowMaxOp, [tile], _column(b, type.element, type.rows, rows))
    return _any(b, rows, lambda row: _is_nan(b, b.get(maxima, row, 0)))


def _column(b: TileBuilder, element: ElementType, most: int, rows: Index) -> SSAValue:
    return b.tile(element, (padded(most, element), 1), (rows, 1), Layout.COL_MAJOR)


def _has_minus_zero(b: TileBuilder, tile: SSAValue, has_room: bool) -> Condition:
    """Its bits are those of the least integer. To take an index or a subnormal for it only costs time."""
    (rows, cols), bits, most = b.valid_shape(tile), as_bits(b, tile), tile_of(tile).cols
    element = tile_of(bits).element
    if not has_room:
        minus_zero = b.constant(element.lowest, element.signless)
        return _any_element(b, bits, (rows, cols), lambda word: b.insert(arith.CmpiOp(word, minus_zero, "eq")).result)
    width = min(padded(most, element), _FOLDED_COLUMNS)
    least, whole = b.compute(pto.TExpandSOp, [0], b.tile(element, (1, width))), most - most % width

    def fold(row: Index, start: Index, size: int) -> None:
        count = b.minimum(b.maximum(b.sub(cols, start), 0), size)
        part = _line(b, least, 0, 0, size, count)
        b.compute(pto.TMinOp, [part, _line(b, bits, row, start, size, count)], part)

    with counting(b, rows) as row:
        if whole:
            with counting(b, whole, width) as start:
                fold(row, start, width)
        if whole < most:
            fold(row, whole, most - whole)
    # Only floats have a row minimum on every chip.
    numbers = b.compute(pto.TCvtOp, [least], b.tile(F32, (1, width)))
    lowest = b.get(b.compute(pto.TRowMinOp, [numbers], _column(b, F32, 1, 1)), 0, 0)
    return b.insert(arith.CmpfOp(lowest, b.constant(element.lowest, F32.signless), "oeq")).result
