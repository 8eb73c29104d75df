"""A core's four pipes: what orders their work, and when it runs.

Order is tracked with vector clocks. A pipe that waits queues its work, so a set may be issued after its wait.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import VECTOR_CORE_PIPES, Pipe
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.races import History, Namer, Touch

PIPES = range(len(VECTOR_CORE_PIPES))
SCALAR, VECTOR = VECTOR_CORE_PIPES.index(Pipe.S), VECTOR_CORE_PIPES.index(Pipe.V)

Clock = list[int]
"""For each pipe, how many of its ops are known to have finished."""


class Work(NamedTuple):
    """An op with its operands bound."""

    op: Operation
    perform: Callable[[], object]
    cycles: float
    on_tiles: Sequence[Touch] = ()
    on_global: Sequence[Touch] = ()


class Span(NamedTuple):
    """When an op ran, in modelled cycles."""

    op: Operation
    pipe: int
    start: float
    end: float


class Flag(NamedTuple):
    source: int
    target: int
    event: int

    def __str__(self) -> str:
        return f"flag {VECTOR_CORE_PIPES[self.source]} -> {VECTOR_CORE_PIPES[self.target]}, EVENT_ID{self.event}"


class _Signal(NamedTuple):
    op: Operation
    clock: Clock
    time: float


@dataclass
class _Queue:
    finished: Clock = field(default_factory=lambda: [0 for _ in PIPES])
    issued: int = 0
    free_at: float = 0.0
    stalled_on: tuple[Operation, Flag] | None = None
    backlog: deque[Callable[[], object]] = field(default_factory=deque[Callable[[], object]])


class Core:
    """The state of one block of a launch, apart from the contents of memory."""

    def __init__(self, *, orders_vector_ops: bool, name_global: Namer) -> None:
        self.tile_history = History(lambda span: f"bytes {span.start}..{span.stop - 1} of tile memory")
        self.global_history = History(name_global)
        self.spans: list[Span] = []
        self._in_order = (SCALAR, VECTOR) if orders_vector_ops else (SCALAR,)
        self._queues = [_Queue() for _ in PIPES]
        self._raised: dict[Flag, _Signal] = {}
        self._last_waits: dict[Flag, _Signal] = {}

    @property
    def cycles(self) -> float:
        return max(queue.free_at for queue in self._queues)

    def run(self, pipe: int, work: Work) -> object:
        """Issues `work`. The scalar pipe never stalls, so there the result is at hand."""
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.run(pipe, work))
        queue.issued += 1
        if work.on_tiles:
            self.tile_history.add(work.on_tiles, pipe, queue.issued, queue.finished)
        if work.on_global:
            self.global_history.add(work.on_global, pipe, queue.issued, queue.finished)
        if pipe in self._in_order:
            queue.finished[pipe] = queue.issued
        # The scalar pipe issues every op, so nothing starts while it waits.
        start = max(queue.free_at, self._queues[SCALAR].free_at)
        queue.free_at = start + work.cycles
        if work.cycles:
            self.spans.append(Span(work.op, pipe, start, queue.free_at))
        return work.perform()

    def set_flag(self, op: Operation, flag: Flag) -> None:
        queue = self._queues[flag.source]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.set_flag(op, flag))
        signal = self._signal(op, flag.source)
        if (first := self._raised.get(flag)) is not None:
            raise _hazard(op, f"{flag} is set twice with no wait between", first.op, "it was first set here")
        wait = self._last_waits.get(flag)
        if wait is not None and any(signal.clock[pipe] < wait.clock[pipe] for pipe in PIPES):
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
            if flag.target == SCALAR:
                self._require_progress()
            return
        self._last_waits[flag] = self._signal(op, flag.target)
        queue.finished = [max(pair) for pair in zip(queue.finished, signal.clock, strict=True)]
        queue.free_at = max(queue.free_at, signal.time)

    def drain(self, pipe: int) -> None:
        queue = self._queues[pipe]
        if queue.stalled_on is not None:
            return queue.backlog.append(lambda: self.drain(pipe))
        queue.finished[pipe] = queue.issued

    def drain_all(self) -> None:
        self._require_progress()
        clock, time = [queue.issued for queue in self._queues], self.cycles
        for queue in self._queues:
            queue.finished, queue.free_at = clock.copy(), time

    def finish(self) -> None:
        self._require_progress()
        for flag, signal in self._raised.items():
            message = f"{flag} is left set at the end of the kernel, where it would mislead the next one"
            raise HazardError(message, location_of(signal.op))

    def _signal(self, op: Operation, pipe: int) -> _Signal:
        """What is known once `pipe` has finished all that was issued to it."""
        queue = self._queues[pipe]
        clock = queue.finished.copy()
        clock[pipe] = queue.issued
        return _Signal(op, clock, queue.free_at)

    def _require_progress(self) -> None:
        """For the points at which no more is issued until every pipe has gone on."""
        stalls = [queue.stalled_on for queue in self._queues if queue.stalled_on is not None]
        if stalls:
            (op, flag), *others = stalls
            notes = [Note(f"meanwhile this waits for {flag}", location_of(op)) for op, flag in others]
            raise HazardError(f"deadlock: {op.name} waits for {flag}, which is never set", location_of(op), notes)


def _hazard(op: Operation, message: str, other: Operation, remark: str) -> HazardError:
    return HazardError(message, location_of(op), [Note(remark, location_of(other))])
