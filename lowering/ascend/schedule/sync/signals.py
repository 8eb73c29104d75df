"""What the sync planner makes of ops that signal other cores, or wait for them.

A signal orders only the work of its own pipe. So a set counts as an access that follows the earlier ones to the memory
which cores share, and a wait as one that precedes the later ones. Flags then bring the other pipes into line.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Pipe, Space, core_of
from ptoc.dialects.pto.analysis.flow import roots
from ptoc.dialects.pto.analysis.places import Places
from ptoc.lowering.ascend.schedule.sync.global_elements import GlobalElements
from ptoc.lowering.ascend.schedule.sync.steps import MemoryAccess
from ptoc.lowering.ascend.schedule.sync.tile_bytes import PoppedSlots, TileBytes, tile_bytes
from ptoc.lowering.ascend.shared_bytes import foreign_tiles, slots_of

Shared = TileBytes | GlobalElements
_ALL_GLOBAL = GlobalElements(None, None)


class Signals:
    """Those of one function. A function that has none pays nothing for this."""

    def __init__(self, function: FuncOp) -> None:
        self._function, self._places, self._core = function, Places(), core_of(function)
        self._slots: dict[tuple[int, pto.Direction], PoppedSlots] = {}

    def bytes_of(self, handle: SSAValue) -> Iterator[TileBytes]:
        return tile_bytes(handle, self._places, self._popped_slots)

    def takes_part(self, op: pto.SyncAllOp) -> bool:
        return (pto.stated_kind(self._function) or pto.KernelKind.VECTOR) in op.kinds

    def accesses(self, op: pto.QueueOp | pto.SignalOp) -> list[MemoryAccess]:
        if op.pipe not in self._core.pipes:
            raise error_at(op, f"{op.name} cannot use {op.pipe}: this core has {', '.join(self._core.pipes)}")
        if isinstance(op, pto.SignalOp):
            return (self._set if op.IS_SET else self._wait)(op.pipe, [_ALL_GLOBAL, *self._shared_tiles])
        ring = self._rings[op.ring_key]
        if ring.has_slot_entries:
            return (self._wait if op.results else self._set)(op.pipe, [_ALL_GLOBAL])
        shared = [*self._shared_arguments, *self._shared_tiles]
        if isinstance(op, pto.PushOp):
            reads = [MemoryAccess(op.pipe, False, memory) for memory in self.bytes_of(op.pushed)]
            return reads + self._set(op.pipe, shared)
        if isinstance(op, pto.PopOp) and ring.through_gm:
            return [MemoryAccess(op.pipe, True, memory) for memory in self.bytes_of(op.result)]
        if isinstance(op, pto.PopOp):
            return self._wait(op.pipe, [*self.bytes_of(op.result), *shared])
        if ring.is_released_by_pop:
            return []
        span = slots_of(ring)
        return self._set(op.pipe, [TileBytes(ring.direction.space, span.start, span.stop), *shared])

    def _set(self, pipe: Pipe, memories: Sequence[Shared]) -> list[MemoryAccess]:
        """It waits for its own pipe, and nothing has to wait for it."""
        return [MemoryAccess(pipe, True, each, frozenset([pipe]), frozenset(self._core.pipes)) for each in memories]

    def _wait(self, pipe: Pipe, memories: Sequence[Shared]) -> list[MemoryAccess]:
        """It has to wait for no pipe, and its own pipe waits for it."""
        if self._core.stalled_by_wait(pipe) is Pipe.S:
            return []
        return [MemoryAccess(pipe, True, each, frozenset(self._core.pipes), frozenset([pipe])) for each in memories]

    def _popped_slots(self, op: pto.PopOp) -> PoppedSlots:
        if op.ring_key not in self._slots:
            ring = self._rings[op.ring_key]
            self._slots[op.ring_key] = PoppedSlots(op.ring_key, slots_of(ring), ring.local_slots)
        return self._slots[op.ring_key]

    @cached_property
    def _rings(self) -> dict[tuple[int, pto.Direction], pto.Ring]:
        return pto.rings_of(self._function)

    @cached_property
    def _halves(self) -> Sequence[FuncOp]:
        return () if (kernel := pto.mixed_kernel_of(self._function)) is None else kernel.functions

    @cached_property
    def _shared_tiles(self) -> list[TileBytes]:
        found = (each for half in self._halves for each in foreign_tiles(half))
        return list(dict.fromkeys(TileBytes(space, span.start, span.stop) for _, space, span in found))

    @cached_property
    def _shared_arguments(self) -> list[GlobalElements]:
        """The arrays that one half writes and the other uses. A queue may be what orders those accesses."""
        cube, vector = map(_arguments_used, self._halves)
        shared = [index for index in cube.keys() & vector.keys() if cube[index] or vector[index]]
        return [GlobalElements(frozenset(self._function.args[index] for index in shared), None)] if shared else []


def _arguments_used(function: Operation) -> dict[int, bool]:
    """For each pointer that `function` accesses, by position, whether it writes through it."""
    used: dict[int, bool] = {}
    for op in function.walk():
        for handle in (*op.reads(), *op.writes()) if isinstance(op, pto.PipeOp) else ():
            for root in roots(handle) if pto.space_of(handle) is Space.GM else ():
                if isinstance(root, BlockArgument) and isinstance(op, pto.PipeOp):
                    used[root.index] = used.get(root.index, False) or handle in op.writes()
    return used
