"""The sync planner's model of a block: a sequence of steps, each of which accesses memory from some pipes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint

from ptoc.dialects.pto import Core, Pipe
from ptoc.lowering.ascend.schedule.sync.global_elements import GlobalElements
from ptoc.lowering.ascend.schedule.sync.tile_bytes import TileBytes

Pipes = frozenset[Pipe]


class Event(NamedTuple):
    """One bit, whose next set has to follow its last wait. So a set counts as a write of it, and a wait as a read."""

    source: Pipe
    target: Pipe
    id: int

    def set(self, core: Core) -> MemoryAccess:
        """It waits for its own pipe, and nothing has to wait for it."""
        return MemoryAccess(self.source, True, self, follows=frozenset([self.source]), seen_by=frozenset(core.pipes))

    def wait(self, core: Core) -> MemoryAccess:
        """It has to wait for nothing but its set, and its own pipe waits for it."""
        return MemoryAccess(self.target, False, self, follows=frozenset(core.pipes), seen_by=frozenset([self.target]))


@dataclass(frozen=True)
class MemoryAccess:
    """A read or a write. One inside a loop or a branch may be ordered in part by the flags in there."""

    pipe: Pipe
    writes: bool
    memory: TileBytes | GlobalElements | Event | None
    """None stands for all memory."""
    follows: Pipes = frozenset()
    """The pipes whose work from before the step has finished when this starts."""
    seen_by: Pipes = frozenset()
    """The pipes that know, at the end of the step, that this has finished."""
    is_chained: bool = False
    """The hardware orders it after an earlier access of this kind to the same memory."""
    runs_on_in: Operation | None = None
    """The inner loop that it is in, if that loop's flags also order its tiles from one run to the next."""

    def may_overlap(self, later: MemoryAccess, blocks: Sequence[Block], distance: int) -> bool:
        """Whether the two may touch the same bytes, if `later` comes `distance` runs of the last of `blocks` later.

        The other blocks are the bodies of loops around it, any of which may be in a later iteration by then.
        """
        ours, theirs = self.memory, later.memory
        if self.is_chained and later.is_chained and ours == theirs:
            return False
        if isinstance(ours, TileBytes) and isinstance(theirs, TileBytes):
            is_ordered = self.runs_on_in is not None and self.runs_on_in is later.runs_on_in
            return not is_ordered and ours.may_overlap(theirs, blocks[-1].parent_op(), distance)
        if isinstance(ours, GlobalElements) and isinstance(theirs, GlobalElements):
            return any(ours.may_overlap(theirs, block, distance) for block in (blocks if distance else blocks[-1:]))
        return ours is None or theirs is None or (isinstance(ours, Event) and ours == theirs)


@dataclass
class SyncStep:
    """An op, a run of copies on one pipe, or a whole loop or branch."""

    start: InsertPoint
    end: InsertPoint
    accesses: list[MemoryAccess] = field(default_factory=list[MemoryAccess])
    inner: list[Plan] = field(default_factory=list["Plan"])
    events: set[Event] = field(default_factory=set[Event])
    """The ids in use inside."""
    joins: set[tuple[Pipe, Pipe]] = field(default_factory=set[tuple[Pipe, Pipe]])
    """Sources and targets: on any path through the step, the target waits for the source's work from before it."""
    drains: Pipe | None = None
    """The pipe of a barrier that is there already."""
    is_fenced: bool = False
    """It needs a barrier on all pipes before and after it."""


@dataclass
class Flag:
    """A set after one step, and its wait before another, `distance` iterations later. Steps count from 0."""

    source: Pipe
    target: Pipe
    after: int
    before: int
    distance: int = 0
    ids: range = range(0)
    """One id, or one for even iterations and one for odd ones."""

    @property
    def events(self) -> list[Event]:
        return [Event(self.source, self.target, id) for id in self.ids]


class Branch(NamedTuple):
    """Steps that belong to one side of an `scf.if`, whose other side has to set and wait just as they do."""

    op: scf.IfOp
    is_then: bool
    steps: range


@dataclass
class Plan:
    """What to insert among the steps of a block."""

    block: Block
    steps: list[SyncStep]
    flags: list[Flag] = field(default_factory=list[Flag])
    barriers: dict[int, list[Pipe]] = field(default_factory=dict[int, list[Pipe]])
    """By the step that they precede."""
    branches: list[Branch] = field(default_factory=list[Branch])
    outermost: Operation | None = None
    """Of a pipelined nest. Loop-carried flags are set before this loop, and waited for after it."""
    runs_on: bool = False
    """It is for a loop within a pipelined one, whose `outermost` it shares."""

    @property
    def events(self) -> set[Event]:
        return {event for user in (*self.flags, *self.steps) for event in user.events}

    def running_on(self) -> Iterator[Plan]:
        """Those of the loops within it that run on."""
        for inner in (inner for step in self.steps for inner in step.inner if inner.runs_on):
            yield inner
            yield from inner.running_on()


def edge(point: InsertPoint, *accesses: MemoryAccess) -> SyncStep:
    """A step with no op."""
    return SyncStep(point, point, list(accesses))
