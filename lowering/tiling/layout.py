"""Picks the size of a kernel's tiles."""

from dataclasses import dataclass, replace
from math import inf, prod
from typing import Final

from ptoc.lowering.tiling.axes import Orientation, orient
from ptoc.lowering.tiling.bounds import is_positive, upper_bound
from ptoc.lowering.tiling.capacity import LANES, Capacity, capacity_of
from ptoc.lowering.tiling.graph import ArgReduce, Axes, Ramp
from ptoc.lowering.tiling.indices import Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.long_sorts import Spill
from ptoc.lowering.tiling.machines import Machine

_FEW_ROWS: Final = 8
_TILES_IN_FLIGHT: Final = 16
"""A core's first load and last store overlap with nothing, so it should have this many tiles."""
_ROW_LENGTHS: Final = (128, 1024)
_LONGEST_RAMP: Final = 1024
"""Its first tile is filled element by element."""
_LONGEST_CACHED_ROW: Final = 1 << 16


@dataclass(frozen=True)
class Layout:
    """How a kernel's axes are cut into tiles."""

    outer: tuple[Axis, ...]
    inner: tuple[Axis, ...]
    rows: Axes
    columns: Axes
    extents: dict[Axis, Index]
    steps: dict[Axis, int]
    """How many elements a tile takes along each axis."""
    looped: Axes
    """The axes that may be longer than their step."""


def layouts_of(kernel: Kernel, machine: Machine) -> list[tuple[float, Layout]]:
    """Layouts, each with the longest inner axis that it is for. The first that suits a call is used.

    A chip's tiles have static sizes, so rows of unknown length get one layout for each order of magnitude.
    """
    orientation = orient(kernel, machine)
    general = _layout(kernel, orientation, machine, inf)
    if not machine.is_chip or len(kernel.inner) != 1 or orientation.columns != Axes(kernel.inner) or kernel.sorts:
        return [(inf, general)]
    (axis,) = kernel.inner
    if axis not in general.looped or axis.extent.constant is not None or not orientation.rows:
        return [(inf, general)]
    widths = [width for width in _ROW_LENGTHS if 2 * width <= general.steps[axis]]
    return [*((width, _layout(kernel, orientation, machine, width)) for width in widths), (inf, general)]


def with_spills(kernel: Kernel, machine: Machine) -> Kernel:
    """`kernel`, with workspaces for its sorts unless every call finds all inner axes resident."""
    if not kernel.sorts:
        return kernel
    ((_, layout),) = layouts_of(kernel, machine)
    if all(axis not in layout.looped and is_positive(axis.extent) for axis in kernel.inner):
        return kernel
    height = max((layout.steps[axis] for axis in layout.rows), default=1)
    spills = {sort: Spill.of(sort, height, machine.sorted, kernel.scope) for sort in kernel.sorts}
    return replace(kernel, spills=spills)


def _layout(kernel: Kernel, orientation: Orientation, machine: Machine, longest_inner: float) -> Layout:
    extents = orientation.outer | {axis: axis.extent for axis in kernel.inner}
    bounds = {axis: max(upper_bound(extent), 1) for axis, extent in extents.items()}
    bounds |= {axis: min(bounds[axis], longest_inner) for axis in kernel.inner}
    ramped = Axes().union(*(node.axes for node in kernel.nodes if isinstance(node, Ramp))) - Axes(kernel.inner)

    def limit(group: Axes) -> float:
        longest = max((bounds[axis] for axis in group), default=1)
        return longest if group.isdisjoint(ramped) else min(longest, _LONGEST_RAMP)

    sizer = _Sizer(kernel, orientation, capacity_of(kernel, orientation, machine), machine)
    height, width = sizer.tile(limit(orientation.rows), limit(orientation.columns), _elements(bounds, kernel))
    steps = dict.fromkeys(extents, 1)
    steps |= {axis: _even_step(bounds[axis], height, 1) for axis in orientation.rows}
    steps |= {axis: _even_step(bounds[axis], width, LANES) for axis in orientation.columns}
    if machine.is_chip and not kernel.inner and len(extents) == 1:
        steps |= {axis: _fair_step(bounds[axis], width, machine.blocks) for axis in orientation.columns}
    looped = Axes(axis for axis in extents if bounds[axis] > steps[axis])
    return Layout(tuple(orientation.outer), kernel.inner, orientation.rows, orientation.columns, extents, steps, looped)


def _elements(bounds: dict[Axis, float], kernel: Kernel) -> float:
    """How many points the outer axes have, in all iterations of the loops around the kernel."""
    trips = (max(loop.counter.extent.high, 1) for loop in kernel.scope.loops if loop.counter is not None)
    return prod(trips) * prod(bound for axis, bound in bounds.items() if axis not in kernel.inner)


@dataclass(frozen=True)
class _Sizer:
    kernel: Kernel
    orientation: Orientation
    capacity: Capacity
    machine: Machine

    def tile(self, rows: float, columns: float, points: float) -> tuple[int, int]:
        """The height and width of a tile, for axes this long in a kernel with this many independent points."""
        inner, share = Axes(self.kernel.inner), points / self.machine.blocks
        if self.kernel.sorts:
            return self._sorting(rows, columns, share)
        if inner and self.orientation.columns == inner:
            return self._along_rows(rows, columns, share)
        if self.orientation.crosses:
            columns = min(columns, self.machine.colliding if self.orientation.collides else self.machine.crossed)
        if inner and self.orientation.rows == inner:
            return self._along_columns(rows, columns, share)
        if not self.machine.is_chip:
            return self._elementwise(rows, columns, max(share, self.machine.grain))
        return self._elementwise(rows, columns, max(share / _TILES_IN_FLIGHT, self.machine.grain))

    def _sorting(self, rows: float, columns: float, share: float) -> tuple[int, int]:
        width = int(min(columns, self.machine.sorted, self.capacity.widest(1) if self.machine.is_chip else inf))
        return int(min(rows, self.capacity.tallest(width), max(share, 1))), width

    def _along_rows(self, rows: float, columns: float, share: float) -> tuple[int, int]:
        """A reduction of each row: the whole row if it fits."""
        capacity = self.capacity
        if not self.machine.is_chip and columns == inf:
            return int(min(rows, _FEW_ROWS)), capacity.widest(1)
        tight = capacity_of(self.kernel, self.orientation, self.machine, tight=True)
        # One pass over memory is worth more than double buffering, if there would otherwise be several.
        longest = max(capacity.widest(1), tight.widest(1) if self.kernel.sweeps > 1 else 0)
        fits = columns <= (longest if self.machine.is_chip else _LONGEST_CACHED_ROW)
        # A search goes over each tile again that improves on the extreme, so short tiles waste less.
        searches = not self.machine.is_chip and any(isinstance(node, ArgReduce) for node in self.kernel.nodes)
        width = int(columns) if fits else self.machine.reduced if searches else capacity.widest(1)
        tallest = capacity.tallest(width) if self.machine.is_chip else max(self.machine.reduced // width, 1)
        return int(min(rows, tallest, max(share, self.machine.grain / columns, 1))), width

    def _along_columns(self, rows: float, columns: float, share: float) -> tuple[int, int]:
        """A reduction of each column: the whole column if that leaves the tile wide enough."""
        capacity, narrowest = self.capacity, self.machine.narrowest
        columns = min(columns, max(share, self.machine.grain / rows, narrowest))
        fits = rows <= capacity.tallest(int(min(columns, narrowest)))
        width = int(min(columns, capacity.widest(int(rows) if fits else _FEW_ROWS)))
        return int(min(rows, capacity.tallest(width))), width

    def _elementwise(self, rows: float, columns: float, share: float) -> tuple[int, int]:
        orientation = self.orientation
        # A few rows make a column worth its copy, and a dynamic width may well be short.
        has_column = self.machine.is_chip and any(
            read.axes.isdisjoint(orientation.columns) and not read.axes.isdisjoint(orientation.rows)
            for read in self.kernel.reads
        )
        least_rows = int(min(rows, _FEW_ROWS)) if has_column or columns == inf else 1
        width = int(min(columns, self.capacity.widest(least_rows), share))
        return int(min(rows, self.capacity.tallest(width), max(share / width, 1))), width


def _even_step(extent: float, most: int, unit: int) -> int:
    """A step of at most `most` that leaves no ragged tail if it can, and otherwise a long one."""
    if extent <= most or most < unit:
        return int(min(extent, most))
    most -= most % unit
    if extent == inf:
        return most
    tiles = -(-int(extent) // most)
    exact = next((step for step in range(most, most * 2 // 3, -unit)[:1024] if extent % step == 0), None)
    return exact or -(-int(extent) // (tiles * unit)) * unit


def _fair_step(extent: float, most: int, blocks: int) -> int:
    """A step of at most `most` that gives each block as many tiles, if there are enough for all."""
    if extent == inf or extent <= most * blocks:
        return _even_step(extent, most, LANES)
    most -= most % LANES if most > LANES else 0
    tiles = -(-int(extent) // (most * blocks)) * blocks
    return min(-(-int(extent) // (tiles * LANES)) * LANES, most)
