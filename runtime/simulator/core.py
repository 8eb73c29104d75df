"""The state of one core: its memories, and what orders the work of its pipes.

Order is tracked with vector clocks. A pipe that waits queues its work, so a set may be issued after its wait.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Core, Pipe, Space
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.global_memory import GlobalMemory
from ptoc.runtime.simulator.races import History, MemoryAccess
from ptoc.runtime.simulator.tile_memory import TileMemory
from ptoc.runtime.simulator.timing import Cost, Log, Moment

Clock = list[int]
"""For each pipe, how many of its ops are known to have finished."""


class Work:
    """An op with its operands bound."""

    def __init__(self, op: Operation, perform: Callable[[], object], cost: Cost, *accesses: MemoryAccess) -> None:
        self.op, self.perform, self.cost = op, perform, cost
        self.accesses: dict[Space, list[MemoryAccess]] = {}
        for access in accesses:
            self.accesses.setdefault(access.footprint.space, []).append(access)


class BlockTrace(NamedTuple):
    """What is kept of a block once it has run."""

    log: Log
    global_accesses: History


class Flag(NamedTuple):
    source: Pipe
    target: Pipe
    event: int

    def __str__(self) -> str:
        return f"flag {self.source} -> {self.target}, EVENT_ID{self.event}"


class _Signal(NamedTuple):
    op: Operation
    clock: Clock
    moment: Moment


@dataclass
class _Queue:
    number: int
    """Its pipe's position in a clock."""
    finished: Clock
    issued: int = 0
    stalled_on: tuple[Operation, Flag] | None = None
    backlog: deque[Callable[[], object]] = field(default_factory=deque[Callable[[], object]])


class CoreState:
    """Runs one block at a time. It shares nothing with other cores but global memory."""

    def __init__(self, core: Core, global_memory: GlobalMemory) -> None:
        self.core, self.global_memory, self.tiles = core, global_memory, TileMemory(core.memories)
        self.begin(0, 1)

    def begin(self, block: int, blocks: int) -> None:
        """Forgets the previous block."""
        pipes = self.core.pipes
        self.block, self.blocks = block, blocks
        self.tiles.reset()
        self._histories: Mapping[Space, History] = {
            Space.GM: History(pipes, self.global_memory.describe),
            **{space: History(pipes, partial(self.tiles.describe, space)) for space in self.core.memories},
        }
        self.log = Log(self.core)
        self._queues = {pipe: _Queue(number, [0] * len(pipes)) for number, pipe in enumerate(pipes)}
        self._scalar = self._queues[Pipe.S]
        self._raised: dict[Flag, _Signal] = {}
        self._last_waits: dict[Flag, _Signal] = {}

    def run(self, pipe: Pipe, work: Work) -> object:
        """Issues `work`. The scalar pipe never stalls, so its result is available at once."""
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.run(pipe, work))
        queue.issued += 1
        for space, accesses in work.accesses.items():
            self._histories[space].add(accesses, queue.number, queue.issued, queue.finished)
        if pipe in self.core.in_order:
            queue.finished[queue.number] = queue.issued
        self.log.run(pipe, work.op, work.cost)
        return work.perform()

    def set_flag(self, op: Operation, flag: Flag) -> None:
        queue = self._queues[flag.source]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.set_flag(op, flag))
        signal = _Signal(op, _clock(queue), self.log.signal(flag.source))
        if (first := self._raised.get(flag)) is not None:
            raise _hazard(op, f"{flag} is set twice with no wait between", first.op, "it was first set here")
        wait = self._last_waits.get(flag)
        if wait is not None and any(known < needed for known, needed in zip(signal.clock, wait.clock, strict=True)):
            message = f"{flag} may be set twice: nothing makes this set follow the wait for the previous one"
            raise _hazard(op, message, wait.op, "that wait is here, behind other work of its pipe")
        self._raised[flag] = signal
        target = self._queues[flag.target]
        if target.stalled_on is not None and target.stalled_on[1] == flag:
            waiter, target.stalled_on = target.stalled_on[0], None
            self.wait_flag(waiter, flag)
            while target.backlog and target.stalled_on is None:  # pyright: ignore[reportUnnecessaryComparison]
                target.backlog.popleft()()

    def wait_flag(self, op: Operation, flag: Flag) -> None:
        queue = self._queues[flag.target]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.wait_flag(op, flag))
        if (signal := self._raised.pop(flag, None)) is None:
            queue.stalled_on = op, flag
            if queue is self._scalar:
                self._check_for_deadlock()
            return
        self._last_waits[flag] = signal._replace(op=op, clock=_clock(queue))
        queue.finished = [max(pair) for pair in zip(queue.finished, signal.clock, strict=True)]
        self.log.wait(flag.target, signal.moment)

    def drain(self, pipe: Pipe) -> None:
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.drain(pipe))
        queue.finished[queue.number] = queue.issued
        self.log.drain(pipe)

    def drain_all(self) -> None:
        self._check_for_deadlock()
        clock = [queue.issued for queue in self._queues.values()]
        for queue in self._queues.values():
            queue.finished = clock.copy()
        self.log.drain_all()

    def finish(self) -> BlockTrace:
        self._check_for_deadlock()
        for flag, signal in self._raised.items():
            message = f"{flag} is left set at the end of the kernel, where it would mislead the next one"
            raise HazardError(message, location_of(signal.op))
        return BlockTrace(self.log, self._histories[Space.GM])

    def _check_for_deadlock(self) -> None:
        """For the points after which nothing is issued until every pipe has stopped waiting."""
        stalls = [queue.stalled_on for queue in self._queues.values() if queue.stalled_on is not None]
        if stalls:
            (op, flag), *others = stalls
            notes = [Note(f"meanwhile this waits for {flag}", location_of(op)) for op, flag in others]
            raise HazardError(f"deadlock: {op.name} waits for {flag}, which is never set", location_of(op), notes)


def _clock(queue: _Queue) -> Clock:
    """What is known once a pipe has finished all that was issued to it."""
    clock = queue.finished.copy()
    clock[queue.number] = queue.issued
    return clock


def _hazard(op: Operation, message: str, other: Operation, remark: str) -> HazardError:
    return HazardError(message, location_of(op), [Note(remark, location_of(other))])
