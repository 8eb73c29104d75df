"""One core's end of a ring: its counts, its credits, and the entries that it holds."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import Ring, SignalMode
from ptoc.dialects.pto.handles import ViewRef
from ptoc.dialects.pto.hardware import SIGNAL_IDS
from ptoc.errors import HazardError, Note
from ptoc.runtime.coroutines import Coroutine
from ptoc.runtime.simulator.boxes import BYTES
from ptoc.runtime.simulator.core import CoreState
from ptoc.runtime.simulator.counters import Wait
from ptoc.runtime.simulator.global_memory import GlobalArray, GlobalView
from ptoc.runtime.simulator.handles import resized
from ptoc.runtime.simulator.queue_copies import EntryLayout, EntryTooLarge, Pop, Push, Slot
from ptoc.runtime.simulator.signals import Network
from ptoc.runtime.simulator.tile_memory import Loan, TileHandle


class RingEnd:
    def __init__(self, ring: Ring, state: CoreState) -> None:
        self.ring, self._state = ring, state
        self._is_producer = ring.direction.producer is pto.stated_kind(state.function)
        self._key, self._name = (ring.declaration.queue, ring.direction), f"queue {ring.declaration.queue}"
        self.peers: Sequence[RingEnd] = ()
        """The other ends, on the cores that take part."""
        ops = (op for op in state.function.walk() if isinstance(op, pto.PushOp | pto.PopOp))
        self._first: Operation = next((op for op in ops if op.ring_key == self._key), ring.declaration)

    def begin(self, network: Network) -> None:
        self._network, self._last = network, self._first
        self.gm: GlobalView | None = None
        self._taken = self._given = self._signalled = 0
        """How many slots it has asked for, has handed over, and has handed over as far as its pipe has got."""
        self._held = deque[Loan]()
        self._layouts: dict[int, tuple[Operation, EntryLayout]] = {}

    def coroutine_of(self, op: pto.QueueOp) -> Callable[..., Coroutine]:
        if isinstance(op, pto.FreeOp) or (isinstance(op, pto.PushOp) and op.is_slot):
            run = partial(self._give_back, op)
        elif op.is_slot:
            run = partial(self._take_view, op)
        elif isinstance(op, pto.PushOp):
            run = partial(self._push, op, Push(op, self.ring, self._state))
        else:
            assert isinstance(op, pto.PopOp)
            run = partial(self._pop, op, Pop(op, self.ring, self._state))

        def checked(*operands: Any) -> Coroutine:
            if self._state.subblocks.index(self._state) >= self.ring.vector_cores:
                found = f"only vector core 0 takes part in {self._name} on this chip, since it is not split"
                raise self._hazard(op, f"deadlock: {op.name} runs on {self._state.name}, but {found}")
            if isinstance(op, pto.PushOp | pto.PopOp):
                self._last = op
            try:
                return (yield from run(*operands))
            except EntryTooLarge as error:
                found = f"its entry takes {error.args[0]} bytes, and slot_size is {self.ring.slot_size}"
                stated = Note("slot_size is stated here", location_of(self.ring.declaration))
                raise self._hazard(
                    op, f"{op.name} has an entry that is larger than its slot: {found}", stated
                ) from None

        return checked

    def finish(self) -> Coroutine:
        """The producer takes the credits that it has not used."""
        if self._held:
            op, rest = self._held[0].taken_by, "pushed" if self._is_producer else "freed"
            raise self._hazard(op, f"{self._name} is left unbalanced: an entry from this {op.name} is never {rest}")
        if self._is_producer and isinstance(op := self._last, pto.QueueOp):
            what = f"the last slots of {self._name} to come back, so it is left unbalanced after {self._given} pushes"
            for _ in range(self.ring.unused_credits(self._given)):
                yield from self._wait(op, self.ring.free_flag, what, is_final=True)
        return ()

    def check_balance(self) -> None:
        for peer in self.peers if self._is_producer else ():
            if peer._taken != self._given and self._state.subblocks.index(self._state) < self.ring.vector_cores:
                found = f"{self._state.name} pushes {self._given} entries, and {peer._state.name} pops {peer._taken}"
                raise self._hazard(self._last, f"the counter of {self._name} is left unbalanced: {found}")

    def _push(self, op: pto.PushOp, copy: Push, handle: TileHandle, half: int | None = None) -> Coroutine:
        check_loans(op, [handle])
        region = handle.region
        slot = yield from self._take(op, half)
        if region.rows and region.cols:
            work, layout = copy.bind(region, slot)
            self._layouts[slot.number] = op, layout
            self._state.run(op.pipe, work)
        self._give(op)
        return ()

    def _pop(self, op: pto.PopOp, copy: Pop, *operands: int) -> Coroutine:
        if self.ring.is_released_by_pop and len(self._held) >= self.ring.local_slots:
            message = (
                f"{op.name} overwrites an entry that has not been freed: {self._name} has room for {len(self._held)}"
            )
            raise self._hazard(op, message, Note("that entry was popped here", location_of(self._held[0].taken_by)))
        slot = yield from self._take(op, None if op.subblock is None else operands[-1])
        values = dict(zip(op.operands, operands, strict=True))
        shape = (extent if isinstance(extent, int) else values[extent] for extent in op.valid_shape)
        region = resized(op, pto.tile_of(op.result), copy.region(slot), *shape)
        if region.rows and region.cols:
            work, layout = copy.bind(region, slot)
            self._state.in_turn(op.pipe, partial(self._check_layout, op, slot.number, layout))
            if work is not None:
                self._state.run(op.pipe, work)
        if self.ring.is_released_by_pop:
            self._give(op)
        return [TileHandle(region, self._lend(op))]

    def _take_view(self, op: pto.QueueOp) -> Coroutine:
        slots, number, half = yield from self._take(op, None)
        if slots is None:
            raise error_at(op, f"{op.name} gives a view of a slot, so its queue needs a gm_slot_tensor")
        view = self.ring.slot_view(BYTES, op, slots, number % self.ring.slots, half)
        last = view.offset - slots.offset + sum((size - 1) * stride for size, stride in view.axes)
        start = self.ring.gm_offset + number % self.ring.slots * self.ring.slot_size
        if (size := (last + 1) * slots.base.data.itemsize - start) > self.ring.slot_size:
            raise EntryTooLarge(size)
        return [view._replace(base=replace(view.base, loan=self._lend(op)))]

    def _give_back(self, op: pto.QueueOp, *_: Any) -> Coroutine:
        """A free, or the push of a view."""
        if not self._held:
            earlier = "talloc" if self._is_producer else "pop"
            raise self._hazard(op, f"{self._name} is unbalanced: {op.name} has no entry left from an earlier {earlier}")
        self._held.popleft().returned_by = op
        if not self.ring.is_released_by_pop:
            self._give(op)
        return self._state.until_issuing()

    def _lend(self, op: pto.QueueOp) -> Loan:
        self._held.append(loan := Loan(op, self._other_sides))
        return loan

    def _take(self, op: pto.QueueOp, half: int | None) -> Generator[None, None, Slot]:
        """Waits for the next slot, and returns it."""
        number, ring = self._taken, self.ring
        self._taken += 1
        if half not in (None, 0, 1):
            raise error_at(op, f"{op.name}: expected an aiv_subblockid of 0 or 1, found {half}")
        if not self._is_producer:
            yield from self._wait(op, ring.ready_flag, f"entry {number} of {self._name}, which is never pushed")
        elif ring.takes_credit(number):
            slots = f"its {ring.slots} slots come back {ring.batch} at a time"
            yield from self._wait(op, ring.free_flag, f"room for entry {number} in {self._name}, where {slots}")
        return Slot(self.gm, number, self._state.subblocks.index(self._state) if half is None else half)

    def _give(self, op: pto.QueueOp) -> None:
        """Hands the oldest slot over to the other side."""
        ring, number = self.ring, self._given
        self._given += 1
        self._state.in_turn(op.pipe, partial(setattr, self, "_signalled", self._given))
        if self._is_producer or ring.gives_credit(number):
            for flag in self._ids(ring.ready_flag if self._is_producer else ring.free_flag):
                self._network.set(op, self._state, op.pipe, ring.signal_mode, flag)

    def _wait(self, op: pto.QueueOp, flag: int, what: str, *, is_final: bool = False) -> Iterator[None]:
        for each in self._ids(flag):
            wait = Wait(op, self._state.counters[each], lambda: (what, self._other_sides()), is_final)
            yield from self._state.wait_for(op.pipe, wait)

    def _ids(self, flag: int) -> range:
        """The cube has an id for each vector core, if the chip signals them one by one."""
        is_one_by_one = self.ring.signal_mode is SignalMode.ONE_VECTOR and self._state is self._state.group[0]
        return range(flag, flag + SIGNAL_IDS * (self.ring.vector_cores if is_one_by_one else 1), SIGNAL_IDS)

    def _check_layout(self, op: pto.PopOp, number: int, layout: EntryLayout) -> None:
        for push, pushed in (peer._layouts[number] for peer in self.peers if number in peer._layouts):
            if not layout.agrees_with(pushed):
                message = f"the pitch differs between push and pop: {op.name} reads entry {number} as {layout}"
                raise HazardError(message, location_of(op), [Note(f"it was pushed as {pushed}", location_of(push))])

    def _other_sides(self) -> list[Note]:
        verbs = ("pops", "released") if self._is_producer else ("pushes", "pushed")
        return [
            Note(f"{peer._state.name} {verbs[0]} here, and has {verbs[1]} {peer._signalled}", location_of(peer._last))
            for peer in self.peers
        ]

    def _hazard(self, op: Operation, message: str, *notes: Note) -> HazardError:
        return HazardError(message, location_of(op), [*notes, *self._other_sides()])


def check_loans(op: Operation, operands: Sequence[Any]) -> None:
    """Raises if an operand of `op` is an entry that its core no longer holds."""
    for operand in operands:
        holder = cast(GlobalView, operand).base if isinstance(operand, ViewRef) else operand
        if isinstance(holder, TileHandle | GlobalArray) and holder.loan is not None:
            holder.loan.check(op)
