"""The live range of each tile of a function. Time counts ops in the order in which they are printed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import Core, Pipe, Space, tile_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.pipelining import DOUBLE_BUFFERED, Pipelining, enclosing_loop
from ptoc.lowering.ascend.scratch_gap import reserved_bytes
from ptoc.lowering.ascend.sections import INLINED, enclosing_home_pipe, has_own_flags, scope_of
from ptoc.lowering.ascend.shared_bytes import SHARED_SPACES, reserved_in

Interval = tuple[int, int]
"""The first and the last moment."""


@dataclass(eq=False)
class Allocation:
    """The memory of a tile that has no address, or of all tiles whose given addresses overlap."""

    tiles: list[pto.AllocTileOp]
    size: int
    live: Interval
    address: int | None = None
    pipes: set[Pipe] = field(default_factory=set[Pipe])
    is_carried: bool = False
    """Control flow passes its handle on."""
    reserved_by: Operation | None = None
    """What sets it aside for another core, if it is no tile."""

    @property
    def copies(self) -> int:
        return 2 if DOUBLE_BUFFERED in self.tiles[0].attributes else 1

    def cover(self, interval: Interval) -> None:
        self.live = min(self.live[0], interval[0]), max(self.live[1], interval[1])


class Lifetimes:
    """The allocations of a function in one space. A tile with an unbounded address is assumed to end by `ceiling`."""

    def __init__(
        self, function: func.FuncOp, places: Places, core: Core, space: Space, ceiling: int | None = None
    ) -> None:
        self.function, self.places, self.space = function, places, space
        self.memory, self._copy_pipes = core.memories[space], core.copy_pipes
        self._ceiling = self.memory.size if ceiling is None else ceiling
        self.unbounded: list[pto.AllocTileOp] = []
        self.ops = list(function.walk())
        self.time = {op: moment for moment, op in enumerate(self.ops)}
        self._has_own_flags, self._pipelining = cache(has_own_flags), Pipelining()
        self.by_tile: dict[pto.AllocTileOp, Allocation] = {}
        for op in self.ops:
            for handle in _touched(op, space):
                for place in places.of(handle):
                    if (tile := allocation_of(place.root)) is not None:
                        self._add_use(tile, op, place.is_carried)
        for tile, buffer in self.by_tile.items():
            self._prevent_reuse(tile, buffer)
        self.planned = [buffer for buffer in self.by_tile.values() if buffer.address is None]
        reserved = [
            Allocation([], len(each.span), self.interval(function), each.span.start, reserved_by=each.op)
            for each in (reserved_in(function, self.ops) if space in SHARED_SPACES else ())
            if each.space is space
        ]
        self.fixed = _merged([*reserved, *(buffer for buffer in self.by_tile.values() if buffer.address is not None)])

    @cached_property
    def usable_bytes(self) -> int:
        """The budget, less the room for the scratch gap."""
        return self.memory.budget - (reserved_bytes(self.ops) if self.space is Space.VEC else 0)

    def interval(self, op: Operation) -> Interval:
        last = op
        while inner := [block.last_op for region in last.regions for block in region.blocks if block.last_op]:
            last = inner[-1]
        return self.time[op], self.time[last]

    def gains_from_double_buffering(self, buffer: Allocation) -> bool:
        """Whether a copy could fill or empty it while another pipe works on it for another iteration."""
        tile, is_copied = buffer.tiles[0], not buffer.pipes.isdisjoint(self._copy_pipes)
        if buffer.is_carried or len(buffer.pipes) < 2 or not is_copied or (loop := enclosing_loop(tile)) is None:
            return False
        return not self._has_own_flags(scope_of(tile)) and self._pipelining.can_pipeline(loop)

    def stall_free_range(self, buffer: Allocation) -> Interval:
        """A live range that is so long that reusing its memory makes no pipe wait for another."""
        if buffer.address is not None:
            return self.interval(self.function)
        tile = buffer.tiles[0]
        if buffer.pipes == {Pipe.V}:
            return buffer.live
        loop = enclosing_loop(tile)
        first, last = self.interval(loop if loop and self._pipelining.can_pipeline(loop) else tile.parent_op() or tile)
        return min(first, buffer.live[0]), max(last, buffer.live[1])

    def _add_use(self, tile: pto.AllocTileOp, user: Operation, is_carried: bool) -> None:
        if tile not in self.by_tile:
            self.by_tile[tile] = self._allocate(tile, self.time[user])
        buffer = self.by_tile[tile]
        buffer.pipes.add(user.pipe if isinstance(user, pto.PipeOp) else Pipe.ALL)
        buffer.is_carried |= is_carried
        # Contents last from one iteration to the next, unless the tile is allocated in each. An inlined callee may
        # have flags of its own, which would not order two of the caller's tiles that shared memory.
        is_loop_carried = is_carried or tile.addr is not None
        widest: Operation = user
        around = user.parent_op()
        while around is not None and (is_loop_carried or around is not tile.parent_op()):
            if isinstance(around, scf.ForOp | scf.WhileOp) or INLINED in around.attributes:
                widest = around
            around = around.parent_op()
        buffer.cover(self.interval(widest))

    def _allocate(self, tile: pto.AllocTileOp, moment: int) -> Allocation:
        size, alignment = tile_of(tile.result).bytes, self.memory.alignment
        size += -size % alignment
        if tile.addr is None:
            return Allocation([tile], size, (moment, moment))
        low, high, _ = range_of(tile.addr)
        start = max(low, 0)
        if low == high or high + size <= self.memory.size:
            return Allocation([tile], high + size - start, (moment, moment), start)
        self.unbounded.append(tile)
        return Allocation([tile], max(self._ceiling - start, size), (moment, moment), start)

    def _prevent_reuse(self, tile: pto.AllocTileOp, buffer: Allocation) -> None:
        """A user's flags do not allow for reused memory. Only the scratch of expanded vector ops may be reused."""
        scope = scope_of(tile)
        if not self._has_own_flags(scope):
            return
        if enclosing_home_pipe(tile) is not Pipe.V:
            buffer.cover(self.interval(scope))


def _touched(op: Operation, space: Space) -> Iterator[SSAValue]:
    if isinstance(op, pto.PipeOp | func.CallOp | func.ReturnOp):
        yield from (operand for operand in op.operands if pto.space_of(operand) == space)


def _merged(buffers: list[Allocation]) -> list[Allocation]:
    """Tiles that share bytes pass data on through them, so they share one live range."""
    merged: list[Allocation] = []
    for buffer in sorted(buffers, key=lambda each: each.address or 0):
        start, previous_start = buffer.address or 0, (merged[-1].address or 0) if merged else 0
        if merged and start < previous_start + merged[-1].size:
            merged[-1].tiles += buffer.tiles
            merged[-1].size = max(merged[-1].size, start + buffer.size - previous_start)
            merged[-1].cover(buffer.live)
            merged[-1].reserved_by = merged[-1].reserved_by or buffer.reserved_by
        else:
            merged.append(buffer)
    return merged
