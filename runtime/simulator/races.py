"""Finds two accesses to the same bytes, not both reads, of which neither is known to come first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import VECTOR_CORE_PIPES
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.footprint import Addresses, Footprint

Namer = Callable[[range], str]
"""Describes some bytes of a memory to the user."""


class Kind(StrEnum):
    READ = "read"
    WRITE = "write"
    ADD = "atomic add"

    __hash__ = str.__hash__  # Enum's own is Python code, and this is the simulator's hottest path


_CONFLICTS = {
    Kind.READ: (Kind.WRITE, Kind.ADD),
    Kind.WRITE: (Kind.WRITE, Kind.READ, Kind.ADD),
    Kind.ADD: (Kind.WRITE, Kind.READ),
}


class Touch(NamedTuple):
    """One access of one op."""

    op: Operation
    kind: Kind
    footprint: Footprint


class History:
    """One core's accesses to one memory, for each pipe in the order of issue."""

    def __init__(self, name: Namer) -> None:
        self._name = name
        # Whatever orders an access also orders its pipe's earlier ones, so the latest to each footprint is enough.
        self._latest: list[dict[Kind, dict[Footprint, tuple[int, Touch]]]] = [
            {kind: {} for kind in Kind} for _ in VECTOR_CORE_PIPES
        ]
        self._newest = [0 for _ in VECTOR_CORE_PIPES]

    def add(self, touches: Sequence[Touch], pipe: int, number: int, finished: Sequence[int]) -> None:
        """Records op `number` of `pipe`. Raises if it conflicts with an op past the first `finished[p]` of a pipe p."""
        # A flag from another pipe often mends a race within this one too, so those are reported first.
        for other_pipe in range(pipe + 1 - len(finished), pipe + 1):
            if self._newest[other_pipe] > finished[other_pipe]:
                self._check(touches, pipe, other_pipe, finished[other_pipe])
        for touch in touches:
            latest = self._latest[pipe][touch.kind]
            latest.pop(touch.footprint, None)
            latest[touch.footprint] = number, touch
        self._newest[pipe] = number

    def touches(self, kind: Kind) -> list[Touch]:
        return [touch for latest in self._latest for _, touch in latest[kind].values()]

    def _check(self, touches: Sequence[Touch], pipe: int, other_pipe: int, done: int) -> None:
        for kind, latest in self._latest[other_pipe].items():
            for number, earlier in reversed(latest.values()) if latest else ():
                if number <= done:
                    break
                for touch in touches:
                    if kind in _CONFLICTS[touch.kind] and (shared := touch.footprint.shared_with(earlier.footprint)):
                        raise _race(earlier, other_pipe, touch, pipe, self._name(shared))


def _race(earlier: Touch, earlier_pipe: int, later: Touch, later_pipe: int, where: str) -> HazardError:
    source, target = VECTOR_CORE_PIPES[earlier_pipe], VECTOR_CORE_PIPES[later_pipe]
    remedy = f"pto.barrier <{source}>" if source is target else f"a set_flag and a wait_flag from {source} to {target}"
    return HazardError(
        f"race on {where}: the {later.kind} by {later.op.name} on {target} is not ordered after "
        f"the {earlier.kind} by {earlier.op.name} on {source}",
        location_of(later.op),
        [
            Note(f"the {earlier.kind} by {earlier.op.name} is here", location_of(earlier.op)),
            Note(f"they need {remedy} between them"),
        ],
    )


@dataclass(frozen=True)
class _Runs:
    """Every run of bytes of some touches, by ascending start."""

    starts: Addresses
    ends: Addresses
    blocks: Addresses
    sources: Addresses
    touches: Sequence[tuple[int, Touch]]

    @staticmethod
    def of(histories: Sequence[History], kind: Kind) -> "_Runs | None":
        touches = [(block, touch) for block, history in enumerate(histories) for touch in history.touches(kind)]
        if not touches:
            return None
        starts = np.concatenate([touch.footprint.addresses() for _, touch in touches])
        order = np.argsort(starts, kind="stable")
        sources = np.repeat(np.arange(len(touches)), [len(touch.footprint.starts) for _, touch in touches])[order]
        lengths = np.array([touch.footprint.length for _, touch in touches], np.int64)[sources]
        blocks = np.array([block for block, _ in touches], np.int64)[sources]
        return _Runs(starts[order], starts[order] + lengths, blocks, sources, touches)


def check_between_blocks(histories: Sequence[History], name: Namer) -> None:
    """Raises if two blocks of a launch conflict in global memory. Nothing orders blocks."""
    if len(histories) < 2:
        return
    runs = {kind: _Runs.of(histories, kind) for kind in Kind}
    for kinds in (*product([Kind.WRITE], _CONFLICTS[Kind.WRITE]), (Kind.ADD, Kind.READ)):
        mine, theirs = (runs[kind] for kind in kinds)
        if mine is not None and theirs is not None and (clash := _first_clash(mine, theirs)) is not None:
            (block, touch), (other_block, other) = clash
            shared = touch.footprint.shared_with(other.footprint) or range(0)
            raise HazardError(
                f"race between cores on {name(shared)}: the {touch.kind} by {touch.op.name} in block {block} "
                f"is not ordered with the {other.kind} by {other.op.name} in block {other_block}",
                location_of(touch.op),
                [Note(f"the {other.kind} in block {other_block} is here", location_of(other.op))],
            )


def _first_clash(mine: _Runs, theirs: _Runs) -> tuple[tuple[int, Touch], tuple[int, Touch]] | None:
    # Most runs overlap nothing, or only themselves, and one sweep sets those aside.
    begun = np.searchsorted(theirs.starts, mine.ends)
    over = np.searchsorted(np.sort(theirs.ends), mine.starts, "right")
    suspects = np.flatnonzero(begun - over > (mine is theirs))
    for block in np.unique(mine.blocks[suspects]):
        own, foreign = suspects[mine.blocks[suspects] == block], np.flatnonzero(theirs.blocks != block)
        reach = np.concatenate([[0], np.maximum.accumulate(theirs.ends[foreign])])
        for run in own[reach[np.searchsorted(theirs.starts[foreign], mine.ends[own])] > mine.starts[own]]:
            other = foreign[np.argmax(theirs.ends[foreign] > mine.starts[run])]
            return mine.touches[int(mine.sources[run])], theirs.touches[int(theirs.sources[other])]
    return None
