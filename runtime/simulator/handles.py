"""The ops that make and query pointers, views and tile handles. None runs on a pipe."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Tile, tile_of
from ptoc.dialects.pto.analysis.places import CHECK_BOUNDS, ENDS_BY
from ptoc.dialects.pto.chips.cube import offset_faults
from ptoc.dialects.pto.handles import Numbers, ViewAxis, ViewRef
from ptoc.dialects.pto.types import in_blocks
from ptoc.runtime.simulator.global_memory import GlobalView
from ptoc.runtime.simulator.tile_memory import Region, TileHandle

_RESULTS_KEPT = 256
"""For each op. A loop gives it the same few operands again and again, so deriving its handle once pays."""


def function_of(op: Operation) -> Callable[..., Any] | None:
    """The function from `op`'s operands to its results, if it is one of these ops."""
    match op:
        case pto.ViewOp():
            return _view(op)
        case pto.ViewQueryOp():
            return partial(_query, op)
        case pto.AllocTileOp():
            return _alloc(op)
        case pto.TileAliasOp():
            region = lru_cache(_RESULTS_KEPT)(partial(_region, op))
            return lambda *operands: TileHandle(region(operands[0].region, *operands[1:]), operands[0].loan)
        case pto.SetValidShapeOp():
            return partial(_set_valid_shape, op)
        case pto.GetValidShapeOp():
            return _valid_shape
        case _:
            return None


def _integers(op: Operation, numbers: Sequence[int]) -> Numbers[int]:
    """`numbers` are the values of the operands after the first, which is a handle or an address."""
    values = dict(zip(op.operands[1:], numbers, strict=True))
    return Numbers(operator.add, operator.mul, values.__getitem__, addresses_bytes=True)


def _view(op: pto.ViewOp) -> Callable[..., GlobalView]:
    @lru_cache(_RESULTS_KEPT)
    def relative(axes: tuple[ViewAxis[int], ...], numbers: Sequence[int]) -> ViewRef[None, int]:
        return op.derive(_integers(op, numbers), ViewRef(None, 0, axes))

    def view(source: GlobalView, *numbers: int) -> GlobalView:
        _, offset, axes = relative(source.axes, numbers)
        return ViewRef(source.base, source.offset + offset, axes)

    return view


def _query(op: pto.ViewQueryOp, view: GlobalView, dimension: int) -> int:
    if not 0 <= dimension < len(choices := op.choices(view)):
        raise error_at(op, f"{op.name} asks for dimension {dimension} of a view of rank {len(choices)}")
    return choices[dimension]


def resized(op: Operation, tile: Tile, region: Region, rows: int, cols: int) -> Region:
    if not (0 <= rows <= tile.rows and 0 <= cols <= tile.cols):
        raise error_at(op, f"{op.name}: the valid shape {rows}x{cols} does not fit the tile's {tile.rows}x{tile.cols}")
    return Region(region.address, region.pitch, rows, cols, region.bounds)


def _region(op: pto.TileHandleOp, source: Region, *numbers: int) -> Region:
    n = _integers(op, numbers)
    if isinstance(op, pto.TileAliasOp):
        for fault in offset_faults([*map(n.of, op.origin)], tile_of(op.source).grain):
            raise error_at(op, f"{op.name}: {fault}")
    ref = op.derive(n, source.address, source.pitch)
    placed = Region(ref.start, ref.pitch, 0, 0, source.bounds)
    return resized(op, tile_of(op.result), placed, *map(n.of, op.valid_shape))


def _alloc(op: pto.AllocTileOp) -> Callable[..., TileHandle]:
    if op.addr is None:
        raise error_at(op, "this tile has no address, so the module has not been scheduled")
    size = tile_of(op.result).bytes
    ceiling = limit.value.data if isa(limit := op.attributes.get(ENDS_BY), IntegerAttr) else None

    @lru_cache(_RESULTS_KEPT)
    def region(address: int, *valid: int) -> Region:
        if ceiling is not None and address + size > ceiling:
            raise error_at(
                op,
                f"this tile ends at byte {address + size}, but the compiler's own tiles start at {ceiling}: "
                "it could not bound this address, and assumed that it stays below them",
            )
        bounds = range(address, address + in_blocks(size)) if CHECK_BOUNDS in op.attributes else None
        return _region(op, Region(address, 0, 0, 0, bounds), *valid)

    return lambda *operands: TileHandle(region(*operands))


def _set_valid_shape(op: pto.SetValidShapeOp, handle: TileHandle, rows: int, cols: int) -> None:
    tile = tile_of(op.tile)
    if any(stated not in (None, given) for stated, given in zip(tile.valid, (rows, cols), strict=True)):
        raise error_at(op, f"{op.name}: the valid shape {rows}x{cols} changes an extent that the tile's type states")
    handle.region = resized(op, tile, handle.region, rows, cols)


def _valid_shape(handle: TileHandle) -> tuple[int, int]:
    return handle.region.rows, handle.region.cols
