"""Chooses the flags and barriers for one sequence of steps.

Every flag is set and waited for in one block, so the two pair up whatever the trip counts and the branches taken. A
dependence gets a flag only if those chosen before it do not cover it, so none can be left out.

A flag is one bit: its next set has to follow its last wait. An id is used again only where the clocks show that.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Block

from ptoc.dialects.pto import Core, Pipe
from ptoc.lowering.ascend.schedule.sync.clocks import Clocks, History
from ptoc.lowering.ascend.schedule.sync.steps import Event, Flag, Plan, SyncStep

_ITERATIONS = 3
"""With two buffers, dependences at a distance of one or two iterations imply all longer ones."""


@dataclass(frozen=True)
class Rules:
    core: Core
    ids: Mapping[tuple[Pipe, Pipe], Sequence[int]]
    """The event ids to choose from, by source and target."""

    def beside(self, steps: Sequence[SyncStep]) -> "Rules":
        """Without the ids that are in use inside `steps`."""
        taken = {event for step in steps for event in step.events}
        return Rules(self.core, {pair: [n for n in ids if (*pair, n) not in taken] for pair, ids in self.ids.items()})


class _Release(NamedTuple):
    """An id is free after `position`, once the source pipe knows that `waiter` has reached it."""

    position: int
    waiter: Pipe | None


def order_once(block: Block, steps: list[SyncStep], rules: Rules, *, first_waiter: Pipe | None = None) -> Plan:
    """For steps that run once. Where the ids run out, a barrier on all pipes frees them all.

    With a `first_waiter`, ids are free only once that pipe has passed the first step.
    """
    plan, clocks, history = Plan(block, steps), Clocks(rules.core), History([block])
    releases = defaultdict[Event, _Release](lambda: _Release(int(first_waiter is not None), first_waiter))
    reserved = {event for step in steps for event in step.events}

    def is_free(event: Event, position: int) -> bool:
        since, waiter = releases[event]
        return since <= position and (
            waiter in (None, event.source) or clocks.after[position][event.source][waiter] >= since
        )

    def cover(index: int, step: SyncStep) -> bool:
        flags: list[Flag] = []
        for source, target, position in history.hazards(step, 0, clocks):
            if source is target:
                plan.barriers.setdefault(index, []).append(source)
                clocks.drain(source)
                continue
            events = sorted(
                (Event(source, target, id) for id in rules.ids.get((source, target), ())), key=reserved.__contains__
            )
            if (event := next((x for x in events if x not in step.events and is_free(x, position)), None)) is None:
                return False
            flags.append(Flag(source, target, position - 1, index, ids=range(event.id, event.id + 1)))
            releases[event] = _Release(clocks.position, target)
            clocks.wait(source, target, position)
        plan.flags += flags
        return True

    for index, step in enumerate(steps):
        is_fenced = step.is_fenced or (index > 0 and steps[index - 1].is_fenced)
        if is_fenced or not all(is_free(event, index) for event in step.events) or not cover(index, step):
            plan.barriers[index] = [Pipe.ALL]
            clocks.drain(Pipe.ALL)
            releases = defaultdict[Event, _Release](lambda: _Release(0, None))
        history.record(step, 0, clocks.position)
        for event, is_pending in step.events.items():
            releases[event] = _Release(clocks.position, event.target if is_pending else None)
        clocks.pass_step(step)
    return plan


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
            history.record(step, iteration, clocks.position)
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
