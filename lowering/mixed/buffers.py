"""Gives addresses to the memory that both halves of a kernel have to agree on."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import i32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import ReserveBufferOp, Space, tile_of
from ptoc.dialects.pto.analysis.flow import roots
from ptoc.dialects.pto.analysis.kinds import owner_of, tile_owners
from ptoc.dialects.pto.hardware import memory_of
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.ascend.functions import allocation_of, allocations


def place_buffers(functions: Sequence[FuncOp], groups: Iterable[Sequence[FuncOp]]) -> None:
    """Replaces the address of each reserved buffer by a constant. The functions of a group share their memory."""
    for group in groups:
        for op in _reservations(group):
            if op.base is None:
                size = max(op.size, _slot_bytes(op))
                op.with_keys({"size": size, "base": _lowest_gap(group, op.space, size, op)})
            op.with_keys({"auto": False})
    bases = {(each.sym_name.data, op.buffer_name): op.base for each in functions for op in _reservations([each])}
    for op in [op for function in functions for op in function.walk() if isinstance(op, pto.BufferOp)]:
        base = op.base if isinstance(op, ReserveBufferOp) else bases.get((_peer_of(op), op.buffer_name))
        if base is None:
            raise error_at(op, f"{op.name}: @{_peer_of(op)} reserves no buffer called '{op.buffer_name}'")
        if op.result.first_use is not None:
            op.result.replace_all_uses_with(Builder.before(op).constant(base, i32))
        if _peer_of(op):
            Rewriter.erase_op(op)


def place_shared_tiles(functions: Sequence[FuncOp]) -> None:
    """A tile that one core writes in another's memory needs its address before either core's tiles are planned."""
    for op in _shared_tiles(functions):
        if op.addr is None:
            b, tile = Builder.before(op), tile_of(op.result)
            address = b.constant(_lowest_gap(functions, tile.space, tile.bytes, op), i64)
            placed = b.insert(pto.AllocTileOp(tile.type, op.valid_row, op.valid_col, address))
            placed.result.name_hint = op.result.name_hint
            Rewriter.replace_op(op, [], placed.with_attributes(op.attributes).results)


def reserve_shared_tiles(kernel: pto.MixedKernel) -> None:
    """Their owner cannot tell from its own code when they are live."""
    halves = {pto.stated_kind(half): half for half in kernel.functions}
    spans = {span: op for op in _shared_tiles(kernel.functions) if (span := _span(op)) is not None}
    for (space, start, size), op in spans.items():
        b = Builder(InsertPoint.at_start(halves[owner_of(space)].body.block), op.location)
        b.insert(ReserveBufferOp(f"shared_{start}_{size}", size, space, start))


def take_slots_by_pointer(kernel: pto.MixedKernel) -> None:
    """A queue of tiles may name its slots by a view, of which only the start counts."""
    ops = [op for half in kernel.functions for op in half.walk()]
    of_tiles = {op.queue for op in ops if isinstance(op, pto.CopyingQueueOp) and not op.is_slot}
    for op in ops:
        if isinstance(op, pto.InitializePipeOp) and op.gm_slot_tensor is not None and op.queue in of_tiles:
            if any(isinstance(step, pto.QueueOp) and step.queue == op.queue and step.is_slot for step in ops):
                raise error_at(op, f"{op.name}: queue {op.queue} cannot pass both tiles and views")
            if not isinstance(view := op.gm_slot_tensor.owner, pto.MakeTensorViewOp):
                raise error_at(op, f"{op.name}: for tiles, a gm_slot_tensor has to come from pto.make_tensor_view")
            new = type(op).build(operands=[view.source, None, op.c2v_consumer_buf, op.v2c_consumer_buf])
            keys = {key: value for key, value in op.properties.items() if key not in new.properties}
            Builder.before(op).insert(new.with_keys(keys))
            Rewriter.erase_op(op)


def place_open_rings(kernel: pto.MixedKernel) -> None:
    """Chooses where a ring's slots are if a caller would say so at run time, and no tile's address could tell."""
    rings = {half: pto.rings_of(half) for half in kernel.functions}
    for key in dict.fromkeys(key for each in rings.values() for key in each):
        ends = {half: each[key] for half, each in rings.items() if key in each}
        if all(ring.has_slot_entries or ring.base is not None for ring in ends.values()):
            continue
        owner = kernel.cube if key[1].consumer is pto.KernelKind.CUBE else kernel.vector
        ring = ends.get(owner) or next(iter(ends.values()))
        if (base := ring.base) is None:
            space, size = ring.direction.space, ring.local_slots * ring.slot_size
            if any(op.addr is not None and tile_of(op.result).space is space for op in allocations(owner.walk())):
                continue
            base = _lowest_gap([owner], space, size, ring.declaration)
            b = Builder(InsertPoint.at_start(owner.body.block), ring.declaration.location)
            b.insert(ReserveBufferOp(f"slots_{ring.ready_flag}", size, space, base))
        for op in (each.declaration for each in ends.values()):
            position = -1 - (key[1] is pto.Direction.C2V and op.v2c_consumer_buf is not None)
            op.operands[len(op.operands) + position] = Builder.before(op).constant(base, i32)


def _peer_of(op: pto.BufferOp) -> str:
    return op.peer if isinstance(op, pto.ImportReservedBufferOp) else ""


def _reservations(functions: Iterable[FuncOp]) -> list[ReserveBufferOp]:
    return [op for function in functions for op in function.walk() if isinstance(op, ReserveBufferOp)]


def _slot_bytes(buffer: ReserveBufferOp) -> int:
    """What the queues that are given this buffer need."""
    users = (use.operation for use in buffer.result.uses)
    return max((op.slot_size * op.local_slots for op in users if isinstance(op, pto.InitializePipeOp)), default=0)


def _shared_tiles(functions: Iterable[FuncOp]) -> list[pto.AllocTileOp]:
    ops = (op for function in functions for op in function.walk() if isinstance(op, pto.CubeMoveOp))
    tiles = (root for op in ops if len(set(tile_owners(op.operands))) > 1 for root in roots(op.dst))
    return [op for tile in dict.fromkeys(tiles) if (op := allocation_of(tile)) is not None]


def _span(op: pto.AllocTileOp) -> tuple[Space, int, int] | None:
    """The space, the start and the size of a tile whose address is a constant."""
    tile, start = tile_of(op.result), None if op.addr is None else constant_of(op.addr)
    return None if start is None else (tile.space, start, tile.bytes)


def _lowest_gap(functions: Sequence[FuncOp], space: Space, size: int, user: Operation) -> int:
    spans = [(op.space, op.base, op.size) for op in _reservations(functions) if op.base is not None]
    spans += [span for function in functions for op in allocations(function.walk()) if (span := _span(op))]
    memory, free = memory_of(user, space), 0
    for start, taken in sorted((start, taken) for where, start, taken in spans if where is space):
        if start < free + size:
            free = max(free, round_up(start + taken, memory.alignment))
    if free + size > memory.size:
        raise error_at(user, f"{memory.name} overflows: it has no gap of {size} bytes, in {memory.size} in all")
    return free
