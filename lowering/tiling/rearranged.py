"""Which operands a chip copies as they lie in memory, and rearranges in tile memory.

A copy moves runs of contiguous elements, each to blocks of its own. A run of one element wastes most of its block.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import inf
from typing import Final, TypeAlias

from ptoc.dialects.pto import BLOCK_BYTES
from ptoc.dialects.pto.chips.rearranging import TRANSPOSED_ROWS
from ptoc.dialects.pto_tensor import ScatterOp, StoreOp
from ptoc.lowering.tiling.axes import Orientation, ascends
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.fusion import Write
from ptoc.lowering.tiling.graph import Axes, Read
from ptoc.lowering.tiling.indices import ONE, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.source import GlobalBuffer

_LONGEST_STEP: Final = 8
_MOST_READS: Final = 64
"""Finding the groups takes time for each pair."""
_FEWEST_ELEMENTS: Final = 128
"""In a tile with fewer, rearranging costs more than it saves."""
_USUAL_LENGTH: Final = 256
"""What an axis is taken to have if it has no bound."""
_BYTES_PER_CYCLE: Final = 16
"""About one core's share of the memory's rate."""
_CALL_CYCLES: Final = 32
_LANES: Final = 64
_TILE_ELEMENTS: Final = 4096

Copied: TypeAlias = Read | Write


@dataclass(frozen=True, eq=False)
class Transposed:
    """An operand whose runs go down the rows of the tile. If the tile has one row, any stride will do."""

    size: int
    """Of an element."""


@dataclass(frozen=True, eq=False)
class Interleaved:
    """Operands that take turns along the columns, as `x[0::2]` and `x[1::2]` do. One copy moves them all."""

    size: int
    first: GlobalAccess
    step: int
    phases: Mapping[Copied, int]
    """How many elements after `first` each lies."""


Rearrangement: TypeAlias = Transposed | Interleaved


def rearranging(kernel: Kernel, plain: Orientation) -> tuple[Orientation, dict[Copied, Rearrangement]]:
    """For a kernel with no axis along which all operands are contiguous. `plain` has tiles of one column."""
    if len(kernel.reads) > _MOST_READS or any(axis.extent.high <= 1 for axis in kernel.inner):
        return plain, {}
    jumping = Axes().union(*(access.data_axes for access in kernel.accesses if not access.moves_elements))
    extents = {Axes([axis]): extent.high for axis, extent in reversed(plain.outer.items())}
    if kernel.inner:
        extents = {Axes(kernel.inner): max(axis.extent.high for axis in kernel.inner)} | extents
    lengths = {side: _USUAL_LENGTH if n == inf else n for side, n in extents.items() if side.isdisjoint(jumping)}
    lengths[Axes()] = 1
    best, found = plain, dict[Copied, Rearrangement]()
    fewest = _cycles(kernel, found, lengths.get(plain.rows, _USUAL_LENGTH), 1)
    for columns, rows in product(lengths, repeat=2):
        if lengths[columns] <= 1 or rows == columns or lengths[rows] * lengths[columns] < _FEWEST_ELEMENTS:
            continue
        if (plan := _rearrangements(kernel, rows, columns)) and (
            cycles := _cycles(kernel, plan, lengths[rows], lengths[columns])
        ) < fewest:
            best, found, fewest = replace(plain, rows=rows, columns=columns, crosses=False), plan, cycles
    return best, found


def column_unit(kernel: Kernel, rearranged: Mapping[Copied, Rearrangement]) -> int:
    return max(kernel.column_unit, TRANSPOSED_ROWS if rearranged else 1)


def _cycles(kernel: Kernel, plan: Mapping[Copied, Rearrangement], rows: float, columns: float) -> float:
    """Roughly, for each element."""

    def moved_bytes(part: Copied) -> float:
        size, how = part.access.buffer.element.size, plan.get(part)
        if isinstance(how, Interleaved):
            return max(size * how.step, BLOCK_BYTES / columns) / len(how.phases)
        return max(size, BLOCK_BYTES / (columns if how is None else rows))

    instructions = len(kernel.nodes) + 2 * len(plan)
    each = 1 / min(columns, _LANES) + _CALL_CYCLES / min(rows * columns, _TILE_ELEMENTS)
    return sum(map(moved_bytes, (*kernel.writes, *kernel.reads))) / _BYTES_PER_CYCLE + instructions * each


def _rearrangements(kernel: Kernel, rows: Axes, columns: Axes) -> dict[Copied, Rearrangement] | None:
    """Those of the operands that are not contiguous along `columns`. None if one of them cannot be copied so."""
    found: dict[Copied, Rearrangement] = {}
    for part in (*kernel.writes, *kernel.reads):
        access, size = part.access, part.access.buffer.element.size
        if access.moves_elements or part in found:
            continue
        down, along = _stride(access, rows), _stride(access, columns)
        if down is not None and not ascends(down):
            return None
        if along is None or along == ONE:
            continue
        if access.data_indices or size == 8 or not ascends(along):
            return None
        if down != ONE and (group := _interleaved(part, along.constant, kernel)) is not None:
            found |= dict.fromkeys(group.phases, group)
        elif down is None or down == ONE:
            found[part] = Transposed(size)
        else:
            return None
    return found


def _stride(access: GlobalAccess, side: Axes) -> Index | None:
    return next(map(access.address.coefficient, side & access.address.axes), None)


def _interleaved(part: Copied, step: int | None, kernel: Kernel) -> Interleaved | None:
    """A store has to fill every gap. A load may pass over gaps, if no block can be writing them."""
    buffer = part.access.buffer
    if step is None or step > _LONGEST_STEP or step * buffer.element.size > BLOCK_BYTES:
        return None
    peers: Sequence[Copied] = kernel.reads if isinstance(part, Read) else kernel.writes
    phases = next(group for group in _groups(_distances(part, peers), step) if part in group)
    is_complete = len(set(phases.values())) == step
    if not is_complete and (isinstance(part, Write) or not _is_read_only(buffer)):
        return None
    return Interleaved(buffer.element.size, next(iter(phases)).access, step, phases)


def _is_read_only(buffer: GlobalBuffer) -> bool:
    if buffer.parameter is None:
        return False
    uses = buffer.scope.op.regions[0].block.args[buffer.parameter].uses
    return not any(isinstance(use.operation, StoreOp | ScatterOp) for use in uses)


def _distances(part: Copied, peers: Iterable[Copied]) -> dict[Copied, int]:
    same = (peer for peer in peers if peer.access.buffer is part.access.buffer and not peer.access.data_indices)
    return {peer: x for peer in same if (x := (peer.access.address - part.access.address).constant) is not None}


def _groups(distances: Mapping[Copied, int], step: int) -> list[dict[Copied, int]]:
    """From the lowest address up, each with all that lie within `step` of its first."""
    groups: list[dict[Copied, int]] = []
    start = 0
    for peer, distance in sorted(distances.items(), key=lambda pair: pair[1]):
        if not groups or distance >= start + step:
            groups.append({})
            start = distance
        groups[-1][peer] = distance - start
    return groups
