"""Finds two accesses to the same bytes, not both reads, of which neither is known to come first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Pipe
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.footprint import Addresses, Footprint

Describer = Callable[[range], str]
"""Describes some bytes of a memory to the user."""


class AccessKind(StrEnum):
    READ = "read"
    WRITE = "write"
    ADD = "atomic add"
    MAX = "atomic maximum"
    MIN = "atomic minimum"
    CHAINED = "use of the accumulator"
    """One that the hardware orders with the others of its kind."""


_CONFLICTS = {
    kind: [other for other in AccessKind if other is not kind or kind is AccessKind.WRITE] for kind in AccessKind
}
"""Reads may come in any order, and so may atomic accesses of one kind."""
_BLAME = AccessKind.WRITE, AccessKind.ADD, AccessKind.MAX, AccessKind.MIN, AccessKind.READ
"""Of two accesses in different blocks, the error is at the one that comes first here."""


class MemoryAccess(NamedTuple):
    op: Operation
    kind: AccessKind
    footprint: Footprint


class History:
    """One core's accesses to one memory, for each pipe in the order of issue."""

    def __init__(self, pipes: Sequence[Pipe], describe: Describer) -> None:
        self._pipes, self._describe = pipes, describe
        # Whatever orders an access also orders its pipe's earlier ones, so the latest to each footprint is enough.
        self._latest: list[dict[AccessKind, dict[Footprint, tuple[int, MemoryAccess]]]] = [
            {kind: {} for kind in AccessKind} for _ in pipes
        ]
        self._newest = [0 for _ in pipes]

    def add(self, accesses: Sequence[MemoryAccess], pipe: int, number: int, finished: Sequence[int]) -> None:
        """Records op `number` of `pipe`. Raises if it conflicts with an op past the first `finished[p]` of a pipe p."""
        # A flag from another pipe often fixes a race within this one too, so those are reported first.
        for other_pipe in range(pipe + 1 - len(finished), pipe + 1):
            if self._newest[other_pipe] > finished[other_pipe]:
                self._check(accesses, pipe, other_pipe, finished[other_pipe])
        for access in accesses:
            latest = self._latest[pipe][access.kind]
            latest.pop(access.footprint, None)
            latest[access.footprint] = number, access
        self._newest[pipe] = number

    def accesses(self, kind: AccessKind) -> list[MemoryAccess]:
        return [access for latest in self._latest for _, access in latest[kind].values()]

    def _check(self, accesses: Sequence[MemoryAccess], pipe: int, other_pipe: int, done: int) -> None:
        for kind, latest in self._latest[other_pipe].items():
            for number, earlier in reversed(latest.values()) if latest else ():
                if number <= done:
                    break
                for access in accesses:
                    if kind in _CONFLICTS[access.kind] and (shared := access.footprint.shared_with(earlier.footprint)):
                        raise _race(earlier, self._pipes[other_pipe], access, self._pipes[pipe], self._describe(shared))


def _race(earlier: MemoryAccess, source: Pipe, later: MemoryAccess, target: Pipe, where: str) -> HazardError:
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
    """Every run of bytes of some accesses, by ascending start."""

    starts: Addresses
    ends: Addresses
    blocks: Addresses
    sources: Addresses
    accesses: Sequence[tuple[int, MemoryAccess]]

    @staticmethod
    def of(histories: Sequence[History], kind: AccessKind) -> "_Runs | None":
        accesses = [(block, access) for block, history in enumerate(histories) for access in history.accesses(kind)]
        if not accesses:
            return None
        starts = np.concatenate([access.footprint.addresses() for _, access in accesses])
        order = np.argsort(starts, kind="stable")
        sources = np.repeat(np.arange(len(accesses)), [len(access.footprint.starts) for _, access in accesses])[order]
        lengths = np.array([access.footprint.length for _, access in accesses], np.int64)[sources]
        blocks = np.array([block for block, _ in accesses], np.int64)[sources]
        return _Runs(starts[order], starts[order] + lengths, blocks, sources, accesses)


def check_between_blocks(histories: Sequence[History], describe: Describer) -> None:
    """Raises if two blocks of a launch conflict in global memory. Nothing orders blocks."""
    if len(histories) < 2:
        return
    runs = {kind: _Runs.of(histories, kind) for kind in AccessKind}
    for kinds in ((AccessKind.WRITE, AccessKind.WRITE), *combinations(_BLAME, 2)):
        mine, theirs = (runs[kind] for kind in kinds)
        if mine is not None and theirs is not None and (conflict := _first_conflict(mine, theirs)) is not None:
            (block, access), (other_block, other) = conflict
            shared = access.footprint.shared_with(other.footprint) or range(0)
            raise HazardError(
                f"race between cores on {describe(shared)}: the {access.kind} by {access.op.name} in block {block} "
                f"is not ordered with the {other.kind} by {other.op.name} in block {other_block}",
                location_of(access.op),
                [Note(f"the {other.kind} in block {other_block} is here", location_of(other.op))],
            )


def _first_conflict(mine: _Runs, theirs: _Runs) -> tuple[tuple[int, MemoryAccess], tuple[int, MemoryAccess]] | None:
    # Most runs overlap nothing, or only themselves, and one sweep sets those aside.
    begun = np.searchsorted(theirs.starts, mine.ends)
    over = np.searchsorted(np.sort(theirs.ends), mine.starts, "right")
    candidates = np.flatnonzero(begun - over > (mine is theirs))
    for block in np.unique(mine.blocks[candidates]):
        own, foreign = candidates[mine.blocks[candidates] == block], np.flatnonzero(theirs.blocks != block)
        reach = np.concatenate([[0], np.maximum.accumulate(theirs.ends[foreign])])
        for run in own[reach[np.searchsorted(theirs.starts[foreign], mine.ends[own])] > mine.starts[own]]:
            other = foreign[np.argmax(theirs.ends[foreign] > mine.starts[run])]
            return mine.accesses[int(mine.sources[run])], theirs.accesses[int(theirs.sources[other])]
    return None
