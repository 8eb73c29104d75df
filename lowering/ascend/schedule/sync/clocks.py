"""What each pipe knows to have finished, followed through a sequence of steps at compile time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from xdsl.ir import Block

from ptoc.dialects.pto import Core, Pipe
from ptoc.lowering.ascend.schedule.sync.steps import Event, Flag, MemoryAccess, Plan, SyncStep

Knowledge = Mapping[Pipe, Mapping[Pipe, int]]
"""`known[a][b]` is the last position up to which `a` knows the work of `b` to be done. Steps have positions from 1,
which go on counting through a loop's iterations. 0 is all that came before the block."""

_MOST_IN_FLIGHT = 128
"""Past this many unfinished accesses of a pipe, older ones get a wait with no test for overlap. It bounds the time."""


class Clocks:
    """Vector clocks, with a snapshot after each step, since a flag may later be set there."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.known: Knowledge = self._up_to(-1)
        self.after: list[Knowledge] = []
        self.pass_step()

    @property
    def position(self) -> int:
        """Of the step that is next."""
        return len(self.after)

    def _up_to(self, position: int) -> Knowledge:
        return {pipe: dict[Pipe, int].fromkeys(self._core.pipes, position) for pipe in self._core.pipes}

    def wait(self, source: Pipe, target: Pipe, position: int) -> None:
        """`target` waits for a flag that `source` sets after `position`."""
        signal: dict[Pipe, int] = {**self.after[position][source], source: position}
        self.known = {**self.known, target: {pipe: max(n, signal[pipe]) for pipe, n in self.known[target].items()}}

    def drain(self, pipe: Pipe) -> None:
        done = self.position - 1
        if pipe is Pipe.ALL:
            self.known = self._up_to(done)
        elif pipe in self._core.pipes:
            self.known = {**self.known, pipe: {**self.known[pipe], pipe: done}}

    def pass_step(self, step: SyncStep | None = None) -> None:
        for source, target in () if step is None else step.joins:
            self.wait(source, target, self.position - 1)
        self.after.append(self.known)
        for pipe in self._core.in_order:
            self.drain(pipe)
        if step is not None and step.drains is not None:
            self.drain(step.drains)
        self.after[-1] = self.known

    def orders(self, earlier: MemoryAccess, position: int, later: MemoryAccess) -> bool:
        """Whether an access of the step at `position` has finished before one of the next step starts."""
        observers = earlier.seen_by | {earlier.pipe}
        if later.pipe in earlier.seen_by or not observers.isdisjoint(later.follows):
            return True
        return any(self.known[a][b] >= position for a in (later.pipe, *later.follows) for b in observers)


class History:
    """The accesses so far, of which only the latest of each kind matters."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._latest: dict[tuple[Pipe, bool], dict[tuple[MemoryAccess, int], int]] = {}

    def record(self, accesses: Iterable[MemoryAccess], iteration: int, position: int) -> None:
        for access in accesses:
            latest = self._latest.setdefault((access.pipe, access.writes), {})
            latest.pop((access, iteration), None)
            latest[access, iteration] = position

    def hazards(self, step: SyncStep, iteration: int, clocks: Clocks) -> Iterator[tuple[Pipe, Pipe, int]]:
        """For each dependence of `step` that nothing covers: its source and target pipes, and the source's position.

        The caller covers each before it asks for the next. Those that may cover others come first.
        """
        found: list[tuple[MemoryAccess, int, MemoryAccess]] = []
        for later in step.accesses:
            for (pipe, writes), latest in self._latest.items():
                done = clocks.known[later.pipe][pipe] if writes or later.writes else clocks.position
                for count, ((earlier, then), position) in enumerate(reversed(latest.items())):
                    if position <= done:
                        break
                    if count == _MOST_IN_FLIGHT:
                        found.append((MemoryAccess(pipe, writes, None), position, later))
                        break
                    if earlier.may_overlap(later, self._blocks, iteration - then):
                        found.append((earlier, position, later))
        found.sort(key=lambda x: (x[0].pipe is x[2].pipe, -x[1], len(x[0].seen_by), len(x[2].follows)))
        for earlier, position, later in found:
            if not clocks.orders(earlier, position, later):
                yield earlier.pipe, later.pipe, position


def waits_of(plan: Plan) -> dict[int, list[Flag]]:
    waits: dict[int, list[Flag]] = {}
    for flag in plan.flags:
        waits.setdefault(flag.before, []).append(flag)
    return waits


def summarise(plan: Plan, core: Core) -> list[MemoryAccess]:
    """The accesses of a planned block and of its flags, and how they are ordered, for the plan of the enclosing block.

    A loop-carried flag is also set before the loop and waited for after it, unless the loop runs on.
    """
    clocks, waits = Clocks(core), waits_of(plan)
    started, sets = list[tuple[MemoryAccess, int]](), defaultdict[int, list[Event]](list)
    for flag in (flag for flag in plan.flags if not (flag.distance or plan.runs_on)):
        sets[flag.after] += flag.events
        started += [(event.wait(core), flag.before + 1) for event in flag.events]

    def start(access: MemoryAccess) -> None:
        sources = (access.pipe, *access.follows)
        follows = {pipe for pipe in core.pipes if any(clocks.known[x][pipe] >= 0 for x in sources)}
        started.append((replace(access, follows=access.follows | follows), clocks.position))

    for index, step in enumerate(plan.steps):
        for flag in waits.get(index, ()):
            if not (flag.distance and plan.runs_on):
                clocks.wait(flag.source, flag.target, 0 if flag.distance else flag.after + 1)
        for pipe in plan.barriers.get(index, ()):
            clocks.drain(pipe)
        for access in step.accesses:
            start(access)
        clocks.pass_step(step)
        for event in sets.get(index, ()):
            start(event.set(core))
    for flag in plan.flags:
        if flag.distance and not plan.runs_on:
            clocks.wait(flag.source, flag.target, flag.after + 1)

    merged: dict[MemoryAccess, MemoryAccess] = {}
    loop = plan.block.parent_op() if plan.runs_on else None
    for access, position in started:
        observers = (access.pipe, *access.seen_by)
        seen_by = {pipe for pipe in core.pipes if any(clocks.known[pipe][x] >= position for x in observers)}
        key, access = (
            MemoryAccess(access.pipe, access.writes, access.memory, is_chained=access.is_chained, runs_on_in=loop),
            replace(access, seen_by=access.seen_by | seen_by),
        )
        other = merged.get(key, access)
        merged[key] = replace(key, follows=access.follows & other.follows, seen_by=access.seen_by & other.seen_by)
    if plan.runs_on:
        return list(merged.values())
    outside = [x for x in plan.flags if x.distance] + [x for inner in plan.running_on() for x in inner.flags]
    events = [event for flag in outside for event in flag.events]
    return [*merged.values(), *(event.set(core) for event in events), *(event.wait(core) for event in events)]
