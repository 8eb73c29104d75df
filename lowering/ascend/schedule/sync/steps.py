"""A block as synchronisation sees it: a sequence of steps, each of which touches memory from some pipes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint

from ptoc.dialects.pto import Pipe
from ptoc.lowering.ascend.schedule.sync.global_elements import GlobalElements
from ptoc.lowering.ascend.schedule.sync.tile_bytes import TileBytes

Pipes = frozenset[Pipe]


class Event(NamedTuple):
    source: Pipe
    target: Pipe
    id: int


@dataclass(frozen=True)
class Access:
    """A read or a write. One inside a loop or a branch may be ordered in part by the flags in there."""

    pipe: Pipe
    writes: bool
    memory: TileBytes | GlobalElements | None
    """None stands for all memory."""
    follows: Pipes = frozenset()
    """The pipes whose work from before the step has finished when this starts."""
    seen_by: Pipes = frozenset()
    """The pipes that know, at the end of the step, that this has finished."""

    def meets(self, later: Access, blocks: Sequence[Block], distance: int) -> bool:
        """Whether the two may touch the same bytes, if `later` comes `distance` runs of the last of `blocks` later.

        The other blocks are the bodies of loops around it, any of which may have gone on by then.
        """
        ours, theirs = self.memory, later.memory
        if isinstance(ours, TileBytes) and isinstance(theirs, TileBytes):
            return ours.meets(theirs, blocks[-1].parent_op(), distance)
        if isinstance(ours, GlobalElements) and isinstance(theirs, GlobalElements):
            return any(ours.meets(theirs, block, distance) for block in (blocks if distance else blocks[-1:]))
        return ours is None or theirs is None


@dataclass
class Step:
    """An op, a run of copies on one pipe, or a whole loop or branch."""

    start: InsertPoint
    end: InsertPoint
    accesses: list[Access] = field(default_factory=list[Access])
    inner: list[Plan] = field(default_factory=list["Plan"])
    events: dict[Event, bool] = field(default_factory=dict[Event, bool])
    """The ids in use inside, and for each whether a wait may still be pending at the end."""
    drains: Pipe | None = None
    """The pipe of a barrier that is there already."""
    is_fenced: bool = False
    """All pipes have to meet before and after it."""


@dataclass
class Flag:
    """A set after one step, and its wait before another, `distance` iterations later. Steps count from 0."""

    source: Pipe
    target: Pipe
    after: int
    before: int
    distance: int = 0
    ids: range = range(0)
    """One id, or two that iterations take by turns."""


class Branch(NamedTuple):
    """Steps that belong to one side of an `scf.if`, whose other side has to set and wait just as they do."""

    op: scf.IfOp
    is_then: bool
    steps: range


@dataclass
class Plan:
    """What to insert among the steps of a block."""

    block: Block
    steps: list[Step]
    flags: list[Flag] = field(default_factory=list[Flag])
    barriers: dict[int, list[Pipe]] = field(default_factory=dict[int, list[Pipe]])
    """By the step that they precede."""
    branches: list[Branch] = field(default_factory=list[Branch])
    outermost: Operation | None = None
    """Where iterations overlap: the loop before which carried flags are set, and after which they are waited for."""
