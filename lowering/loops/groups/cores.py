"""Converts the function of one kind of core in a group."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType, i8
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto import VECTOR_CORES, KernelKind, Space
from ptoc.dialects.pto.hardware import memory_of
from ptoc.dialects.pto.types import round_up
from ptoc.errors import Note
from ptoc.lowering.loops.functions import FunctionConverter
from ptoc.lowering.loops.groups.counters import CORES, CUBE_CORE, PER_CORE, Counters
from ptoc.lowering.loops.groups.entries import EntryChecks, packing_cells
from ptoc.lowering.loops.groups.frames import CELL_BYTES, FrameStorage
from ptoc.lowering.loops.groups.resuming import make_resumable
from ptoc.lowering.loops.groups.rings import RingLoops
from ptoc.lowering.loops.groups.signals import Group, SignalLoops
from ptoc.lowering.loops.memory import Buffer
from ptoc.lowering.loops.storage import ALIGNMENT

BYTES = MemRefType(i8, [DYNAMIC_INDEX])
_SHARED = {KernelKind.CUBE: Space.MAT, KernelKind.VECTOR: Space.VEC}
"""The memory of each kind of core that the other kind can write."""


def counter_count(group: Group) -> int:
    """They are at the start of the memory, and the frames follow."""
    return group.resident_blocks * CORES * PER_CORE


class CoreConverter(FunctionConverter):
    """After the block's index and count, the function takes the memory of all groups that run together, how many they
    are, which of them is its own, its core in that group, and where the frame of each core of the group starts.

    The cube's frame begins with what the rings keep for the whole group. Then comes each core's shared memory.
    """

    STORAGE = FrameStorage
    _storage: FrameStorage  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, group: Group, kind: KernelKind, messages: list[Note], checks: bool, in_order: bool) -> None:
        super().__init__(group.functions[kind], messages, checks, in_order)
        self._group, self._kind = group, kind

    @property
    def frame_bytes(self) -> int:
        return self._storage.size

    def make_resumable(self) -> None:
        """To be called once the loops are written."""
        own, b = self._signals.own, Builder(InsertPoint.at_end(self.entry), self._function.location)
        ops = list(self.entry.ops)
        body = ops[ops.index(self._prologue) + 1 :]
        counters = Counters(b, own.cells, own.group, own.core)
        make_resumable(body, self._signals.waits, counters, lambda type: self._storage.scalars(type, 1))

    def _convert_body(self) -> list[SSAValue]:
        self._set_up()
        results = super()._convert_body()
        self._rings.take_back_slots()
        return results

    def _runs_all_blocks(self) -> bool:
        return False  # the scheduler sees to that

    def _set_up(self) -> None:
        b, storage, entry = self.builder, self._storage, self.entry
        storage.memory = entry.insert_arg(BYTES, len(entry.args))
        blocks, group, core, *frames = (entry.insert_arg(IndexType(), len(entry.args)) for _ in range(3 + CORES))
        for argument, name in zip(entry.args[-4 - CORES :], ("memory", "groups", "group", "core"), strict=False):
            argument.name_hint = name
        is_cube = self._kind is KernelKind.CUBE
        with b.inside(storage.prologue):
            storage.frame = frames[0] if is_cube else b.index(b.select(b.compare("eq", core, 1), *frames[1:]))
        cells = storage.view(0, 0, IndexType(), counter_count(self._group))
        own = Counters(b, cells, group, CUBE_CORE if is_cube else core)
        self._signals = SignalLoops(self._group, self._kind, own, blocks, self._checker, self._values)
        memories, staging, packings = self._share(frames) if self._group.is_mixed else ([], {}, {})
        self._entries = EntryChecks(own, self._checker, storage, packings)
        self._rings = RingLoops(self._signals, self._entries, self._grids, self._cube, self._values, memories, staging)

    def _share(self, frames: Sequence[SSAValue]) -> tuple[list[Buffer], dict[int, Buffer], dict[int, SSAValue]]:
        """The shared memory of each core, and for each ring its staging slots and the cells for their packings."""
        storage, staging, packings, start = self._storage, dict[int, Buffer](), dict[int, SSAValue](), 0
        rings = {r.ready_flag: r for half in self._group.functions.values() for r in pto.rings_of(half).values()}
        for flag, ring in rings.items():
            packings[flag] = storage.view(frames[CUBE_CORE], start, IndexType(), packing_cells(ring))
            start += round_up(packing_cells(ring) * CELL_BYTES, ALIGNMENT)
            if ring.is_released_by_pop:
                staging[flag] = Buffer(size := ring.slots * ring.slot_size, "slots")
                storage.place(staging[flag], frames[CUBE_CORE], start)
                start += round_up(size, ALIGNMENT)
        sizes = {kind: memory_of(self._function, space).size for kind, space in _SHARED.items()}
        memories = [Buffer(sizes[kind], _SHARED[kind]) for kind in _SHARED for _ in self._group.cores(kind)]
        for core, buffer in enumerate(memories):
            storage.place(buffer, frames[core], start if core == CUBE_CORE else 0)

        is_cube = self._kind is KernelKind.CUBE
        own, size = self._tiles.share(_SHARED[self._kind], sizes[self._kind])
        storage.reserve(start if is_cube else 0)
        storage.place(own, storage.frame, storage.reserve(size))
        self._tiles.borrow(Space.VEC if is_cube else Space.MAT, memories[1 if is_cube else CUBE_CORE])
        self._cube.vector_memories = memories[1:]
        return memories, staging, packings

    def _before(self, op: Operation) -> None:
        if isinstance(op, pto.PipeOp) and not isinstance(op, pto.FreeOp):
            self._entries.require_held(op)

    def _subblock_answer(self, op: pto.SubblockQueryOp) -> Index:
        if not self._group.is_mixed or self._kind is KernelKind.CUBE:
            return op.VALUE
        return VECTOR_CORES if op.VALUE else self._signals.subblock

    def _between_cores(self, op: Operation) -> None:
        self._end_run_reading(op.operands)
        match op:
            case pto.QueueOp():
                self._rings.write(op)
            case pto.SignalOp():
                self._signals.signal(op)
            case pto.SyncAllOp():
                self._signals.barrier(op)
            case _:
                pass
