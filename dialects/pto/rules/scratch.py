"""What PTOAS asks of each op's scratch tile."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F16, F32, I8, I16
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.broadcasts import RowBroadcastOp, TRowExpandDivOp
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.expectations import (
    exceeds,
    expect_element,
    expect_row_major,
    expect_valid,
    mismatch,
    spell,
)
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_REPEATS, REPEAT_BYTES
from ptoc.dialects.pto.masks import TSelOp, TSelSOp
from ptoc.dialects.pto.reductions import RowReductionOp, TColSumOp
from ptoc.dialects.pto.tile_scalar import TPowSOp, TRemSOp, TXorSOp
from ptoc.dialects.pto.tile_tile import TPowOp, TPReluOp, TRemOp, TRsqrtOp, TXorOp
from ptoc.dialects.pto.types import Extent, Tile, in_blocks, tile_of


@dataclass(frozen=True)
class Scratch:
    """The least that a scratch tile must be. A field that is left out asks for nothing."""

    element: ElementType | None = None
    element_size: int | None = None
    bytes: int = 0
    shape: tuple[int, int] = (1, 1)
    least_valid: tuple[Extent, Extent] = (None, None)
    exact_valid: tuple[Extent, Extent] = (None, None)
    is_row_major: bool = False
    is_optional: bool = False
    """The op has a form that works without it."""


def scratch_needed(op: TileOp, arch: Arch) -> Scratch | None:
    """What `op` needs of a scratch tile, or None if it would not use one."""
    if Access.SCRATCH not in op.FORM:
        return None
    dst, is_a5 = tile_of(op.dst), arch is Arch.A5
    match op:
        case TPowOp() | TPowSOp():
            return Scratch(bytes=0 if is_a5 else dst.bytes, exact_valid=dst.valid) if dst.element.is_float else None
        case TColSumOp():
            return _for_tree(tile_of(op.source)) if op.is_binary else None
        case _:
            return None if is_a5 else _needed_on_a3(op, dst)


def check_scratch(op: TileOp, arch: Arch, level: int | None) -> None:
    needed = scratch_needed(op, arch)
    if (scratch := op.scratch) is not None:
        _check_form(op, arch)
        if needed is not None:
            _check_tile(scratch, needed)
    elif isinstance(op, TRsqrtOp | TRowExpandDivOp) and op.is_high_precision:
        raise mismatch("a tmp for high_precision", "none")
    elif level == 3 and needed is not None and not needed.is_optional:
        raise mismatch("a tmp, which level3 does not add", "none")


def _needed_on_a3(op: TileOp, dst: Tile) -> Scratch | None:
    rows, cols = dst.valid
    match op:
        case TXorOp():
            return Scratch(dst.element, bytes=dst.bytes, exact_valid=dst.valid, is_row_major=True)
        case TXorSOp():
            return Scratch(dst.element, bytes=dst.bytes, is_row_major=True)
        case TRemOp():
            return Scratch(dst.element, least_valid=(2, cols))
        case TRemSOp():
            return Scratch(dst.element, least_valid=(1, cols))
        case TPReluOp():
            return Scratch(element_size=1, shape=((rows or 0) + 1, 1), least_valid=(None, -(-(cols or 0) // 8)))
        case TSelOp():
            return Scratch(element_size=4, bytes=16 if dst.element.size == 2 else 8)
        case TSelSOp():
            return Scratch(dst.element, bytes=tile_of(op.sources[1]).cols * dst.element.size)
        case TRsqrtOp():
            return Scratch(bytes=BLOCK_BYTES, is_optional=True)
        case RowReductionOp():
            return Scratch(dst.element, bytes=BLOCK_BYTES)
        case RowBroadcastOp():
            repeats = 32 if rows is None else 30 if rows >= 256 else -(-rows // 8)
            return Scratch(dst.element, bytes=repeats * REPEAT_BYTES, is_optional=True)
        case TCvtOp():
            return _for_wrapping(tile_of(op.ins[0]), dst) if not op.function.saturate else None
        case _:
            return None


def _for_tree(source: Tile) -> Scratch:
    rows, cols = source.valid_rows or 0, source.valid_cols or 0
    return Scratch(source.element, bytes=-(-rows // 2) * cols * source.element.size, shape=(1, cols))


def _for_wrapping(source: Tile, dst: Tile) -> Scratch | None:
    """These conversions go through i32, a repeat at a time or, for the ragged end of f32 rows, all rows at once."""
    if (source.element, dst.element) not in ((F32, I16), (F16, I16), (F16, I8)):
        return None
    rows, cols = (extent or 0 for extent in dst.valid)
    if source.element is F16:
        width = min(cols, 64)
        return Scratch(bytes=max(in_blocks(4 * width), 128 + in_blocks(2 * width) if dst.element is I8 else 0))
    repeats, ragged = divmod(cols, 64)
    tail = (min(rows, MAX_REPEATS) - 1) * source.cols * 4 + in_blocks(4 * ragged) if rows and ragged else 0
    return Scratch(bytes=max(min(repeats, MAX_REPEATS) * REPEAT_BYTES, tail))


def _check_form(op: TileOp, arch: Arch) -> None:
    """Checks that `op` is in a form that takes a scratch tile at all."""
    is_a5 = arch is Arch.A5
    match op:
        case TPowOp() | TPowSOp() if not op.element.is_float:
            raise mismatch(f"no tmp for elements of type {op.element}", "one")
        case TColSumOp() if op.is_binary is None:
            raise mismatch("an isBinary attribute beside the tmp", "none")
        case TColSumOp() if op.is_binary:
            _expect_static(op.source)
        case TPReluOp() if not is_a5:
            _expect_static(op.dst)
        case RowBroadcastOp() if not is_a5 and all(tile_of(source).is_row_major for source in op.sources):
            raise mismatch(f"a col_major vector beside a tmp on {arch}", "row_major")
        case _:
            pass


def _expect_static(value: SSAValue) -> None:
    if None in (valid := tile_of(value).valid):
        raise mismatch("a static valid shape, to size the tmp by", spell(valid))


def _check_tile(value: SSAValue, needed: Scratch) -> None:
    tile = tile_of(value)
    if needed.element is not None:
        expect_element(value, needed.element, "tmp")
    if needed.element_size not in (None, tile.element.size):
        raise mismatch(f"a tmp with {needed.element_size}-byte elements", tile.element)
    if needed.is_row_major:
        expect_row_major(value, "tmp")
    expect_valid(value, needed.exact_valid, "tmp")
    if any(map(exceeds, needed.least_valid, tile.valid)):
        raise mismatch(f"a tmp with a valid shape of at least {spell(needed.least_valid)}", spell(tile.valid))
    if any(map(exceeds, needed.shape, tile.shape)):
        raise mismatch(f"a tmp with a physical shape of at least {spell(needed.shape)}", spell(tile.shape))
    if tile.bytes < needed.bytes:
        raise mismatch(f"a tmp of at least {needed.bytes} bytes", tile.bytes)
