"""What PTOAS asks of gathers, scatters, transposes, joins, counts and partial ops."""

from xdsl.ir import SSAValue

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements import types as t
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.attributes import CmpMode
from ptoc.dialects.pto.base import TileOp
from ptoc.dialects.pto.expectations import (
    called,
    differ,
    exceeds,
    expect_element,
    expect_row_major,
    expect_shape,
    expect_valid,
    is_no_op,
    mismatch,
    spell,
)
from ptoc.dialects.pto.gathers import (
    PatternOp,
    TGatherCompareOp,
    TGatherOp,
    TGatherPatternOp,
    TScatterOp,
    TScatterPatternOp,
)
from ptoc.dialects.pto.generators import TCiOp, TTriOp
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_REPEATS
from ptoc.dialects.pto.partial import PartialOp, TPartMaxOp, TPartMinOp
from ptoc.dialects.pto.rearranging import TConcatOp, TInsertOp, TTransOp
from ptoc.dialects.pto.types import tile_of

Types = frozenset[ElementType]

_8, _16, _32 = (frozenset(type for type in t.INTEGERS if type.bits == bits) for bits in (8, 16, 32))
_USUAL = _16 | _32 | {t.F32, t.F16}
_MOST = _USUAL | _8 | {t.BF16}


def check_count(op: TCiOp, arch: Arch, level: int | None) -> None:
    dst = tile_of(op.dst)
    _expect_types(op.dst, "dst", arch, _16 | _32)
    if ElementType.find(found := op.ins[0].type) is not dst.element:
        raise mismatch(f"a start of type {dst.element}, like dst's elements", found)
    if dst.cols == 1:
        raise mismatch("a dst of more than one column", spell(dst.shape))
    if arch is not Arch.A5 and op.scratch is not None:
        if (element := tile_of(op.scratch).element).size != 4:
            raise mismatch(f"a tmp with 4-byte elements on {arch}", element)
        _expect_scratch_bytes(op.scratch, 1792 if dst.element.size == 2 else 768)


def check_triangle(op: TTriOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.dst, "dst", arch, _USUAL, _MOST)


def check_gather(op: TGatherOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.dst, "dst", arch, _USUAL, _USUAL | _8)
    _expect_types(op.indices, "the indices", arch, _32, _16 | _32)
    for tile in (op.dst, op.indices):
        _expect_full_rows(tile)
    if arch is Arch.A5:
        return
    if op.scratch is not None:
        expect_element(op.scratch, tile_of(op.indices).element, "tmp")
        expect_valid(op.scratch, tile_of(op.indices).valid, "tmp")
    elif level == 3:
        raise mismatch("a tmp, which level3 does not add", "none")


def check_gather_pattern(op: TGatherPatternOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.ins[0], "the source", arch, _MOST - _8, _MOST)
    _expect_full_rows(op.dst)
    _check_pattern(op, op.ins[0], op.dst)


def check_gather_compare(op: TGatherCompareOp, arch: Arch, level: int | None) -> None:
    on_a3 = _USUAL - (_16 if op.mode is CmpMode.EQ else _16 | _32)
    _expect_types(op.ins[0], "the source", arch, on_a3, _USUAL | _8)
    for result in op.outs:
        _expect_types(result, "a result", arch, _32)


def check_scatter(op: TScatterOp, arch: Arch, level: int | None) -> None:
    source, dst = tile_of(op.ins[0]), tile_of(op.dst)
    _expect_types(op.dst, "dst", arch, _MOST)
    _expect_types(op.indices, "the indices", arch, _32 if dst.element.size == 4 else _16)
    if any(map(exceeds, source.valid, dst.valid)):
        raise mismatch(f"a dst with at least the source's valid shape {spell(source.valid)}", spell(dst.valid))


def check_scatter_pattern(op: TScatterPatternOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.dst, "dst", arch, _MOST)
    _check_pattern(op, op.dst, op.ins[0])


def check_transpose(op: TTransOp, arch: Arch, level: int | None) -> None:
    source, dst = tile_of(op.ins[0]), tile_of(op.dst)
    _expect_types(op.dst, "dst", arch, _MOST)
    if arch is not Arch.A5:
        expect_row_major(op.ins[0], "the source")
    if op.scratch is None:
        return
    expect_element(op.scratch, dst.element, "tmp")
    blocks, rest = divmod(source.pitch * source.element.size, BLOCK_BYTES)
    is_fast = dst.pitch % (32 if dst.element.size == 1 else 16) == 0 and not rest and blocks <= MAX_REPEATS
    _expect_scratch_bytes(op.scratch, source.bytes if is_fast and arch is not Arch.A5 else BLOCK_BYTES)


def check_concat(op: TConcatOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.dst, "dst", arch, _MOST)


def check_insert(op: TInsertOp, arch: Arch, level: int | None) -> None:
    _expect_types(op.dst, "dst", arch, t.FLOATS | _8, t.FLOATS | _8 | _32)


def check_partial(op: PartialOp, arch: Arch, level: int | None) -> None:
    dst = tile_of(op.dst)
    _expect_types(op.dst, "dst", arch, _USUAL, _MOST)
    if is_no_op(op.dst):
        return
    for source in op.ins:
        if any(map(exceeds, valid := tile_of(source).valid, dst.valid)):
            raise mismatch(f"{called(source)} to be within dst's valid shape {spell(dst.valid)}", spell(valid))
        if isinstance(op, TPartMaxOp | TPartMinOp):
            expect_shape(source, dst.shape)
    if arch is not Arch.A5 and all(any(map(differ, tile_of(source).valid, dst.valid)) for source in op.ins):
        found = " and ".join(spell(tile_of(source).valid) for source in op.ins)
        raise mismatch(f"a source with dst's valid shape {spell(dst.valid)} on {arch}", found)


def _check_pattern(op: PatternOp, spread: SSAValue, dense: SSAValue) -> None:
    _expect_row_major(op)
    rows, cols = (
        extent if extent is None or axis != op.axis else extent * op.pattern.step
        for axis, extent in enumerate(tile_of(dense).valid)
    )
    expect_valid(spread, (rows, cols), "dst" if spread is op.dst else "the source")


def _expect_row_major(op: TileOp) -> None:
    for tile in op.operands:
        expect_row_major(tile, "each tile")


def _expect_full_rows(value: SSAValue) -> None:
    if differ((tile := tile_of(value)).valid_cols, tile.cols):
        raise mismatch(f"all {tile.cols} columns of {called(value, 'a tile')} to be valid", tile.valid_cols)


def _expect_scratch_bytes(scratch: SSAValue, least: int) -> None:
    if (found := tile_of(scratch).bytes) < least:
        raise mismatch(f"a tmp of at least {least} bytes", found)


def _expect_types(value: SSAValue, role: str, arch: Arch, on_a3: Types, on_a5: Types | None = None) -> None:
    accepted, found = (on_a5 or on_a3) if arch is Arch.A5 else on_a3, tile_of(value).element
    if found not in accepted:
        names = ", ".join(str(type) for type in ElementType if type in accepted)
        hint = " (a5 accepts it)" if found in (on_a5 or ()) else ""
        raise mismatch(f"{called(value, role)} to have elements of type {names} on {arch}", f"{found}{hint}")
