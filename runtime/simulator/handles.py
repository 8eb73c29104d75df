"""The ops that make and query pointers, views and tile handles. None runs on a pipe."""

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Tile, tile_of
from ptoc.dialects.pto.chips.placement import ENDS_BY
from ptoc.runtime.simulator.global_memory import Pointer, View
from ptoc.runtime.simulator.tile_memory import Region, TileHandle


def function_of(op: Operation) -> Callable[..., Any] | None:
    """The function from `op`'s operands to its results, if it is one of these ops."""
    match op:
        case pto.AddPtrOp():
            return _moved
        case pto.MakeTensorViewOp():
            return _make_view
        case pto.PartitionViewOp():
            return _partition(op)
        case pto.ViewQueryOp():
            return _query(op)
        case pto.AllocTileOp():
            return _alloc(op)
        case pto.SubviewOp():
            return _subview(op)
        case pto.ReinterpretOp():
            return _reinterpret(op)
        case pto.SetValidShapeOp():
            return _set_valid_shape(op)
        case pto.GetValidShapeOp():
            return _valid_shape
        case _:
            return None


def _moved(pointer: Pointer, offset: int) -> Pointer:
    return Pointer(pointer.buffer, pointer.offset + offset)


def _make_view(pointer: Pointer, *extents: int) -> View:
    rank = len(extents) // 2
    return View(pointer, extents[:rank], extents[rank:])


def _partition(op: pto.PartitionViewOp) -> Callable[..., View]:
    rank = len(op.offsets)

    def partition(view: View, *extents: int) -> View:
        view = _of_rank(view, rank)
        offset = sum(index * stride for index, stride in zip(extents[:rank], view.strides, strict=True))
        return View(_moved(view.origin, offset), extents[rank:], view.strides)

    return partition


def _of_rank(view: View, rank: int) -> View:
    """A window keeps its source's axes, while its type may have dropped or added axes of size 1."""
    axes = [(1, 0)] * (rank - len(view.sizes)) + list(zip(view.sizes, view.strides, strict=True))
    while len(axes) > rank:
        axes.remove(min(axes, key=lambda axis: axis[0]))
    return View(view.origin, tuple(size for size, _ in axes), tuple(stride for _, stride in axes))


def _query(op: pto.ViewQueryOp) -> Callable[[View, int], int]:
    rank = len(pto.view_of(op.view).shape)

    def query(view: View, dimension: int) -> int:
        if not 0 <= dimension < rank:
            raise error_at(op, f"{op.name} asks for dimension {dimension} of a view of rank {rank}")
        view = _of_rank(view, rank)
        return (view.sizes if isinstance(op, pto.GetTensorViewDimOp) else view.strides)[dimension]

    return query


def _region(op: Operation, tile: Tile, address: int, pitch: int, rows: int, cols: int) -> Region:
    if not (0 <= rows <= tile.rows and 0 <= cols <= tile.cols):
        raise error_at(op, f"{op.name}: the valid shape {rows}x{cols} does not fit the tile's {tile.rows}x{tile.cols}")
    return Region(address, pitch, rows, cols)


def _stated_valid(tile: Tile) -> tuple[int, int]:
    rows, cols = tile.valid
    return tile.rows if rows is None else rows, tile.cols if cols is None else cols


def _alloc(op: pto.AllocTileOp) -> Callable[..., TileHandle]:
    if op.addr is None:
        raise error_at(op, "this tile has no address, so the module has not been scheduled")
    tile = tile_of(op.result)
    pitch, (rows, cols) = tile.pitch * tile.element.size, _stated_valid(tile)
    has_rows, has_cols = op.valid_row is not None, op.valid_col is not None
    ceiling = limit.value.data if isa(limit := op.attributes.get(ENDS_BY), IntegerAttr) else None

    def alloc(address: int, *valid: int) -> TileHandle:
        if ceiling is not None and address + tile.bytes > ceiling:
            raise error_at(
                op,
                f"this tile ends at byte {address + tile.bytes}, but the compiler's own tiles start at {ceiling}: "
                "it could not bound this address, and assumed that it stays below them",
            )
        return TileHandle(
            _region(op, tile, address, pitch, valid[0] if has_rows else rows, valid[-1] if has_cols else cols)
        )

    return alloc


def _subview(op: pto.SubviewOp) -> Callable[..., TileHandle]:
    tile = tile_of(op.result)

    def subview(parent: TileHandle, row: int, col: int, *valid: int) -> TileHandle:
        address, pitch, _, _ = parent.region
        line, along = (row, col) if tile.is_row_major else (col, row)
        start = address + line * pitch + along * tile.element.size
        return TileHandle(_region(op, tile, start, pitch, *(valid or _stated_valid(tile))))

    return subview


def _reinterpret(op: pto.ReinterpretOp) -> Callable[[TileHandle], TileHandle]:
    tile = tile_of(op.result)
    pitch, valid = tile.pitch * tile.element.size, _stated_valid(tile)
    return lambda source: TileHandle(Region(source.region.address, pitch, *valid))


def _set_valid_shape(op: pto.SetValidShapeOp) -> Callable[[TileHandle, int, int], None]:
    tile = tile_of(op.tile)

    def set_valid_shape(handle: TileHandle, rows: int, cols: int) -> None:
        handle.region = _region(op, tile, handle.region.address, handle.region.pitch, rows, cols)

    return set_valid_shape


def _valid_shape(handle: TileHandle) -> tuple[int, int]:
    return handle.region.rows, handle.region.cols
