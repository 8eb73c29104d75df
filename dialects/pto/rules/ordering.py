"""What PTOAS asks of sorts and arg reductions."""

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.arg_reductions import ArgReductionOp
from ptoc.dialects.pto.expectations import (
    called,
    differ,
    exceeds,
    expect_element,
    expect_row_major,
    expect_shape,
    expect_valid,
    mismatch,
    spell,
)
from ptoc.dialects.pto.hardware import BLOCK_BYTES, REPEAT_BYTES
from ptoc.dialects.pto.rules.element_types import check_element_type
from ptoc.dialects.pto.sorts import MERGE_LENGTH_STEP, RUN_LENGTH, TMrgSortOp, TSort32Op
from ptoc.dialects.pto.types import Tile, tile_of


def check_sort(op: TSort32Op, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    source = tile_of(op.ins[0])
    if op.scratch is None or arch is Arch.A5 or (source.valid_cols or 0) % RUN_LENGTH == 0:
        return
    if (found := tile_of(op.scratch).bytes) < source.bytes:
        raise mismatch(f"a tmp of at least the source's {source.bytes} bytes on {arch}", found)


def check_merge(op: TMrgSortOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    dst = tile_of(op.dst)
    for value in (*op.scores, op.dst, *filter(None, [op.scratch])):
        if (rows := tile_of(value).rows) != 1:
            raise mismatch(f"{called(value, 'each tile')} to have one row", rows)
    if op.length is not None:
        expect_shape(op.dst, tile_of(op.ins[0]).shape, "dst")
        if (length := constant_of(op.length) or 0) % MERGE_LENGTH_STEP:
            raise mismatch(f"a length that is a multiple of {MERGE_LENGTH_STEP}", length)
    elif op.scratch is not None:
        expect_element(op.scratch, dst.element, "tmp")
        least = max(dst.cols, sum(tile_of(source).valid_cols or 0 for source in op.sources))
        if (found := tile_of(op.scratch).cols) < least:
            raise mismatch(f"a tmp of at least {least} columns, for dst and for all lists together", found)


def check_arg_reduction(op: ArgReductionOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch, tile_of(op.source).element)
    source, dst = tile_of(op.source), tile_of(op.dst)
    expect_row_major(op.source)
    if dst.element.bits != 32:
        raise mismatch("a dst of i32 or ui32", dst.element)
    if 0 in source.valid:
        raise mismatch("a source that is not empty", spell(source.valid))
    expect_valid(op.dst, (source.valid_rows, 1) if op.AXIS == 1 else (1, source.valid_cols), "dst")
    if op.AXIS == 0:
        expect_row_major(op.dst, "dst")
    if op.scratch is not None and arch is not Arch.A5:
        expect_element(op.scratch, source.element, "tmp")
        _check_arg_scratch(tile_of(op.scratch), source, op.AXIS, arch)


def _check_arg_scratch(scratch: Tile, source: Tile, axis: int, arch: Arch) -> None:
    """It holds a value and a position for each repeat of a row, and then the values alone."""
    rows, cols = source.valid
    if cols is None or not any(map(differ, source.valid, scratch.valid)):
        return
    repeats, block = -(-cols * source.element.size // REPEAT_BYTES), BLOCK_BYTES // source.element.size
    if axis == 1 and repeats == 1:
        if exceeds(2 * (rows or 0), found := scratch.bytes // source.element.size):
            raise mismatch(f"a tmp with two elements for each of {rows} rows on {arch}", found)
        return
    least = rows if axis == 1 else 1, (-(-2 * repeats // block) + -(-repeats // block)) * block
    if any(map(exceeds, least, scratch.valid)):
        raise mismatch(f"a tmp with a valid shape of at least {spell(least)} on {arch}", spell(scratch.valid))
