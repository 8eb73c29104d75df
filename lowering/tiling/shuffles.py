"""Emits the ops that transpose, split and interleave tiles. They move whole tiles, whatever part of them is valid."""

from collections.abc import Mapping
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips.rearranging import TRANSPOSED_ROWS
from ptoc.dialects.pto.types import round_up

_PATTERNS: Final = {(pattern.step, pattern.first): pattern for pattern in pto.MaskPattern}


def side_of_square(size: int) -> int:
    """Both extents of a tile that is transposed are multiples of this."""
    return max(TRANSPOSED_ROWS, pto.BLOCK_BYTES // size)


def has_pattern(step: int) -> bool:
    """Whether one instruction picks every `step`-th element."""
    return (step, 0) in _PATTERNS


def transpose(b: TileBuilder, source: SSAValue, dst: SSAValue) -> None:
    b.compute(pto.TTransOp, [_whole(b, source, tile_of(source).cols)], _whole(b, dst, tile_of(dst).cols))


def pick(b: TileBuilder, woven: SSAValue, step: int, phase: int, dst: SSAValue) -> None:
    """Fills `dst` with every `step`-th element, from `phase` on."""
    if has_pattern(step):
        b.insert(pto.TGatherPatternOp.of(_whole(b, woven), _whole(b, dst), _PATTERNS[step, phase]))
        return
    turned, strands = _strands(b, woven, step)
    side = side_of_square(tile_of(woven).element.size)
    b.compute(pto.TTransOp, [_whole(b, woven, step * side)], turned)
    b.compute(pto.TTransOp, [strands[phase]], _whole(b, dst, side))


def interleave(b: TileBuilder, parts: Mapping[int, SSAValue], woven: SSAValue) -> None:
    """The inverse of `pick`. A3 has no instruction for it, but rows can be interleaved by their pitch."""
    turned, strands = _strands(b, woven, len(parts))
    side = side_of_square(tile_of(woven).element.size)
    for phase, part in parts.items():
        b.compute(pto.TTransOp, [_whole(b, part, side)], strands[phase])
    b.compute(pto.TTransOp, [turned], _whole(b, woven, len(parts) * side))


def _strands(b: TileBuilder, woven: SSAValue, step: int) -> tuple[SSAValue, list[SSAValue]]:
    """A tile for the transpose of `woven`, cut in short rows. With it, for each phase, every `step`-th of its rows."""
    tile = tile_of(woven)
    side = side_of_square(tile.element.size)
    length = tile.rows * tile.cols // (step * side)
    pitch = round_up(length, side)
    turned = b.tile(tile.element, (step * side, pitch), (step * side, length))
    side_by_side = _whole(b, turned, step * pitch)
    return turned, [b.subview(side_by_side, (0, phase * pitch), (side, pitch), (side, length)) for phase in range(step)]


def _whole(b: TileBuilder, tile: SSAValue, width: int | None = None) -> SSAValue:
    """All the elements of `tile`, in rows of `width`, or else in one."""
    own = tile_of(tile)
    cols = width or own.rows * own.cols
    rows = own.rows * own.cols // cols
    whole = pto.Tile(own.element, rows, cols, rows, cols)
    return tile if whole == own else b.insert(pto.TReshapeOp(tile, whole.type)).result
