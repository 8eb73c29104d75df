"""When each op runs. Cores only log their work; a launch is timed afterwards, since its cores share memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count, cycle
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from ptoc.dialects.pto import Core, Pipe
from ptoc.runtime.simulator.shared_memory import SharedMemory, Traffic


class Cost(NamedTuple):
    """What an op takes each time that it runs with some operands."""

    cycles: float
    """If no other core were using memory."""
    traffic: Sequence[Traffic] = ()
    arithmetic: float = 0
    """The cycles that its arithmetic would take at the pipe's peak."""


class Moment:
    """A time that is not known until the launch is timed."""

    __slots__ = ("after", "time", "waiting")

    def __init__(self) -> None:
        self.time: float | None = None
        self.after: Span | None = None
        """The op whose end decided it."""
        self.waiting: list[_Player] = []


class Wait(NamedTuple):
    """A pipe stood idle from `since`, for want of an op on `lane`."""

    since: float
    op: Operation
    lane: str


class Span(NamedTuple):
    """When an op kept its pipe busy, in modelled cycles."""

    op: Operation
    pipe: Pipe
    start: float
    end: float
    core: str
    """Which core of its group, in a mixed kernel."""
    wait: Wait | None
    """What came just before it."""

    @property
    def lane(self) -> str:
        return lane_name(self.core, self.pipe)


def lane_name(core: str, pipe: Pipe) -> str:
    return f"{core} {pipe.name}" if core else pipe.name


class _Run(NamedTuple):
    op: Operation
    cost: Cost


class _Signal(NamedTuple):
    moment: Moment
    delay: float


_Step: TypeAlias = _Run | _Signal | Moment
"""A bare moment is waited for."""
_Player: TypeAlias = Iterator[Moment | float]
"""Goes through a pipe's steps. It stops at a moment that is not known, and with the start of each copy."""


class Log:
    """What the pipes of one core were given in one block, and what they had to wait for."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.steps: dict[Pipe, list[_Step]] = {pipe: [] for pipe in core.pipes}
        self.arithmetic: defaultdict[Operation, float] = defaultdict(float)
        self.bytes: defaultdict[tuple[Operation, Pipe], int] = defaultdict(int)
        """To and from global memory."""
        self._scalar, self._copying = self.steps[Pipe.S], set[Pipe]()
        self._followed = dict.fromkeys(core.pipes, 0)

    def run(self, pipe: Pipe, op: Operation, cost: Cost) -> None:
        if cost.cycles:
            self._issue(pipe, _Run(op, cost))
        if cost.traffic:
            self._copying.add(pipe)
        if cost.arithmetic:
            self.arithmetic[op] += cost.arithmetic

    def signal(self, pipe: Pipe, delay: float = 0) -> Moment:
        """`delay` cycles after `pipe` has finished all that it has been given."""
        self._issue(pipe, _Signal(moment := Moment(), delay))
        return moment

    def wait(self, pipe: Pipe, moment: Moment) -> None:
        """The moment may be that of any core in the launch."""
        self.steps[pipe].append(moment)

    def drain(self, pipe: Pipe) -> None:
        if pipe in self._copying:  # only copies overlap on one pipe
            self._copying.remove(pipe)
            self.wait(pipe, self.signal(pipe))

    def drain_all(self) -> None:
        self._scalar += [self.signal(pipe) for pipe in self.steps]

    def _issue(self, pipe: Pipe, step: _Step) -> None:
        """The scalar pipe issues every op, so nothing starts while it works or waits."""
        if pipe is not Pipe.S and self._followed[pipe] < len(self._scalar):
            last = self._scalar[-1]
            self.wait(pipe, last.moment if isinstance(last, _Signal) and not last.delay else self.signal(Pipe.S))
            self._followed[pipe] = len(self._scalar)
        self.steps[pipe].append(step)


class Timeline(NamedTuple):
    """What one core did in a launch."""

    core: Core
    spans: list[Span]

    @property
    def end(self) -> float:
        return max((span.end for span in self.spans), default=0)


def time_launch(logs: Sequence[Log], names: Sequence[str], memory: SharedMemory, start: float) -> list[Timeline]:
    """Blocks are dealt to the cores of their kind in turn, and each waits for the end of its core's last one.

    `names` are those of a block's cores.
    """
    turns: defaultdict[Core, Iterator[int]] = defaultdict(count)
    cores: dict[tuple[Core, int], dict[Pipe, list[_Step]]] = {}
    for log in logs:
        log.drain_all()
        end = log.signal(Pipe.S)
        steps = cores.setdefault((log.core, next(turns[log.core]) % log.core.count), {pipe: [] for pipe in log.steps})
        for pipe, more in log.steps.items():
            steps[pipe] += [*more, end]

    timelines = [Timeline(core, []) for core, _ in cores]
    ready: list[_Player] = []
    for timeline, pipes, name in zip(timelines, cores.values(), cycle(names), strict=False):
        ready += [_play(name, pipe, steps, start, memory, timeline.spans, ready) for pipe, steps in pipes.items()]
    ready.reverse()
    copies: list[tuple[float, int, _Player]] = []
    arrivals = count()
    while ready or copies:
        player = ready.pop() if ready else heappop(copies)[2]
        if isinstance(stop := next(player, None), Moment):
            stop.waiting.append(player)
        elif stop is not None:
            heappush(copies, (stop, next(arrivals), player))
    return timelines


def _play(
    core: str,
    pipe: Pipe,
    steps: Sequence[_Step],
    start: float,
    memory: SharedMemory,
    spans: list[Span],
    ready: list[_Player],
) -> _Player:
    """A pipe is free for its next copy before the last one is done."""
    free = done = idle_since = start
    last: Span | None = None  # the op that the pipe has last run or stood idle for
    for step in steps:
        if isinstance(step, Moment):
            if step.time is None:
                yield step
            if (time := step.time or 0) > free:
                free, last = time, step.after if time > done else last
        elif isinstance(step, _Signal):
            step.moment.time, step.moment.after = max(free, done) + step.delay, last
            ready += step.moment.waiting
        else:
            op, (cycles, traffic, _) = step
            busy_from = max(free, done)
            if traffic:
                yield free
                free, arrival = memory.copy(free, cycles, traffic)
            else:
                arrival = free = free + cycles
            done = max(done, arrival)
            wait = Wait(idle_since, last.op, last.lane) if busy_from > idle_since and last else None
            spans.append(last := Span(op, pipe, busy_from, done, core, wait))
            idle_since = max(free, done)
