"""Where the cores of a group have to wait for each other, if they are to act like one program that runs in order.

The cores share only global memory. Each signal is set and waited for at one point of the program, just before the
first statement that needs it, so sets and waits pair up under any control flow. A core skips the statements of the
others: it sets a signal as soon as its own earlier work is done, and runs on until it has to wait itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Final, NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import INDEPENDENT, KernelKind, Space
from ptoc.dialects.pto.analysis.flow import roots
from ptoc.dialects.pto.mixed import ON_VECTOR_CORES
from ptoc.lowering.ascend.pipelining import trip_count

_MOST_UNANSWERED: Final = 8
"""A counter stops at 15, so a core may run only so many signals ahead."""


class Handover(IntEnum):
    """Who waits for whom. The id of its signal follows from its value, and at one point they come in this order."""

    TO_CUBE = 0
    TO_VECTOR = 1
    BETWEEN_VECTORS = 2

    @property
    def setter(self) -> KernelKind:
        return KernelKind.CUBE if self is Handover.TO_VECTOR else KernelKind.VECTOR

    @property
    def waiter(self) -> KernelKind:
        return KernelKind.CUBE if self is Handover.TO_CUBE else KernelKind.VECTOR


_ANSWERS: Final = {Handover.TO_CUBE: Handover.TO_VECTOR, Handover.TO_VECTOR: Handover.TO_CUBE}


def cores_of(statement: Operation) -> tuple[KernelKind, ...] | None:
    """Who runs it: all do if it computes values. None for control flow that has vector work somewhere inside."""
    if ON_VECTOR_CORES in statement.attributes:
        return (KernelKind.VECTOR,)
    if any(ON_VECTOR_CORES in op.attributes for op in statement.walk()):
        return None
    is_work = not statement.results and any(isinstance(op, pto.CubeOp) for op in statement.walk())
    return (KernelKind.CUBE,) if is_work else tuple(KernelKind)


def handovers(body: Block) -> dict[Operation, list[Handover]]:
    """Those that come before each statement."""
    placement = _Placement()
    while placement.has_changed:
        placement.has_changed = False
        placement.through(body, _Backlog({way: frozenset() for way in Handover}, dict.fromkeys(_ANSWERS, 0)))
    return {statement: sorted(ways) for statement, ways in placement.chosen.items() if ways}


class _Use(NamedTuple):
    buffer: SSAValue
    writes: bool
    by_first_core: bool
    """Of the two vector cores, only the first makes it."""

    def conflicts(self, other: "_Use", way: Handover) -> bool:
        is_one_core = way is Handover.BETWEEN_VECTORS and self.by_first_core and other.by_first_core
        return self.buffer is other.buffer and (self.writes or other.writes) and not is_one_core


@dataclass(frozen=True)
class _Backlog:
    """What may hold at a point, on some path to it."""

    unseen: Mapping[Handover, frozenset[_Use]]
    """The uses that only the next such handover would order."""
    unanswered: Mapping[Handover, int]

    def __or__(self, other: "_Backlog") -> "_Backlog":
        return _Backlog(
            {way: uses | other.unseen[way] for way, uses in self.unseen.items()},
            {way: max(count, other.unanswered[way]) for way, count in self.unanswered.items()},
        )

    def after(self, way: Handover) -> "_Backlog":
        unseen, unanswered = {**self.unseen, way: frozenset[_Use]()}, dict(self.unanswered)
        if way is Handover.TO_VECTOR:  # the cube passes on what both vector cores have told it
            unseen[Handover.BETWEEN_VECTORS] &= unseen[Handover.TO_CUBE]
        if way in _ANSWERS:
            unanswered |= {way: min(unanswered[way] + 1, _MOST_UNANSWERED), _ANSWERS[way]: 0}
        return _Backlog(unseen, unanswered)

    def with_uses(self, kind: KernelKind, uses: frozenset[_Use]) -> "_Backlog":
        unseen = {way: earlier | uses if way.setter is kind else earlier for way, earlier in self.unseen.items()}
        return _Backlog(unseen, self.unanswered)


class _Placement:
    """A forward dataflow analysis. It goes through the function again until no loop's back edge brings anything new."""

    def __init__(self) -> None:
        self.chosen = defaultdict[Operation, set[Handover]](set)
        self.has_changed = True
        self._back_edges: dict[Operation, _Backlog] = {}
        self._cores, self._uses = cache(cores_of), cache(self._find_uses)

    def through(self, block: Block, backlog: _Backlog) -> _Backlog:
        for statement in block.ops:
            if not (uses := self._uses(statement)):
                continue
            is_simple = self._cores(statement) is not None
            for way in Handover:
                # What the vector cores need of the cube is settled before a loop of theirs, and not in each iteration.
                is_settled_here = is_simple or (way is Handover.TO_VECTOR and KernelKind.CUBE not in uses)
                needs = uses.get(way.waiter, ()) if is_settled_here else ()
                if any(use.conflicts(earlier, way) for use in needs for earlier in backlog.unseen[way]):
                    self._choose(statement, way)
                if way in self.chosen[statement]:
                    if backlog.unanswered.get(way) == _MOST_UNANSWERED:
                        self._choose(statement, _ANSWERS[way])
                    backlog = backlog.after(way)
            if is_simple:
                for kind, made in uses.items():
                    backlog = backlog.with_uses(kind, made)
            else:
                backlog = self._within(statement, backlog)
        return backlog

    def _choose(self, statement: Operation, way: Handover) -> None:
        self.has_changed |= way not in self.chosen[statement]
        self.chosen[statement].add(way)

    def _within(self, statement: Operation, before: _Backlog) -> _Backlog:
        if not isinstance(statement, scf.ForOp):
            then, otherwise = (self.through(x.block, before) if x.blocks else before for x in statement.regions)
            return then | otherwise
        start = before | self._back_edges.get(statement, before)
        end = self.through(statement.body.block, start)
        again = start | (_Backlog(before.unseen, end.unanswered) if INDEPENDENT in statement.attributes else end)
        self.has_changed |= again != start
        self._back_edges[statement] = again
        return before | end

    def _find_uses(self, statement: Operation) -> dict[KernelKind, frozenset[_Use]]:
        if (cores := self._cores(statement)) is not None:
            is_alone = isinstance(statement, scf.ForOp) and cores == (KernelKind.VECTOR,) and trip_count(statement) == 1
            uses = frozenset(_Use(*pair, is_alone) for pair in _accesses(statement))
            return dict.fromkeys(cores, uses) if uses else {}
        found = defaultdict[KernelKind, frozenset[_Use]](frozenset)
        for inner in (op for region in statement.regions for block in region.blocks for op in block.ops):
            for kind, uses in self._uses(inner).items():
                found[kind] |= uses
        return dict(found)


def _accesses(statement: Operation) -> Iterator[tuple[SSAValue, bool]]:
    """The pointer parameters that it goes through, and whether to write."""
    for op in statement.walk():
        for handles, writes in ((op.reads(), False), (op.writes(), True)) if isinstance(op, pto.PipeOp) else ():
            yield from ((root, writes) for x in handles if pto.space_of(x) is Space.GM for root in roots(x))
