"""The pass that gives every tile an address."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.ascendc import is_launchable
from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import Memory, core_of, tile_of
from ptoc.dialects.pto.analysis.places import ENDS_BY, Places
from ptoc.dialects.pto.chips import Chip
from ptoc.errors import Note, PtoError
from ptoc.lowering.ascend.functions import TileFunctionPass, allocations
from ptoc.lowering.ascend.lifetimes import Allocation, Lifetimes
from ptoc.lowering.ascend.packing import peak
from ptoc.lowering.ascend.pipelining import enclosing_loop
from ptoc.lowering.ascend.schedule.planning import live_range, pieces_of, plan
from ptoc.lowering.ascend.schedule.slots import slot_of

_MOST_TILES_LISTED = 12
_LEAST_TAKEN_BYTES = 1 << 10


@dataclass(frozen=True)
class PlanMemory(TileFunctionPass):
    """Places tiles by their live ranges, in the gaps between those that have addresses already."""

    name = "pto-plan-memory"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        core, places = core_of(function), Places()
        starts: dict[pto.AllocTileOp, tuple[Allocation, int]] = {}
        for space in core.memories:
            lifetimes, addresses = _planned(
                partial(Lifetimes, function, places, core, space), chip, _only_sorts(function, chip)
            )
            rise = 0
            if not is_launchable(function) and not lifetimes.fixed:
                # The tiles of whoever calls a device function start at the bottom, so its own go to the top.
                ends = (address + buffer.size * buffer.copies for buffer, address in addresses.items())
                rise = lifetimes.memory.budget - max(ends, default=0)
            starts |= {buffer.tiles[0]: (buffer, address + rise) for buffer, address in addresses.items()}
        builder = Builder(InsertPoint.at_start(function.body.blocks[0]))
        for tile in allocations(function.walk()):
            if (space := tile_of(tile.result).space) not in (core.memories if tile.addr is None else core.spaces):
                raise error_at(tile, f"the core that runs this function on {chip.name} has no {space} memory")
            if tile.addr is None:
                builder.point, builder.location = InsertPoint.before(tile), tile.location
                address = _address(builder, *starts[tile]) if tile in starts else builder.constant(0, i64)
                placed = pto.AllocTileOp(tile_of(tile.result).type, tile.valid_row, tile.valid_col, address)
                builder.insert(placed.with_attributes(tile.attributes)).result.name_hint = tile.result.name_hint
                tile.result.replace_all_uses_with(placed.result)
                Rewriter.erase_op(tile)


def _only_sorts(function: FuncOp, chip: Chip) -> bool:
    """Such a kernel leaves the memory above the budget unused, and cannot do with less by working in place."""
    ops = [op for op in function.walk() if isinstance(op, pto.TileOp | CallOp) and not isinstance(op, pto.TransferOp)]
    is_closed = is_launchable(function) and not chip.spills_above_budget
    return is_closed and bool(ops) and all(isinstance(op, pto.SortOp) for op in ops)


def _planned(
    analyse: Callable[[int | None], Lifetimes], chip: Chip, may_fill: bool
) -> tuple[Lifetimes, dict[Allocation, int]]:
    """A tile with an unbounded address leaves no gap, so the others take as little as they can from the top."""
    lifetimes = analyse(None)
    for buffer in lifetimes.fixed:
        _check_fixed(buffer, lifetimes.memory, chip)
    budget, usable = lifetimes.memory.budget, lifetimes.usable_bytes
    if not lifetimes.unbounded or usable == budget:
        # A device function keeps its tiles together, since its caller needs the rest.
        has_banks = lifetimes.space is pto.Space.VEC and is_launchable(lifetimes.function)
        # Only Ascend C needs the scratch gap, and it may find a gap elsewhere.
        for limit in dict.fromkeys((usable, budget, lifetimes.memory.size if may_fill else budget)):
            if (addresses := plan(lifetimes, limit, chip.rates.banks if has_banks else None)) is not None:
                return lifetimes, addresses
    taken = _LEAST_TAKEN_BYTES
    while lifetimes.unbounded and taken < usable:
        ceiling, taken = usable - taken, 2 * taken
        lifetimes = analyse(ceiling)
        for tile in lifetimes.unbounded:
            tile.attributes[ENDS_BY] = IntegerAttr(ceiling, i64)
        if (addresses := plan(lifetimes, usable)) is not None:
            return lifetimes, addresses
    raise _overflow(lifetimes, chip)


def _address(builder: Builder, buffer: Allocation, start: int) -> SSAValue:
    if buffer.copies == 1 or not isinstance(loop := enclosing_loop(buffer.tiles[0]), scf.ForOp):
        return builder.constant(start, i64)
    address = builder.add(start, builder.mul(slot_of(loop, builder), buffer.size))
    return builder.insert(arith.IndexCastOp(builder.index(address), i64)).result


def _check_fixed(buffer: Allocation, memory: Memory, chip: Chip) -> None:
    for tile in buffer.tiles:
        size = tile_of(tile.result).bytes
        if tile.addr is not None and (start := constant_of(tile.addr)) is not None and start + size > memory.size:
            raise error_at(
                tile,
                f"{memory.name} overflows: {start + size} bytes are needed for this tile of {size} bytes at address "
                f"{start}, and {memory.size} are available on {chip.name}",
            )
    if buffer.reserved_by is not None and (end := (buffer.address or 0) + buffer.size) > memory.size:
        found = f"these slots end at byte {end}, and {memory.size} are available on {chip.name}"
        raise error_at(buffer.reserved_by, f"{memory.name} overflows: {found}")


def _overflow(lifetimes: Lifetimes, chip: Chip) -> PtoError:
    memory, pieces = lifetimes.memory, pieces_of(lifetimes, live_range)
    needed, moment = peak(list(set(pieces.values())))
    live = sorted((x for x in pieces if x.live[0] <= moment <= x.live[1]), key=lambda x: -x.size)
    notes = [
        Note(_describe(buffer), location_of(buffer.reserved_by or buffer.tiles[0]))
        for buffer in live[:_MOST_TILES_LISTED]
    ]
    if rest := live[_MOST_TILES_LISTED:]:
        notes.append(Note(f"so are {len(rest)} more tiles, of {sum(buffer.size for buffer in rest)} bytes in all"))
    message = (
        f"{memory.name} overflows: {needed} bytes are needed here, and {memory.budget} are available on {chip.name}"
    )
    if needed <= memory.budget:
        message += ", but not in large enough gaps"
    return error_at(lifetimes.ops[moment], message, *notes)


def _describe(buffer: Allocation) -> str:
    if buffer.reserved_by is not None:
        return f"{buffer.size} bytes at address {buffer.address} are set aside for another core to fill"
    tile = buffer.tiles[0]
    shape, hint = tile_of(tile.result), tile.result.name_hint
    name = f"{'a tile' if hint is None else f'%{hint}'} of {shape.rows}x{shape.cols}x{shape.element}"
    if tile.addr is not None and constant_of(tile.addr) is None:
        return f"{name} is live, and its address is not constant: it may be anywhere in {buffer.size} bytes"
    return f"{name} is live: {buffer.size} bytes" + ("" if buffer.address is None else f" at address {buffer.address}")
