"""Emits the loops of a kernel: over this block's share of the tiles, and along the inner axes within each."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Final, TypeVar

from ptoc.dialects import building
from ptoc.lowering.tiling.bounds import is_positive
from ptoc.lowering.tiling.geometry import Cursor
from ptoc.lowering.tiling.graph import INNER, Axes, Reduce, Scalar, Sort, TileNode
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Counter, Index, least
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.layout import Layout
from ptoc.lowering.tiling.names import named
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.softmax import softmax_pairs
from ptoc.lowering.tiling.tiles import Tiles

_TILE_COUNTER: Final = 1 << 32
_NEGLIGIBLE: Final = 0.02
"""The share of a tile's traffic that is not worth a nested loop, whose exits drain the pipes."""

_T = TypeVar("_T")


@dataclass(frozen=True)
class Team:
    """The blocks that share some work, as this one sees them: it has the parts from `start` to `stop` of `size`."""

    start: building.Index = 0
    stop: building.Index = 1
    size: building.Index = 1

    def share(self, count: building.Index, b: building.Builder) -> tuple[building.Index, building.Index]:
        """This block's run of `count` pieces of work."""
        if self.size == 1:
            return 0, count
        first, last = (b.div(b.mul(count, part), self.size) for part in (self.start, self.stop))
        return named(first, "first"), named(last, "last")

    def touched(self, count: building.Index, b: building.Builder) -> tuple[building.Index, building.Index]:
        """The run of `count` pieces that this block has any part in, if pieces can be divided."""
        first, last = b.div(b.mul(count, self.start), self.size), b.ceil_div(b.mul(count, self.stop), self.size)
        return named(first, "first"), named(last, "last")

    def within(self, piece: building.Index, count: building.Index, b: building.Builder) -> "Team":
        """The blocks that share one of the pieces that this one has `touched`."""
        passed = b.mul(piece, self.size)
        start, stop = (b.sub(b.mul(count, part), passed) for part in (self.start, self.stop))
        return Team(named(b.maximum(start, 0), "from_part"), named(b.minimum(stop, self.size), "to_part"), self.size)


class TileLoops:
    def __init__(self, kernel: Kernel, layout: Layout, scalars: ScalarEmitter, tiles: Tiles, *, hoists: bool) -> None:
        self._kernel, self._layout, self._scalars, self._tiles = kernel, layout, scalars, tiles
        self._hoists = hoists

    def emit(self, team: Team) -> None:
        layout, scalars = self._layout, self._scalars
        cursor = Cursor()
        whole = [axis for axis in layout.outer if axis not in layout.looped]
        for axis in whole:
            cursor = cursor.along(axis, ZERO, layout.extents[axis])
        with scalars.when(scalars.all_positive(self._doubtful(whole))):
            # Inner axes that fit in a tile are *resident*: what they hold is loaded and computed once.
            if any(layout.extents[axis].low > layout.steps[axis] for axis in layout.inner):
                self._emit_tiles(team, cursor, resident=False)
                return
            slack = [-layout.extents[axis] + layout.steps[axis] + 1 for axis in layout.inner if axis in layout.looped]
            fits = scalars.all_positive([*slack, *self._doubtful(layout.inner)])
            for resident in scalars.either(fits):
                self._emit_tiles(team, cursor.nested(), resident=resident)

    def _doubtful(self, axes: Iterable[Axis]) -> list[Index]:
        return [self._layout.extents[axis] for axis in axes if not is_positive(self._layout.extents[axis])]

    def _emit_tiles(self, team: Team, cursor: Cursor, *, resident: bool) -> None:
        layout, scalars, b = self._layout, self._scalars, self._scalars.builder
        for axis in layout.inner if resident else ():
            cursor = cursor.along(axis, ZERO, layout.extents[axis] if layout.steps[axis] > 1 else ONE)
        axes = [axis for axis in layout.outer if axis in layout.looped]
        moving = Axes(axes) | Axes(() if resident else layout.inner)
        once = self._invariant(moving)
        fastest = self._fastest(axes, moving)
        counts = {axis: named(scalars.index(self._count(axis)), "tiles") for axis in axes}
        start, stop = team.share(reduce(b.mul, counts.values(), 1), b)
        with scalars.when(b.compare("slt", start, stop) if once or fastest is not None or not axes else True):
            self._tiles.prepare_ramps()
            self._tiles.compute(once, cursor)
            if not axes:
                self._emit_tile(cursor, resident)
            elif fastest is None:
                with self._tile_loop(start, stop, counts, cursor) as here:
                    self._emit_tile(here, resident)
            else:
                run = counts.pop(fastest)
                is_independent = not self._kernel.spills
                with scalars.loop(b.div(start, run), b.ceil_div(stop, run), independent=is_independent) as number:
                    outer = self._located(number, counts, cursor)
                    self._tiles.compute(self._invariant(moving - Axes(counts)), outer)
                    passed = b.mul(number, run)
                    first, last = b.maximum(b.sub(start, passed), 0), b.minimum(b.sub(stop, passed), run)
                    with self._tile_loop(first, last, {fastest: run}, outer) as here:
                        self._emit_tile(here, resident)

    def _invariant(self, axes: Axes) -> list[TileNode]:
        """The nodes that stay the same along `axes` and are needed by one that does not."""
        if not self._hoists or not axes:
            return []
        users = (node for node in self._kernel.nodes if node.phase or not node.axes.isdisjoint(axes))
        operands = dict.fromkeys(x for node in users for x in node.operands)
        return [x for x in operands if not x.phase and x.axes.isdisjoint(axes) and not isinstance(x, Scalar)]

    def _fastest(self, axes: Sequence[Axis], moving: Axes) -> Axis | None:
        """The axis to give a loop of its own, so that what stays the same along it is loaded once for many tiles."""
        if not self._hoists or len(axes) < 2:
            return None
        steps, swept = self._layout.steps, moving - Axes(axes)

        def traffic(nodes: Iterable[TileNode]) -> int:
            return sum(node.type.size * prod(steps.get(axis, 1) for axis in node.axes) for node in nodes)

        reads = [read for read in self._kernel.reads if not read.axes.isdisjoint(moving)]
        saved = {axis: traffic(r for r in reads if r.axes.isdisjoint(swept | {axis})) for axis in reversed(axes)}
        best = max(saved, key=saved.__getitem__)
        return best if saved[best] > _NEGLIGIBLE * traffic([*reads, *(w.value for w in self._kernel.writes)]) else None

    def _emit_tile(self, cursor: Cursor, resident: bool) -> None:
        kernel, tiles = self._kernel, self._tiles
        if resident:
            tiles.store(kernel.writes, cursor)
            return
        # Each generation of reductions sweeps the inner axis, working out its operands anew. Stores come last.
        per_point = _grouped((node.phase, node) for node in kernel.nodes if _inner_axis(node.axes) is None)
        for _, nodes in sorted(per_point.items()):
            pending = (node for node in nodes if isinstance(node, Reduce) and node not in cursor.values)
            for axis, reductions in _grouped((node.axis, node) for node in pending).items():
                self._reduce(axis, reductions, cursor)
            for sort in (node for node in nodes if isinstance(node, Sort)):
                with self._sweep(sort.axis, sort.operands, cursor) as here:
                    tiles.spill_run(sort, here)
                tiles.merge_runs(sort, cursor)
            tiles.compute(nodes, cursor)
        for axis, writes in _grouped((_inner_axis(write.value.axes), write) for write in kernel.writes).items():
            needed = [node for write in writes for node in (write.value, *write.located_by)]
            with self._sweep(axis, needed, cursor) as here:
                tiles.store(writes, here)

    def _reduce(self, axis: Axis, reductions: Sequence[Reduce], cursor: Cursor) -> None:
        """Makes `reductions` known by one sweep. A chip, which has no cache for the row, adds a softmax's sum."""
        tiles, found = self._tiles, softmax_pairs(self._kernel.nodes) if self._hoists else {}
        pairs = [found[reduction] for reduction in reductions if reduction in found]
        totals = {node: tiles.start_reduction(node, cursor) for node in (*reductions, *(pair.sum for pair in pairs))}
        terms = [reduction.operands[0] for reduction in reductions]
        with self._sweep(axis, terms, cursor) as here:
            tiles.compute(terms, here)
            for reduction in reductions:
                if reduction not in found:
                    tiles.continue_reduction(reduction, totals[reduction], here)
            for pair in pairs:
                tiles.continue_softmax(pair, totals[pair.maximum], totals[pair.sum], here)
        cursor.values.update(totals.items())
        for pair in pairs:
            tiles.finish_softmax(pair, cursor)

    @contextmanager
    def _sweep(self, axis: Axis | None, roots: Sequence[TileNode], cursor: Cursor) -> Generator[Cursor]:
        """Goes along `axis` from its start, in order to compute `roots`."""
        cursor = self._tiles.start_scans(roots, cursor)
        counts = {} if axis is None else {axis: self._scalars.index(self._count(axis))}
        stop = 1 if axis is None else counts[axis]
        with self._tile_loop(0, stop, counts, cursor, in_order=self._kernel.scatters) as here:
            yield here

    @contextmanager
    def _tile_loop(
        self,
        start: building.Index,
        stop: building.Index,
        counts: dict[Axis, building.Index],
        cursor: Cursor,
        *,
        in_order: bool = False,
    ) -> Generator[Cursor]:
        with self._scalars.loop(start, stop, independent=not in_order and not self._kernel.spills) as number:
            yield self._located(named(number, "tile"), counts, cursor)

    def _located(self, number: building.Index, counts: dict[Axis, building.Index], cursor: Cursor) -> Cursor:
        """The cursor at the tile with this number, in row-major order, of those that `counts` spans."""
        layout, b = self._layout, self._scalars.builder
        cursor = cursor.nested()
        for remaining, (axis, count) in reversed(list(enumerate(counts.items()))):
            counter = Counter(_TILE_COUNTER + axis.serial, self._count(axis))
            self._scalars.bind(counter, b.rem(number, count) if remaining else number)
            number = b.div(number, count) if remaining else number
            step = layout.steps[axis]
            start = Index.of(counter) * step
            length = least(layout.extents[axis] - start, step) if step > 1 else ONE
            if step > 1:
                side = "row" if axis in layout.rows else "column"
                named(self._scalars.index(start), side)
                named(self._scalars.index(length), f"{side}s")
            cursor = cursor.along(axis, start, length)
        return cursor

    def _count(self, axis: Axis) -> Index:
        return self._layout.extents[axis].ceil_div(self._layout.steps[axis])


def _inner_axis(axes: Axes) -> Axis | None:
    return next((axis for axis in axes if axis.serial == INNER), None)


_K = TypeVar("_K")


def _grouped(pairs: Iterable[tuple[_K, _T]]) -> dict[_K, list[_T]]:
    groups: dict[_K, list[_T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
