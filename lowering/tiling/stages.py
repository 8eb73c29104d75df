"""Decides what the blocks share out, what one block does alone, and where they must all wait for each other.

Blocks cannot wait inside a launch, so work that depends on another block's starts a new stage.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Final, TypeAlias, cast

from ptoc.lowering.tiling.dependence import GlobalAccess, may_meet, may_meet_later
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Counter, Index, greatest, least, product
from ptoc.lowering.tiling.items import item_reads
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.sizes import ceiling
from ptoc.lowering.tiling.source import GlobalBuffer, Print, Scope

_MOST_TESTS_IN_SEQUENCE: Final = 128
_MOST_TESTS_IN_LOOP: Final = 2048
_PLENTY: Final = Index.of(1 << 40)
_TERMS_PER_ELEMENT: Final = 16
"""So many terms of a matrix product take about as long as one element of other work."""

_Use: TypeAlias = tuple[GlobalAccess, Scope]


@dataclass
class Footprint:
    """The global memory that some work touches."""

    reads: dict[GlobalBuffer, list[_Use]] = field(default_factory=dict[GlobalBuffer, list[_Use]])
    writes: dict[GlobalBuffer, list[_Use]] = field(default_factory=dict[GlobalBuffer, list[_Use]])

    @staticmethod
    def of(kernel: Kernel) -> Footprint:
        footprint = Footprint()
        for uses, parts in ((footprint.reads, kernel.reads), (footprint.writes, kernel.writes)):
            for part in parts:
                uses.setdefault(part.access.buffer, []).append((part.access, kernel.scope))
        for buffer in kernel.scratch:
            footprint.writes[buffer] = [(GlobalAccess(buffer, (ZERO,) * len(buffer.shape)), kernel.scope)]
        return footprint

    @staticmethod
    def of_items(scope: Scope, position: int) -> Footprint:
        footprint = Footprint()
        for access in item_reads(scope, position):
            footprint.reads.setdefault(access.buffer, []).append((access, scope))
        return footprint

    def add(self, other: Footprint) -> None:
        for mine, theirs in ((self.reads, other.reads), (self.writes, other.writes)):
            for buffer, uses in theirs.items():
                mine.setdefault(buffer, []).extend(uses)

    def conflicts(
        self, later: Footprint, buffers: Iterable[GlobalBuffer], meet: Callable[[_Use, _Use], bool], most_tests: int
    ) -> bool:
        for buffer in buffers:
            for first, second in ((self.writes, later.writes), (self.writes, later.reads), (self.reads, later.writes)):
                a, b = first.get(buffer, ()), second.get(buffer, ())
                if b and (len(a) * len(b) > most_tests or any(meet(x, y) for x in a for y in b)):
                    return True
        return False

    @property
    def buffers(self) -> list[GlobalBuffer]:
        return list(self.reads | self.writes)


@dataclass(frozen=True, eq=False)
class Loop:
    """One of the user's loops."""

    scope: Scope
    counter: Counter
    body: Sequence[Task]
    is_independent: bool
    """Its iterations may run in any order, each with its own copy of the buffers that are local to it."""
    shares_body: bool
    """Several blocks may work on one iteration."""


@dataclass(frozen=True, eq=False)
class Task:
    """A kernel, a loop or a print, and how many elements and blocks it has work for, at most."""

    work: Kernel | Loop | Print
    scope: Scope
    footprint: Footprint
    elements: Index
    blocks: Index

    @property
    def position(self) -> int:
        return self.work.scope.start if isinstance(self.work, Loop) else self.work.position

    @property
    def is_solo(self) -> bool:
        """It runs on the first block of those that reach it."""
        return self.blocks.high <= 1

    @property
    def has_products(self) -> bool:
        return any(isinstance(work, Kernel) and work.products for work in self.leaves())

    def leaves(self) -> Iterator[Kernel | Print]:
        if isinstance(self.work, Loop):
            yield from (work for task in self.work.body for work in task.leaves())
        else:
            yield self.work


def stages_of(kernels: Sequence[Kernel | Print], grain: int) -> list[list[Task]]:
    """`grain` is the fewest elements that are worth a block."""
    return _phases(_tasks(kernels, 0, grain))


def _phases(tasks: Iterable[Task]) -> list[list[Task]]:
    def meet(a: _Use, b: _Use) -> bool:
        return may_meet(a[0], b[0]) and not _are_alternatives(a[1], b[1])

    phases: list[list[Task]] = [[]]
    solo, shared = Footprint(), Footprint()
    for task in tasks:
        footprint = task.footprint
        # Every block takes the branches that lead to a task, even to a solo one.
        by_all = (
            footprint
            if not task.is_solo
            else Footprint.of_items(task.scope, task.position)
            if task.scope.branches
            else Footprint()
        )
        pairs = (shared, footprint), (solo, by_all)
        if any(done.conflicts(new, new.buffers, meet, _MOST_TESTS_IN_SEQUENCE) for done, new in pairs):
            phases.append([])
            solo, shared = Footprint(), Footprint()
        phases[-1].append(task)
        shared.add(by_all)
        if task.is_solo:
            solo.add(footprint)
    return phases


def _are_alternatives(a: Scope, b: Scope) -> bool:
    return a is not b and a.excludes(b)


def _tasks(kernels: Sequence[Kernel | Print], depth: int, grain: int) -> Iterator[Task]:
    for loop, group in groupby(kernels, lambda kernel: next(iter(kernel.scope.loops[depth:]), None)):
        if loop is None:
            yield from (_kernel_task(each, grain) if isinstance(each, Kernel) else _print_task(each) for each in group)
        else:
            yield _loop_task(loop, list(_tasks(list(group), depth + 1, grain)), grain)


def _kernel_task(kernel: Kernel, grain: int) -> Task:
    points = product(_at_most(axis.extent) for axis in kernel.outer)
    elements = points * greatest(1, *(_at_most(axis.extent) for axis in kernel.inner))
    for node in kernel.products:
        sizes = (product(_at_most(axis.extent) for axis in factor.axes) for factor in node.operands)
        elements += sum(sizes, (points * _at_most(node.axis.extent)).ceil_div(_TERMS_PER_ELEMENT))
    footprint = Footprint.of(kernel)
    footprint.add(Footprint.of_items(kernel.scope, kernel.position))
    counts = kernel.tile_counts
    blocks = least(points, elements.ceil_div(grain)) if counts is None else product(map(_at_most, counts.values()))
    return Task(kernel, kernel.scope, footprint, elements, blocks)


def _print_task(work: Print) -> Task:
    """It is solo, as are the loops around it, so one block prints everything in order."""
    footprint = Footprint.of_items(work.scope, work.position)
    for buffer in work.buffers.values():
        whole = tuple(Index.of(Axis(serial, extent)) for serial, extent in enumerate(buffer.shape))
        footprint.reads.setdefault(buffer, []).append((GlobalAccess(buffer, whole), work.scope))
    return Task(work, work.scope, footprint, ONE, ONE)


def _loop_task(scope: Scope, body: list[Task], grain: int) -> Task:
    counter = cast(Counter, scope.counter)
    footprint = Footprint()
    for task in body:
        footprint.add(task.footprint)
    outside = [buffer for buffer in footprint.writes if scope not in buffer.scope.outwards()]
    is_independent = counter.extent.high <= 1 or not footprint.conflicts(
        footprint, outside, lambda a, b: may_meet_later(a[0], b[0], counter), _MOST_TESTS_IN_LOOP
    )
    is_independent &= not any(isinstance(work, Print) for task in body for work in task.leaves())
    has_locals = any(buffer.scope.loops[-1:] == [scope] and not buffer.is_scratch for buffer in footprint.buffers)
    shares_body = not has_locals and not all(task.is_solo for task in body) and len(_phases(body)) == 1
    trips = _at_most(counter.extent)
    elements = trips * sum((task.elements for task in body), ZERO)
    blocks = trips * (greatest(*(task.blocks for task in body)) if shares_body else ONE)
    loop = Loop(scope, counter, body, is_independent, shares_body)
    blocks = least(blocks, elements.ceil_div(grain)) if is_independent else ONE
    return Task(loop, cast(Scope, scope.parent), footprint, elements, blocks)


def _at_most(extent: Index) -> Index:
    bound = ceiling(extent)
    return _PLENTY if bound is None else bound


def in_place_pairs(tasks: Iterable[Task]) -> frozenset[tuple[int, int]]:
    """The (written, read) parameters that may be one array: each element is read only by the tile that writes it."""
    tasks = list(tasks)
    everything = Footprint()
    for task in tasks:
        everything.add(task.footprint)
    pairs: set[tuple[int, int]] = set()
    for kernel in _kernels_run_once(tasks):
        here = Footprint.of(kernel)
        for buffer, ((write, _), *_) in here.writes.items():
            if buffer.parameter is None or len(everything.writes[buffer]) > 1 or write.overflows or write.data_indices:
                continue
            for other, reads in here.reads.items():
                is_only_read_here = other not in everything.writes and len(everything.reads[other]) == len(reads)
                if other.parameter is not None and is_only_read_here and all(_is_same(write, a) for a, _ in reads):
                    pairs.add((buffer.parameter, other.parameter))
    return frozenset(pairs)


def _is_same(write: GlobalAccess, read: GlobalAccess) -> bool:
    return len(read.index) == len(write.index) and GlobalAccess(write.buffer, read.index).address == write.address


def _kernels_run_once(tasks: Iterable[Task]) -> Iterator[Kernel]:
    """The kernels that write no element of a parameter twice."""
    for task in tasks:
        if isinstance(task.work, Kernel):
            yield task.work
        elif isinstance(task.work, Loop) and task.work.is_independent:
            yield from _kernels_run_once(task.work.body)
