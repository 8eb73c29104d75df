"""The state of one core: its memories, and what orders the work of its pipes.

Order is tracked with vector clocks. A pipe that waits queues its work, so a set may be issued after its wait.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Pipe, Space, arch_of, core_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.errors import HazardError, Note
from ptoc.runtime.coroutines import Coroutine
from ptoc.runtime.simulator.counters import Clock, Count, Counter, Meeting, Receipt, Signal, Wait
from ptoc.runtime.simulator.global_memory import GlobalMemory
from ptoc.runtime.simulator.races import History, Lane, MemoryAccess, PipeHistory
from ptoc.runtime.simulator.tile_memory import TileMemory
from ptoc.runtime.simulator.timing import Cost, Log


class Work:
    """An op with its operands bound."""

    remote: Sequence[tuple[CoreState, MemoryAccess]] = ()
    """Its accesses to the tile memory of other cores."""

    def __init__(self, op: Operation, perform: Callable[[], object], cost: Cost, *accesses: MemoryAccess) -> None:
        self.op, self.perform, self.cost = op, perform, cost
        self.accesses: dict[Space, list[MemoryAccess]] = {}
        for access in accesses:
            self.accesses.setdefault(access.footprint.space, []).append(access)


class Flag(NamedTuple):
    source: Pipe
    target: Pipe
    event: int

    def __str__(self) -> str:
        return f"flag {self.source} -> {self.target}, EVENT_ID{self.event}"


class FlagWait(NamedTuple):
    op: Operation
    flag: Flag


@dataclass
class _Queue:
    pipe: Pipe
    number: int
    """Its pipe's position in a clock."""
    finished: Clock
    issued: int = 0
    stalled_on: FlagWait | Wait | None = None
    backlog: deque[Callable[[], object]] = field(default_factory=deque[Callable[[], object]])


class CoreState:
    """Runs `function` for one block at a time."""

    def __init__(self, function: FuncOp, global_memory: GlobalMemory) -> None:
        self.function, self.core, self.global_memory = function, core_of(function), global_memory
        self.tiles = TileMemory(self.core.memories)
        self.group: Sequence[CoreState] = [self]
        """The cores of its block: itself alone, or the cube core and then the vector cores."""
        # No latency is published for a signal between cores. It is given that of a read from L2.
        self._signal_cycles = chip_of(arch_of(function)).rates.l2_latency

    @property
    def subblocks(self) -> Sequence[CoreState]:
        """The cores of its block that are of its own kind."""
        return [each for each in self.group if each.core is self.core]

    def begin(self, block: int, blocks: int, lanes: Sequence[Lane], first: int, global_accesses: History) -> None:
        """Forgets the previous block. Clocks count the ops of `lanes`, among which its own pipes start at `first`."""
        self.block, self.blocks, self.name = block, blocks, lanes[first].core
        self.tiles.reset()
        self._histories: Mapping[Space, History] = {
            Space.GM: global_accesses,
            **{space: PipeHistory(lanes, partial(self.tiles.describe, space)) for space in self.core.memories},
        }
        self.log, self.counters = Log(self.core), defaultdict[Hashable, Counter](Counter)
        self._queues = {pipe: _Queue(pipe, at, [0] * len(lanes)) for at, pipe in enumerate(self.core.pipes, first)}
        self._scalar = self._queues[Pipe.S]
        self._raised: dict[Flag, Signal] = {}
        self._last_waits: dict[Flag, Signal] = {}

    def run(self, pipe: Pipe, work: Work) -> object:
        """Issues `work`. Nothing is issued while the scalar pipe waits, so its result is available at once."""
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.run(pipe, work))
        queue.issued += 1
        for space, accesses in work.accesses.items():
            self._histories[space].add(accesses, queue.number, queue.issued, queue.finished)
        for owner, access in work.remote:
            owner._histories[access.footprint.space].add([access], queue.number, queue.issued, queue.finished)
        if pipe in self.core.in_order:
            queue.finished[queue.number] = queue.issued
        self.log.run(pipe, work.op, work.cost)
        if Space.GM not in work.accesses:
            return work.perform()
        memory = self.global_memory
        before, result = memory.bytes_loaded + memory.bytes_stored, work.perform()
        self.log.bytes[work.op, pipe] += memory.bytes_loaded + memory.bytes_stored - before
        return result

    def in_turn(self, pipe: Pipe, action: Callable[[], object]) -> None:
        """Calls `action` once `pipe` has got past the waits that it has been given."""
        queue = self._queues[pipe]
        if queue.stalled_on is None:
            action()
        else:
            queue.backlog.append(action)

    def set_flag(self, op: Operation, flag: Flag) -> None:
        queue = self._queues[flag.source]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.set_flag(op, flag))
        signal = Signal(op, _clock(queue), self.log.signal(flag.source))
        if (first := self._raised.get(flag)) is not None:
            raise _hazard(op, f"{flag} is set twice with no wait between", first.op, "it was first set here")
        wait = self._last_waits.get(flag)
        if wait is not None and any(known < needed for known, needed in zip(signal.clock, wait.clock, strict=True)):
            message = f"{flag} may be set twice: nothing makes this set follow the wait for the previous one"
            raise _hazard(op, message, wait.op, "that wait is here, behind other work of its pipe")
        self._raised[flag] = signal
        target = self._queues[flag.target]
        if isinstance(stall := target.stalled_on, FlagWait) and stall.flag == flag:
            _resume(target, partial(self.wait_flag, *stall))

    def wait_flag(self, op: Operation, flag: Flag) -> None:
        queue = self._queues[flag.target]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.wait_flag(op, flag))
        if (signal := self._raised.pop(flag, None)) is None:
            queue.stalled_on = FlagWait(op, flag)
            return
        self._last_waits[flag] = signal._replace(op=op, clock=_clock(queue))
        _learn(queue, signal.clock)
        self.log.wait(flag.target, signal.moment)

    def signal(self, op: Operation, pipe: Pipe, meeting: Meeting) -> None:
        """Signals other cores once `pipe` has finished its earlier work."""
        queue = self._queues[pipe]
        self.in_turn(
            pipe, lambda: meeting.add(self, Signal(op, _clock(queue), self.log.signal(pipe, self._signal_cycles)))
        )

    def wait_for(self, pipe: Pipe, wait: Wait) -> Coroutine:
        """Takes one from a counter."""
        queue = self._queues[self.core.stalled_by_wait(pipe)]
        self.in_turn(queue.pipe, partial(self._take, queue, wait))
        return self.until_issuing()

    def poll(self) -> bool:
        """Lets the pipes go on whose counters have gone up, and says whether there were any."""
        has_moved = False
        for queue in self._queues.values():
            if isinstance(wait := queue.stalled_on, Wait) and wait.counter:
                _resume(queue, partial(self._take, queue, wait))
                has_moved = True
        return has_moved

    def drain(self, pipe: Pipe) -> None:
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.drain(pipe))
        queue.finished[queue.number] = queue.issued
        self.log.drain(pipe)

    def drain_all(self) -> Coroutine:
        while self.stalls():
            yield
        clock = [max(numbers) for numbers in zip(*map(_clock, self._queues.values()), strict=True)]
        for queue in self._queues.values():
            queue.finished = clock.copy()
        self.log.drain_all()
        return ()

    def until_issuing(self) -> Coroutine:
        while self._scalar.stalled_on is not None:
            yield
        return ()

    def finish(self) -> Coroutine:
        while self.stalls():
            yield
        for flag, signal in self._raised.items():
            message = f"{flag} is left set at the end of the kernel, where it would mislead the next one"
            raise HazardError(message, location_of(signal.op))
        return ()

    def stalls(self) -> list[FlagWait | Wait]:
        return [queue.stalled_on for queue in self._queues.values() if queue.stalled_on is not None]

    def _take(self, queue: _Queue, wait: Wait) -> None:
        if not wait.counter:
            queue.stalled_on = wait
            return
        count: Count = wait.counter.popleft()
        queue.issued += 1
        count.receipts.append(Receipt(wait.op, queue.number, queue.issued))
        for moment in count.moments:
            self.log.wait(queue.pipe, moment)
        _learn(queue, count.clock)
        if queue is self._scalar:  # it issues all later work, of every pipe
            clock = count.clock.copy()
            clock[queue.number] = queue.issued
            for each in self._queues.values():
                self.in_turn(each.pipe, partial(_learn, each, clock))


def _resume(queue: _Queue, wait: Callable[[], None]) -> None:
    queue.stalled_on = None
    wait()
    while queue.backlog and queue.stalled_on is None:  # pyright: ignore[reportUnnecessaryComparison]
        queue.backlog.popleft()()


def _learn(queue: _Queue, clock: Clock) -> None:
    queue.finished = list(map(max, queue.finished, clock))


def _clock(queue: _Queue) -> Clock:
    """What is known once a pipe has finished all that was issued to it."""
    clock = queue.finished.copy()
    clock[queue.number] = queue.issued
    return clock


def _hazard(op: Operation, message: str, other: Operation, remark: str) -> HazardError:
    return HazardError(message, location_of(op), [Note(remark, location_of(other))])
