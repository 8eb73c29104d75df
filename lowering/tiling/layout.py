"""Picks the size of a kernel's tiles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf, isqrt, prod
from typing import TYPE_CHECKING, Final

from ptoc.lowering.tiling.axes import Orientation, orient
from ptoc.lowering.tiling.bounds import is_positive, upper_bound
from ptoc.lowering.tiling.capacity import LANES, Capacity
from ptoc.lowering.tiling.graph import ArgReduce, Axes, Ramp
from ptoc.lowering.tiling.indices import Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.long_sorts import Spill
from ptoc.lowering.tiling.machines import Machine

if TYPE_CHECKING:  # a CPU's kernels do without these modules
    from ptoc.lowering.tiling.demands import Demands
    from ptoc.lowering.tiling.rearranged import Copied, Rearrangement

_FEW_ROWS: Final = 8
_TILES_IN_FLIGHT: Final = 16
"""A core's first load and last store overlap with nothing, so it should have this many tiles."""
_ROW_LENGTHS: Final = (128, 1024)
_LONGEST_RAMP: Final = 1024
"""Its first tile is filled element by element."""
_LONGEST_CACHED_ROW: Final = 1 << 16
_STREAMED_ELEMENTS: Final = 1 << 16
_CACHED_ELEMENTS: Final = 1 << 13
_SQUARE: Final = 16
"""Rows are transposed so many at a time."""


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
    rearranged: Mapping[Copied, Rearrangement] = field(default_factory=dict["Copied", "Rearrangement"])
    column_unit: int = 1
    """Each tile's pitch is a multiple of this, as well as of the kernel's own."""


def layouts_of(kernel: Kernel, machine: Machine) -> list[tuple[float, Layout]]:
    """Layouts, each with the longest inner axis that it is for. The first that suits a call is used.

    A chip's tiles have static sizes, so rows of unknown length get one layout for each order of magnitude.
    """
    sizer = _sizer(kernel, machine)
    general, orientation = _layout(sizer, inf), sizer.orientation
    if not machine.is_chip or len(kernel.inner) != 1 or orientation.columns != Axes(kernel.inner) or kernel.sorts:
        return [(inf, general)]
    (axis,) = kernel.inner
    if axis not in general.looped or axis.extent.constant is not None or not orientation.rows:
        return [(inf, general)]
    widths = [width for width in _ROW_LENGTHS if 2 * width <= general.steps[axis]]
    return [*((width, _layout(sizer, width)) for width in widths), (inf, general)]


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


def _sizer(kernel: Kernel, machine: Machine) -> _Sizer:
    orientation = orient(kernel, machine)
    if machine.chip is None:
        # Elementwise tiles become one loop and take no memory. Those that a reduction reads twice should stay in cache.
        return _Sizer(kernel, orientation, Capacity(_CACHED_ELEMENTS if kernel.inner else _STREAMED_ELEMENTS), machine)
    from ptoc.lowering.tiling.demands import Demands
    from ptoc.lowering.tiling.rearranged import rearranging

    orientation, rearranged = (orientation, {}) if orientation.columns else rearranging(kernel, orientation)
    demands = Demands(kernel, orientation, rearranged, machine.chip)
    return _Sizer(kernel, orientation, demands.capacity(machine.sorted), machine, demands)


def _layout(sizer: _Sizer, longest_inner: float) -> Layout:
    kernel, orientation, machine = sizer.kernel, sizer.orientation, sizer.machine
    extents = orientation.outer | {axis: axis.extent for axis in kernel.inner}
    bounds = {axis: max(upper_bound(extent), 1) for axis, extent in extents.items()}
    bounds |= {axis: min(bounds[axis], longest_inner) for axis in kernel.inner}
    ramped = Axes().union(*(node.axes for node in kernel.nodes if isinstance(node, Ramp))) - Axes(kernel.inner)

    def limit(group: Axes) -> float:
        longest = max((bounds[axis] for axis in group), default=1)
        return longest if group.isdisjoint(ramped) else min(longest, _LONGEST_RAMP)

    height, width = sizer.tile(limit(orientation.rows), limit(orientation.columns), _elements(bounds, kernel))
    steps = dict.fromkeys(extents, 1)
    steps |= {axis: _even_step(bounds[axis], height, sizer.row_unit) for axis in orientation.rows}
    steps |= {axis: _even_step(bounds[axis], width, LANES) for axis in orientation.columns}
    if machine.is_chip and not kernel.inner and len(extents) == 1:
        steps |= {axis: _fair_step(bounds[axis], width, machine.blocks) for axis in orientation.columns}
    if not ramped:
        steps |= sizer.paced(bounds, steps)
    looped = Axes(axis for axis in extents if bounds[axis] > steps[axis])
    layout = Layout(
        tuple(orientation.outer), kernel.inner, orientation.rows, orientation.columns, extents, steps, looped
    )
    if sizer.demands is None:
        return layout
    return replace(layout, rearranged=sizer.demands.rearranged, column_unit=sizer.capacity.column_unit)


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
    demands: Demands | None = None

    @property
    def row_unit(self) -> int:
        return _SQUARE if self.demands is not None and self.demands.transposes else 1

    def paced(self, bounds: dict[Axis, float], steps: dict[Axis, int]) -> dict[Axis, int]:
        """A better step along the rows, or the only axis, of a chip's kernel whose sizes are all known."""
        kernel, rows, columns = self.kernel, self.orientation.rows, self.orientation.columns
        is_swept = any(bounds[axis] > steps[axis] for axis in kernel.inner)
        is_known = all(axis.extent.constant is not None for axis in (*kernel.outer, *kernel.inner))
        if self.demands is None or is_swept or not is_known or kernel.sorts or kernel.scope.loops:
            return {}
        if not (side := rows or columns) or not side.isdisjoint(kernel.inner):
            return {}
        (axis,) = side
        capacity = self.demands.capacity(self.machine.sorted, resident=True)
        width = max((steps[each] for each in columns), default=1) if rows else None
        most, unit = (capacity.widest(1), LANES) if width is None else (capacity.tallest(width), self.row_unit)
        extent, fewest = int(bounds[axis]), min(self.machine.grain // (width or 1), steps[axis])
        if not (choices := range(min(most, extent) // unit * unit, max(fewest, 1) - 1, -unit)) or steps[axis] == extent:
            return {}
        others = prod(-(-int(bounds[other]) // steps[other]) for other in steps if other != axis)
        return {axis: self.demands.pace().best_step(extent, choices, width, others, self.machine.blocks)}

    def tile(self, rows: float, columns: float, points: float) -> tuple[int, int]:
        """The height and width of a tile, for axes this long in a kernel with this many independent points."""
        inner, share = Axes(self.kernel.inner), points / self.machine.blocks
        if self.kernel.sorts:
            return self._sorting(rows, columns, share)
        if inner and self.orientation.columns == inner:
            return self._along_rows(rows, columns, share)
        if self.row_unit > 1 and rows > 1:
            # Runs in memory are long for every operand if tiles are about square.
            side = max(isqrt(int(self.capacity.room / self.capacity.per_element)) // _SQUARE, 1) * _SQUARE
            columns = min(columns, max(self.capacity.widest(int(min(rows, side))), LANES))
            rows = min(rows, self.capacity.tallest(int(columns)))
            if not inner:
                return int(rows), int(columns)
        elif self.orientation.crosses:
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
        fewest, fits = int(min(rows, self.row_unit)), columns <= _LONGEST_CACHED_ROW
        if self.demands is not None:
            resident, tight = (self.demands.capacity(0, resident=True, tight=each) for each in (False, True))
            # One pass over memory is worth more than double buffering, if there would otherwise be several.
            fits = columns <= max(resident.widest(fewest), tight.widest(fewest) if self.kernel.sweeps > 1 else 0)
            capacity = resident if fits else capacity
        # A search goes over each tile again that improves on the extreme, so short tiles waste less.
        searches = not self.machine.is_chip and any(isinstance(node, ArgReduce) for node in self.kernel.nodes)
        width = int(columns) if fits else self.machine.reduced if searches else capacity.widest(fewest)
        tallest = capacity.tallest(width) if self.machine.is_chip else max(self.machine.reduced // width, 1)
        return int(min(rows, tallest, max(share, self.machine.grain / columns, fewest))), width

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
