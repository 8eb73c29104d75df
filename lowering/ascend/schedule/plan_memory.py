"""The pass that gives every tile an address."""

from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.ascendc import is_launchable
from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.chips import Chip, Places
from ptoc.dialects.pto.chips.placement import ENDS_BY
from ptoc.errors import Note, PtoError
from ptoc.lowering.ascend.functions import TileFunctionPass
from ptoc.lowering.ascend.lifetimes import Buffer, Lifetimes
from ptoc.lowering.ascend.overlapping import loop_around
from ptoc.lowering.ascend.packing import peak
from ptoc.lowering.ascend.schedule.planning import copies_of, pieces_of, plan, shortest
from ptoc.lowering.ascend.schedule.slots import slot_of

_MOST_TILES_LISTED = 12
_LEAST_TAKEN_BYTES = 1 << 10


@dataclass(frozen=True)
class PlanMemory(TileFunctionPass):
    """Places tiles by their lifetimes, in the gaps between those that have addresses already."""

    name = "pto-plan-memory"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        lifetimes, addresses = _planned(function, chip)
        if not is_launchable(function) and not lifetimes.fixed:
            # The tiles of whoever calls a device function start at the bottom, so its own go to the top.
            rise = chip.budget_bytes - max((at + x.size * copies_of(x) for x, at in addresses.items()), default=0)
            addresses = {buffer: address + rise for buffer, address in addresses.items()}
        builder = Builder(InsertPoint.at_start(function.body.blocks[0]))
        for tile in lifetimes.ops:
            if isinstance(tile, pto.AllocTileOp) and tile.addr is None:
                builder.point, builder.location = InsertPoint.before(tile), tile.location
                buffer = lifetimes.by_tile.get(tile)
                address = builder.constant(0, i64) if buffer is None else _address(builder, buffer, addresses[buffer])
                placed = pto.AllocTileOp(tile_of(tile.result).type, tile.valid_row, tile.valid_col, address)
                builder.insert(placed.with_attributes(tile.attributes)).result.name_hint = tile.result.name_hint
                tile.result.replace_all_uses_with(placed.result)
                Rewriter.erase_op(tile)


def _planned(function: FuncOp, chip: Chip) -> tuple[Lifetimes, dict[Buffer, int]]:
    """A tile whose address nothing bounds leaves no gap, so the others take as little as they can from the top."""
    places, taken = Places(), _LEAST_TAKEN_BYTES
    lifetimes = Lifetimes(function, places, chip)
    for buffer in lifetimes.fixed:
        _check_fixed(buffer, chip)
    while (addresses := plan(lifetimes, chip.budget_bytes)) is None:
        if not lifetimes.unbounded or taken >= chip.budget_bytes:
            raise _overflow(lifetimes, chip)
        ceiling, taken = chip.budget_bytes - taken, 2 * taken
        lifetimes = Lifetimes(function, places, chip, ceiling)
        for tile in lifetimes.unbounded:
            tile.attributes[ENDS_BY] = IntegerAttr(ceiling, i64)
    return lifetimes, addresses


def _address(builder: Builder, buffer: Buffer, start: int) -> SSAValue:
    if copies_of(buffer) == 1 or not isinstance(loop := loop_around(buffer.tiles[0]), scf.ForOp):
        return builder.constant(start, i64)
    address = builder.add(start, builder.mul(slot_of(loop, builder), buffer.size))
    return builder.insert(arith.IndexCastOp(builder.index(address), i64)).result


def _check_fixed(buffer: Buffer, chip: Chip) -> None:
    for tile in buffer.tiles:
        size = tile_of(tile.result).bytes
        if tile.addr is not None and (start := constant_of(tile.addr)) is not None and start + size > chip.memory_bytes:
            raise error_at(
                tile,
                f"tile memory overflows: {start + size} bytes are needed for this tile of {size} bytes at address "
                f"{start}, and {chip.memory_bytes} are available on {chip.name}",
            )


def _overflow(lifetimes: Lifetimes, chip: Chip) -> PtoError:
    pieces = pieces_of(lifetimes, shortest)
    needed, moment = peak(list(set(pieces.values())))
    live = sorted((x for x in pieces if x.live[0] <= moment <= x.live[1]), key=lambda x: -x.size)
    notes = [Note(_describe(buffer), location_of(buffer.tiles[0])) for buffer in live[:_MOST_TILES_LISTED]]
    if rest := live[_MOST_TILES_LISTED:]:
        notes.append(Note(f"so are {len(rest)} more tiles, of {sum(buffer.size for buffer in rest)} bytes in all"))
    message = (
        f"tile memory overflows: {needed} bytes are needed here, and {chip.budget_bytes} are available on {chip.name}"
    )
    if needed <= chip.budget_bytes:
        message += ", but not in large enough gaps"
    return error_at(lifetimes.ops[moment], message, *notes)


def _describe(buffer: Buffer) -> str:
    tile = buffer.tiles[0]
    shape, hint = tile_of(tile.result), tile.result.name_hint
    name = f"{'a tile' if hint is None else f'%{hint}'} of {shape.rows}x{shape.cols}x{shape.element}"
    if tile.addr is not None and constant_of(tile.addr) is None:
        return f"{name} is live, and its address is not constant: it may be anywhere in {buffer.size} bytes"
    return f"{name} is live: {buffer.size} bytes" + ("" if buffer.address is None else f" at address {buffer.address}")
