"""Chooses the flags and barriers for one sequence of steps.

Every flag is set and waited for in one block, so the two pair up whatever the trip counts and the branches taken. A
dependence gets a flag only if those chosen before it do not cover it, so none can be left out.

A flag is one bit: its next set has to follow its last wait. An id is used again only where the clocks show that, if
need be after a flag in the other direction that acknowledges the wait.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

from xdsl.ir import Block
from xdsl.rewriter import InsertPoint

from ptoc.dialects.pto import Core, Pipe
from ptoc.lowering.ascend.schedule.sync.clocks import Clocks, History, summarise
from ptoc.lowering.ascend.schedule.sync.steps import Event, Flag, MemoryAccess, Plan, SyncStep, edge

_ITERATIONS = 3
"""With two buffers, dependences at a distance of one or two iterations imply all longer ones."""
_ROUNDS = 6
"""How often flags may call for acknowledgements at one place, before a barrier on all pipes is the simpler way."""


@dataclass(frozen=True)
class Rules:
    core: Core
    ids: Mapping[tuple[Pipe, Pipe], Sequence[int]]
    """The event ids to choose from, by source and target."""

    def beside(self, steps: Sequence[SyncStep]) -> "Rules":
        """Without the ids that are in use inside `steps`."""
        taken = {event for step in steps for event in step.events}
        return Rules(self.core, {pair: [n for n in ids if (*pair, n) not in taken] for pair, ids in self.ids.items()})


def order_once(block: Block, steps: Sequence[SyncStep], rules: Rules, *, first_waiter: Pipe | None = None) -> Plan:
    """For steps that run once. With a `first_waiter`, ids are free only once that pipe has passed the first step."""
    return _Sequence(block, steps, rules, first_waiter).plan


def order_repeated(block: Block, steps: Sequence[SyncStep], rules: Rules, end: InsertPoint) -> Plan | None:
    """For the body of a loop that is not pipelined. At `end`, each pipe waits for what its next iteration depends on.

    None if flags cannot do that.
    """
    sequence = _Sequence(block, steps, rules)
    return sequence.plan if sequence.close(end) else None


class _Sequence:
    """Plans steps in their order, and uses ids again."""

    def __init__(self, block: Block, steps: Sequence[SyncStep], rules: Rules, first_waiter: Pipe | None = None) -> None:
        self.plan, self._rules = Plan(block, []), rules
        self._clocks, self._history = Clocks(rules.core), History([block])
        before = {} if first_waiter is None else {MemoryAccess(first_waiter, False, None): 1}
        self._waits = defaultdict[Event, dict[MemoryAccess, int]](before.copy)
        """For each id, the waits that its source may not know to have ended, with their positions."""
        self._inner_events = {event for step in steps for event in step.events}
        self._flags: list[Flag] = []
        """Those that are waited for before the next step."""
        for index, step in enumerate(steps):
            if step.is_fenced or (index > 0 and steps[index - 1].is_fenced) or not self._prepare(step):
                self._drain_all()
            self._append(step)

    def close(self, end: InsertPoint) -> bool:
        """Orders the next run of the block after this one. Flags added for that are part of the next run too."""
        for _ in range(_ROUNDS):
            again = SyncStep(end, end, summarise(self.plan, self._rules.core), events=self.plan.events)
            is_covered, has_new_flags = self._cover(again, _ITERATIONS - 1), bool(self._flags)
            if has_new_flags or len(self.plan.steps) in self.plan.barriers:
                self._append(edge(end))
            if not has_new_flags:
                return is_covered
        return False

    def _prepare(self, step: SyncStep) -> bool:
        """A step's sets come before the next one's waits, so an empty step is needed to set an id after a wait."""
        for _ in range(_ROUNDS):
            if self._cover(step, 0) and all(step.events.isdisjoint(flag.events) for flag in self._flags):
                return True
            if not self._flags:
                break
            self._append(edge(step.start))
        return False

    def _cover(self, step: SyncStep, distance: int) -> bool:
        """False if it ran out of ids. It has then acknowledged the wait for one, if it could."""
        for source, target, position in self._history.hazards(step, distance, self._clocks):
            if source is target:
                self.plan.barriers.setdefault(len(self.plan.steps), []).append(source)
                self._clocks.drain(source)
            elif not self._add_flag(source, target, position, step):
                self._acknowledge(self._events(source, target, step), step)
                return False
        return True

    def _acknowledge(self, events: Sequence[Event], step: SyncStep) -> None:
        """Frees the id that has been unused for longest."""
        latest = [(*max(self._waits[x].items(), key=itemgetter(1)), x) for x in events if self._waits[x]]
        if latest:
            wait, position, event = min(latest, key=itemgetter(1))
            self._add_flag(wait.pipe, event.source, position, step)

    def _add_flag(self, source: Pipe, target: Pipe, position: int, step: SyncStep) -> bool:
        """It is set after `position`, or as soon after that as an id is free."""
        events, now = self._events(source, target, step), self._clocks.position
        position = bisect_left(range(now), True, position, key=lambda at: any(self._is_free(x, at) for x in events))
        if position == now:
            return False
        event = next(x for x in events if self._is_free(x, position))
        self._flags.append(Flag(source, target, position - 1, now - 1, ids=range(event.id, event.id + 1)))
        self._waits[event] = {event.wait(self._rules.core): now}
        self._clocks.wait(source, target, position)
        return True

    def _events(self, source: Pipe, target: Pipe, step: SyncStep) -> list[Event]:
        """Those to choose from before `step`, best first. It has to acknowledge any that it uses itself."""
        events = [Event(source, target, id) for id in self._rules.ids.get((source, target), ())]
        return sorted([x for x in events if x not in step.events] or events, key=self._inner_events.__contains__)

    def _is_free(self, event: Event, position: int) -> bool:
        return not self._unknown_waits(event, position)

    def _unknown_waits(self, event: Event, position: int) -> dict[MemoryAccess, int]:
        """Those that the source of `event` does not know to have ended, after `position`."""
        known = self._clocks.after[position][event.source]
        return {
            wait: at
            for wait, at in self._waits[event].items()
            if at > position or not any(x is event.source or known[x] >= at for x in (wait.pipe, *wait.seen_by))
        }

    def _drain_all(self) -> None:
        self.plan.barriers[len(self.plan.steps)] = [Pipe.ALL]
        self._clocks.drain(Pipe.ALL)
        self._flags, self._waits = [], defaultdict[Event, dict[MemoryAccess, int]](dict)

    def _append(self, step: SyncStep) -> None:
        position = self._clocks.position
        waits = [event.wait(self._rules.core) for flag in self._flags for event in flag.events]
        self._history.record([*step.accesses, *waits], 0, position)
        for access in step.accesses:
            # The step may skip its use of an id, so earlier waits still count.
            if isinstance(event := access.memory, Event) and not access.writes:
                self._waits[event] = self._unknown_waits(event, position - 1) | {access: position}
        self.plan.steps.append(step)
        self.plan.flags += self._flags
        self._flags = []
        self._clocks.pass_step(step)


def order_pipelined(bodies: Sequence[Block], steps: list[SyncStep], rules: Rules) -> Plan | None:
    """For the innermost body of a pipelined nest of loops.

    Each flag has ids of its own. None if there are too few.
    """
    plan = Plan(bodies[-1], steps, outermost=bodies[0].parent_op())
    clocks, history = Clocks(rules.core), History(bodies)
    waits, length = defaultdict[int, list[Flag]](list), len(steps)
    for iteration in range(_ITERATIONS):
        for index, step in enumerate(steps):
            for flag in waits[index]:
                clocks.wait(flag.source, flag.target, (iteration - flag.distance) * length + flag.after + 1)
            for pipe in plan.barriers.get(index, ()):
                clocks.drain(pipe)
            for source, target, position in history.hazards(step, iteration, clocks):
                if source is target:
                    plan.barriers.setdefault(index, []).append(source)
                    clocks.drain(source)
                    continue
                then, after = divmod(position - 1, length)
                plan.flags.append(flag := Flag(source, target, after, index, iteration - then))
                waits[index].append(flag)
                clocks.wait(source, target, position)
            history.record(step.accesses, iteration, clocks.position)
            clocks.pass_step(step)

    free = {pair: list(ids) for pair, ids in rules.beside(steps).ids.items()}
    for flag in plan.flags:
        count = _ids_needed(flag, clocks, length)
        ids = free.get((flag.source, flag.target), [])
        if count is None or len(ids) < count or ids[count - 1] != ids[0] + count - 1:
            return None
        flag.ids = range(ids[0], ids[0] + count)
        del ids[:count]
    return plan


def _ids_needed(flag: Flag, clocks: Clocks, length: int) -> int | None:
    """After how many iterations the flag's source knows that the previous wait has finished."""
    waited = flag.distance * length + flag.before + 1
    for count in (flag.distance,) if flag.distance else range(1, _ITERATIONS):
        if clocks.after[count * length + flag.after + 1][flag.source][flag.target] >= waited:
            return count
    return None
