"""What PTOAS asks of addresses, windows and transfers, as far as constants show it."""

import math
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.expectations import called, exceeds, mismatch, spell
from ptoc.dialects.pto.hardware import BLOCK_BYTES, BOX_ROWS, MAX_COPY_ROWS, Space
from ptoc.dialects.pto.irregular import TExtractOp, TFillPadOp
from ptoc.dialects.pto.movement import TLoadOp, TStoreOp
from ptoc.dialects.pto.tiles import AllocTileOp, SetValidShapeOp, SubviewOp
from ptoc.dialects.pto.types import BoxLayout, Extent, tile_of
from ptoc.dialects.pto.views import PartitionViewOp, view_of


def check_alloc(op: AllocTileOp, arch: Arch, level: int | None) -> None:
    tile = tile_of(op.result)
    line, length = ("row", tile.cols) if tile.is_row_major else ("column", tile.rows)
    if tile.box is BoxLayout.NONE_BOX and length * tile.element.size % BLOCK_BYTES:
        found = f"{length * tile.element.size} bytes ({length} of {tile.element})"
        raise mismatch(f"each {line} to be a multiple of {BLOCK_BYTES} bytes", found)
    height, width = tile.box_shape
    if tile.cols % width or (tile.rows % height and tile.rows != 1 and tile.space is not Space.VEC):
        raise mismatch(f"whole boxes of {height}x{width}", spell(tile.shape))
    _check_valid_extents(op.result, (op.valid_row, op.valid_col))
    if level is not None and (op.addr is None) == (level == 3):
        raise mismatch("an addr at level3", "none") if level == 3 else mismatch(f"no addr at level{level}", "one")
    address = None if op.addr is None else constant_of(op.addr)
    step = BOX_ROWS * BLOCK_BYTES if tile.space in (Space.LEFT, Space.RIGHT, Space.ACC) else BLOCK_BYTES
    if address is not None and (address < 0 or address % step):
        raise mismatch(f"an addr that is a multiple of {step}, from 0 up", address)


def check_set_valid_shape(op: SetValidShapeOp, arch: Arch, level: int | None) -> None:
    if isinstance(op.tile, BlockArgument) and isinstance(op.tile.block.parent_op(), FuncOp):
        raise mismatch("a tile of this function's own", f"{called(op.tile, 'one')}, which is an argument")
    _check_valid_extents(op.tile, (op.valid_row, op.valid_col))


def check_subview(op: SubviewOp, arch: Arch, level: int | None) -> None:
    _check_offsets((op.row, op.col))
    given, stated = tuple(constant_of(extent) for extent in op.valid), tile_of(op.result).valid
    if given and given != stated:
        _check_valid_extents(op.result, op.valid)
        raise mismatch(f"a result with the valid shape {spell(given)}", spell(stated))


def check_partition_view(op: PartitionViewOp, arch: Arch, level: int | None) -> None:
    sizes = [constant_of(size) for size in op.sizes]
    if any(size is not None and size <= 0 for size in sizes):
        raise mismatch("sizes of at least 1", spell(sizes))
    check_window(op.offsets, sizes, view_of(op.source).shape)


def check_extract(op: TExtractOp, arch: Arch, level: int | None) -> None:
    check_window(op.ins[1:], tile_of(op.dst).valid, tile_of(op.ins[0]).shape)


def check_fill_pad(op: TFillPadOp, arch: Arch, level: int | None) -> None:
    source, dst = tile_of(op.ins[0]).shape, tile_of(op.dst).shape
    if any(map(exceeds, source, dst)):
        raise mismatch(f"a dst of at least the source's physical shape {spell(source)}", spell(dst))


def check_load(op: TLoadOp, arch: Arch, level: int | None) -> None:
    tile = tile_of(op.tile)
    if arch is not Arch.A5 and tile.is_row_major and exceeds(tile.valid_rows, MAX_COPY_ROWS):
        raise mismatch(f"at most {MAX_COPY_ROWS} rows on {arch}", tile.valid_rows)


def check_store(op: TStoreOp, arch: Arch, level: int | None) -> None:
    valid, window = tile_of(op.tile).valid, view_of(op.window).shape
    stored, room = (math.prod(extent or 0 for extent in shape) for shape in (valid, window))
    if stored and room and stored != room:
        raise mismatch(f"a window of {stored} elements, like the valid {spell(valid)}", f"{room} ({spell(window)})")


def _check_valid_extents(tile: SSAValue, extents: Sequence[SSAValue | None]) -> None:
    shape = tile_of(tile).shape
    for what, extent, size in zip(("rows", "columns"), extents, shape, strict=True):
        if extent is not None and (count := constant_of(extent)) is not None and not 0 <= count <= size:
            raise mismatch(f"0 to {size} valid {what}", count)


def _check_offsets(offsets: Sequence[SSAValue]) -> None:
    for offset in map(constant_of, offsets):
        if offset is not None and offset < 0:
            raise mismatch("offsets of at least 0", offset)


def check_window(offsets: Sequence[SSAValue], sizes: Sequence[Extent], whole: Sequence[Extent]) -> None:
    _check_offsets(offsets)
    ends = [(constant_of(offset) or 0) + (size or 0) for offset, size in zip(offsets, sizes, strict=True)]
    for axis, (end, extent) in enumerate(zip(ends, whole, strict=True)):
        if exceeds(end, extent):
            raise mismatch(f"a window within the source's {spell(whole)}", f"one that reaches {end} on axis {axis}")
