"""Merges a kernel's axes where memory allows, and picks the two that become a tile's rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from math import inf

from ptoc.lowering.tiling.graph import Axes, Ramp
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.source import LONGEST_ROW_STRIDE

_Strides = dict[Axis, Index]
_COLLIDING_STRIDE = 128
_MANY_COLUMNS = 128


@dataclass(frozen=True)
class Orientation:
    """`rows` and `columns` are each one outer axis, all the inner axes (no node has two of those), or nothing."""

    outer: dict[Axis, Index]
    """The outer axes that are left, slowest first, with their merged extents. The others stay at 0."""
    rows: Axes
    columns: Axes
    crosses: bool
    """Some operand lies in memory along the rows, and must be gathered along the columns."""
    collides: bool = False
    """Its stride is a multiple of a large power of two, so its elements compete for few sets of a cache."""


def orient(kernel: Kernel, machine: Machine) -> Orientation:
    accesses = _accesses(kernel)
    outer, inner = _merged_outer(kernel, accesses), Axes(kernel.inner)
    lengths = {Axes([axis]): extent.high for axis, extent in outer.items()}
    if inner:
        lengths[inner] = max(axis.extent.high for axis in inner)
    steps = {group: [access[axis] for access in accesses for axis in group if axis in access] for group in lengths}
    runs = [access for access in kernel.accesses if not access.moves_elements]
    jumping = Axes().union(*(access.data_axes for access in runs))
    columns = _columns({group: each for group, each in steps.items() if group.isdisjoint(jumping)}, lengths, machine)
    # A tile of one run needs no memory on a CPU. A chip has to have many copies under way.
    if not machine.is_chip or any(access.is_serial for access in runs):
        steps = {group: each for group, each in steps.items() if group.isdisjoint(jumping)}
    columns = inner if kernel.sorts else columns  # whatever that costs, since only rows can be sorted
    candidates = [g for g in reversed(steps) if g != columns and (not machine.is_chip or all(map(ascends, steps[g])))]
    crossed = any(step != ONE for step in steps.get(columns, ()))
    rows = max(candidates, key=lambda g: (g == inner, crossed and ONE in steps[g], lengths[g]), default=Axes())
    collides = any(step.constant and step.constant % _COLLIDING_STRIDE == 0 for step in steps.get(columns, ()))
    return Orientation(outer, rows, columns, crossed and ONE in steps.get(rows, ()), collides)


def merged_axes(kernel: Kernel) -> dict[Axis, Index]:
    """As `Orientation.outer`."""
    return _merged_outer(kernel, _accesses(kernel))


def _accesses(kernel: Kernel) -> list[_Strides]:
    """Where elements are moved one by one, the ramp of their offsets stands for the access."""
    written = [write.access.address for write in kernel.writes if not write.access.moves_elements]
    read = dict.fromkeys(read.access.address for read in kernel.reads if not read.access.moves_elements)
    return [_strides(address, (*kernel.outer, *kernel.inner)) for address in (*written, *read)]


def _merged_outer(kernel: Kernel, accesses: list[_Strides]) -> dict[Axis, Index]:
    ramps = [_strides(node.index, kernel.outer) for node in kernel.nodes if isinstance(node, Ramp)]
    outer, written = _merged(kernel.outer, accesses + ramps), _strides(kernel.writes[0].access.address, kernel.outer)
    if any(written.get(axis, ZERO).constant is None for axis in outer):
        return outer
    return dict(sorted(outer.items(), key=lambda item: -abs(written.get(item[0], ZERO).constant or 0)))


def _strides(address: Index, axes: Sequence[Axis]) -> _Strides:
    present = address.axes
    return {axis: address.coefficient(axis) for axis in axes if axis in present}


def _merged(axes: Sequence[Axis], patterns: list[_Strides]) -> dict[Axis, Index]:
    extents = {axis: axis.extent for axis in axes}

    def follows(major: Axis, minor: Axis) -> bool:
        return all(p.get(major, ZERO) == p.get(minor, ZERO) * extents[minor] for p in patterns)

    while (pair := next((pair for pair in permutations(extents, 2) if follows(*pair)), None)) is not None:
        major, minor = pair
        extents[minor] *= extents.pop(major)
    return extents


def _columns(steps: dict[Axes, list[Index]], lengths: dict[Axes, float], machine: Machine) -> Axes:
    if machine.is_chip:
        contiguous = [group for group in reversed(steps) if all(step == ONE for step in steps[group])]
        return max(contiguous, key=lambda group: len(steps[group]), default=Axes())

    def fitness(group: Axes) -> tuple[bool, int, float, bool]:
        magnitudes = [inf if step.constant is None else abs(step.constant) for step in steps[group]]
        # The first access is a write, and scattering costs more than gathering.
        is_outer = all(axis.serial >= 0 for axis in group)
        leads = not _has_inner(steps) and is_outer and magnitudes[:1] == [1]
        # A reduction may go over what it reads several times, so that settles a tie, given enough to fill vectors.
        suits_reduction = _has_inner(steps) and magnitudes[-1:] == [1] and lengths[group] >= _MANY_COLUMNS
        return leads, magnitudes.count(1), -min(magnitudes, default=inf), suits_reduction

    return max(reversed(steps), key=fitness, default=Axes())


def _has_inner(steps: dict[Axes, list[Index]]) -> bool:
    return any(axis.serial < 0 for group in steps for axis in group)


def ascends(stride: Index) -> bool:
    """The runtime gives a chip no array with a negative stride, so the factors of a dynamic one tell its sign."""
    return all(0 < factor < LONGEST_ROW_STRIDE for factor in stride.terms.values())
