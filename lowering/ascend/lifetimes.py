"""When each piece of a function's tile memory is in use. Time counts ops in the order in which they are printed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from xdsl.dialects import func, scf
from xdsl.ir import Operation, OpResult, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import Pipe, tile_of
from ptoc.dialects.pto.chips import Chip, Places
from ptoc.dialects.pto.chips.placement import span_of
from ptoc.dialects.pto.types import in_blocks
from ptoc.lowering.ascend.overlapping import Overlapping, loop_around
from ptoc.lowering.ascend.sections import INLINED, has_own_flags, home_pipe, scope_of

Interval = tuple[int, int]
"""The first and the last moment."""


@dataclass(eq=False)
class Buffer:
    """The memory of a tile that has no address, or of all tiles whose given addresses overlap."""

    tiles: list[pto.AllocTileOp]
    size: int
    live: Interval
    address: int | None = None
    pipes: set[Pipe] = field(default_factory=set[Pipe])
    is_carried: bool = False
    """Control flow passes its handle on."""

    def cover(self, interval: Interval) -> None:
        self.live = min(self.live[0], interval[0]), max(self.live[1], interval[1])


class Lifetimes:
    """The buffers of one function. A tile whose address nothing bounds is taken to end by `ceiling`."""

    def __init__(self, function: func.FuncOp, places: Places, chip: Chip, ceiling: int | None = None) -> None:
        self.function, self.places, self._chip = function, places, chip
        self._ceiling = chip.memory_bytes if ceiling is None else ceiling
        self.unbounded: list[pto.AllocTileOp] = []
        self.ops = list(function.walk())
        self.time = {op: moment for moment, op in enumerate(self.ops)}
        self._has_own_flags, self._overlapping = cache(has_own_flags), Overlapping()
        self.by_tile: dict[pto.AllocTileOp, Buffer] = {}
        for op in self.ops:
            for handle in _touched(op):
                for place in places.of(handle):
                    if isinstance(place.root, OpResult) and isinstance(tile := place.root.op, pto.AllocTileOp):
                        self._note(tile, op, place.is_carried)
        for tile, buffer in self.by_tile.items():
            self._keep_from_reuse(tile, buffer)
        self.planned = [buffer for buffer in self.by_tile.values() if buffer.address is None]
        self.fixed = _merged([buffer for buffer in self.by_tile.values() if buffer.address is not None])

    def interval(self, op: Operation) -> Interval:
        last = op
        while inner := [block.last_op for region in last.regions for block in region.blocks if block.last_op]:
            last = inner[-1]
        return self.time[op], self.time[last]

    def gains_from_second_buffer(self, buffer: Buffer) -> bool:
        """Whether a copy could fill or empty it while another pipe works on it for another iteration."""
        tile, is_copied = buffer.tiles[0], not buffer.pipes.isdisjoint((Pipe.MTE2, Pipe.MTE3))
        if buffer.is_carried or len(buffer.pipes) < 2 or not is_copied or (loop := loop_around(tile)) is None:
            return False
        return not self._has_own_flags(scope_of(tile)) and self._overlapping.overlaps(loop)

    def undisturbed(self, buffer: Buffer) -> Interval:
        """A longer lifetime, with which sharing its memory makes no pipe wait for another."""
        if buffer.address is not None:
            return self.interval(self.function)
        tile = buffer.tiles[0]
        if buffer.pipes == {Pipe.V}:
            return buffer.live
        loop = loop_around(tile)
        first, last = self.interval(loop if loop and self._overlapping.overlaps(loop) else tile.parent_op() or tile)
        return min(first, buffer.live[0]), max(last, buffer.live[1])

    def _note(self, tile: pto.AllocTileOp, user: Operation, is_carried: bool) -> None:
        if tile not in self.by_tile:
            self.by_tile[tile] = self._buffer(tile, self.time[user])
        buffer = self.by_tile[tile]
        buffer.pipes.add(user.pipe if isinstance(user, pto.PipeOp) else Pipe.ALL)
        buffer.is_carried |= is_carried
        # Contents last from one iteration to the next, unless the tile is made anew in each. An inlined callee may
        # have flags of its own, which would not order two of the caller's tiles that shared memory.
        outlasts = is_carried or tile.addr is not None
        widest: Operation = user
        around = user.parent_op()
        while around is not None and (outlasts or around is not tile.parent_op()):
            if isinstance(around, scf.ForOp | scf.WhileOp) or INLINED in around.attributes:
                widest = around
            around = around.parent_op()
        buffer.cover(self.interval(widest))

    def _buffer(self, tile: pto.AllocTileOp, moment: int) -> Buffer:
        size = in_blocks(tile_of(tile.result).bytes)
        if tile.addr is None:
            return Buffer([tile], size, (moment, moment))
        low, high, _ = span_of(tile.addr)
        start = int(max(low, 0))
        if low == high or high + size <= self._chip.memory_bytes:
            return Buffer([tile], int(high) + size - start, (moment, moment), start)
        self.unbounded.append(tile)
        return Buffer([tile], max(self._ceiling - start, size), (moment, moment), start)

    def _keep_from_reuse(self, tile: pto.AllocTileOp, buffer: Buffer) -> None:
        """A user's flags know nothing of shared memory. Only the scratch of expanded vector ops orders itself."""
        scope = scope_of(tile)
        if not self._has_own_flags(scope):
            return
        around = tile.parent_op()
        while around is not None and home_pipe(around) is None:
            around = around.parent_op()
        if around is None or home_pipe(around) is not Pipe.V:
            buffer.cover(self.interval(scope))


def _touched(op: Operation) -> Iterator[SSAValue]:
    if isinstance(op, pto.PipeOp | func.CallOp | func.ReturnOp):
        yield from (operand for operand in op.operands if isinstance(operand.type, pto.TileType))


def _merged(buffers: list[Buffer]) -> list[Buffer]:
    """Tiles that share bytes pass data on through them, so they live and die together."""
    merged: list[Buffer] = []
    for buffer in sorted(buffers, key=lambda each: each.address or 0):
        start, previous_start = buffer.address or 0, (merged[-1].address or 0) if merged else 0
        if merged and start < previous_start + merged[-1].size:
            merged[-1].tiles += buffer.tiles
            merged[-1].size = max(merged[-1].size, start + buffer.size - previous_start)
            merged[-1].cover(buffer.live)
        else:
            merged.append(buffer)
    return merged
