"""Finds two accesses to the same bytes, not both reads, of which neither is known to come first."""

from abc import ABC, abstractmethod
from collections import defaultdict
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


class Lane(NamedTuple):
    """A position in a clock."""

    core: str
    """What messages call it. A core that runs alone has no name."""
    pipe: Pipe

    def __str__(self) -> str:
        return f"{self.pipe} of {self.core}" if self.core else self.pipe


class History(ABC):
    """The accesses to one memory.

    Whatever orders an access also orders its pipe's earlier ones, so the latest to each footprint is enough.
    """

    def __init__(self, lanes: Sequence[Lane], describe: Describer) -> None:
        self._lanes, self._describe = lanes, describe

    @abstractmethod
    def add(self, accesses: Sequence[MemoryAccess], lane: int, number: int, finished: Sequence[int]) -> None:
        """Records op `number` of `lane`. Raises if it conflicts with an op past the first `finished[p]` of a lane p."""

    @abstractmethod
    def accesses(self, kind: AccessKind) -> list[MemoryAccess]: ...

    def _race(self, earlier: MemoryAccess, first: int, later: MemoryAccess, second: int, shared: range) -> HazardError:
        source, target = self._lanes[first], self._lanes[second]
        remedy = f"a set_flag and a wait_flag from {source.pipe} to {target.pipe}"
        if source.core != target.core:
            remedy = "a queue, a signal or pto.syncall"
        elif source == target:
            remedy = f"pto.barrier <{source.pipe}>"
        return HazardError(
            f"race{' between cores' * (source.core != target.core)} on {self._describe(shared)}: the {later.kind} by "
            f"{later.op.name} on {target} is not ordered after the {earlier.kind} by {earlier.op.name} on {source}",
            location_of(later.op),
            [
                Note(f"the {earlier.kind} by {earlier.op.name} is here", location_of(earlier.op)),
                Note(f"they need {remedy} between them"),
            ],
        )


class PipeHistory(History):
    """Keeps each pipe's accesses in the order of issue. It suits a memory in which few are unordered at any time."""

    def __init__(self, lanes: Sequence[Lane], describe: Describer) -> None:
        super().__init__(lanes, describe)
        self._latest = defaultdict[int, dict[AccessKind, dict[Footprint, tuple[int, MemoryAccess]]]](
            lambda: {kind: {} for kind in AccessKind}
        )
        self._newest: dict[int, int] = {}

    def add(self, accesses: Sequence[MemoryAccess], lane: int, number: int, finished: Sequence[int]) -> None:
        # A flag from another pipe often fixes a race within this one too, so those are reported first.
        own = self._newest.pop(lane, 0)
        for other, newest in self._newest.items():
            if newest > finished[other]:
                self._check(accesses, lane, other, finished[other])
        if own > finished[lane]:
            self._check(accesses, lane, lane, finished[lane])
        for access in accesses:
            latest = self._latest[lane][access.kind]
            latest.pop(access.footprint, None)
            latest[access.footprint] = number, access
        self._newest[lane] = number

    def accesses(self, kind: AccessKind) -> list[MemoryAccess]:
        return [access for latest in self._latest.values() for _, access in latest[kind].values()]

    def _check(self, accesses: Sequence[MemoryAccess], lane: int, other: int, done: int) -> None:
        for kind, latest in self._latest[other].items():
            for number, earlier in reversed(latest.values()) if latest else ():
                if number <= done:
                    break
                for access in accesses:
                    if kind in _CONFLICTS[access.kind] and (shared := access.footprint.shared_with(earlier.footprint)):
                        raise self._race(earlier, other, access, lane, shared)


class SharedHistory(History):
    """Searches by address. It suits the global memory of several cores, most of whose accesses are never ordered."""

    def __init__(self, lanes: Sequence[Lane], describe: Describer) -> None:
        super().__init__(lanes, describe)
        self._tables = defaultdict[AccessKind, _Table](_Table)

    def add(self, accesses: Sequence[MemoryAccess], lane: int, number: int, finished: Sequence[int]) -> None:
        for access in accesses:
            for table in (self._tables[kind] for kind in _CONFLICTS[access.kind] if kind in self._tables):
                for other, then, earlier in table.near(access.footprint):
                    if then > finished[other] and (shared := access.footprint.shared_with(earlier.footprint)):
                        raise self._race(earlier, other, access, lane, shared)
        for access in accesses:
            self._tables[access.kind].record(lane, number, access)

    def accesses(self, kind: AccessKind) -> list[MemoryAccess]:
        return [access for *_, access in self._tables[kind].rows]


class _Table:
    """Accesses of one kind, each with its lane and its number."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, MemoryAccess]] = []
        self._row_of: dict[tuple[int, Footprint], int] = {}
        self._extents = np.empty((4, 64), np.int64)

    def record(self, lane: int, number: int, access: MemoryAccess) -> None:
        _, starts, length, low, high = access.footprint
        if (row := self._row_of.setdefault((lane, access.footprint), len(self.rows))) < len(self.rows):
            self.rows[row] = lane, number, access
            return
        if row == self._extents.shape[1]:
            self._extents = np.hstack([self._extents, self._extents])
        self._extents[:, row] = low, high, starts.step, length
        self.rows.append((lane, number, access))

    def near(self, footprint: Footprint) -> list[tuple[int, int, MemoryAccess]]:
        """Those that may overlap: their ranges meet, and they are not other columns of one matrix."""
        extents = self._extents[:, : len(self.rows)]
        found = np.flatnonzero((extents[0] < footprint.high) & (extents[1] > footprint.low))
        if len(found) > 1:
            low, _, pitch, length = extents[:, found]
            column = (low - footprint.low) % pitch
            found = found[(pitch != footprint.starts.step) | (column < footprint.length) | (column + length > pitch)]
        return [self.rows[row] for row in found.tolist()]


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
