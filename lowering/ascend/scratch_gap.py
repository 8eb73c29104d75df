"""The memory in which Ascend C calls keep intermediate results: row reductions, and ops with a value for each row.

It is a gap between a function's tiles, within the budget. Scheduling leaves room for it where it can.
"""

from collections.abc import Iterable
from functools import cached_property

from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ptoc.dialects import pto
from ptoc.dialects.ascendc.limits import BROADCAST_ROWS, MOST_GAP_BYTES
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Access, Space, tile_of
from ptoc.dialects.pto.analysis.places import ENDS_BY
from ptoc.dialects.pto.analysis.ranges import Ranges
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.dialects.pto.types import in_blocks
from ptoc.lowering.ascend.functions import allocations
from ptoc.lowering.ascend.shared_bytes import reserved_in


def reserved_bytes(ops: Iterable[Operation]) -> int:
    """A size of scratch gap that is enough for all of `ops`, before or after they are legalised. It may be 0."""
    return max(map(_reserved_for, ops), default=0)


def _reserved_for(op: Operation) -> int:
    if isinstance(op, pto.RowReductionOp):
        # One partial result for each repeat of a row of f32, and a repeat for each round of reducing those.
        return min(in_blocks(tile_of(op.source).cols * 16 // REPEAT_BYTES) + 3 * REPEAT_BYTES, MOST_GAP_BYTES)
    if isinstance(op, pto.ElementwiseOp) and any(access is Access.PER_ROW for _, access in op.inputs()):
        return BROADCAST_ROWS * BLOCK_BYTES
    return 0


class ScratchGap:
    """That of a scheduled function. It `is_closed` if no code but its own uses tile memory while it runs."""

    def __init__(self, function: FuncOp, ranges: Ranges, *, is_closed: bool) -> None:
        self._function, self._ranges, self._is_closed = function, ranges, is_closed
        self._ops, self._budget = (
            list(function.walk()),
            chip_of(pto.arch_of(function)).vector_core.memories[Space.VEC].budget,
        )
        tiles = (op for op in allocations(self._ops) if tile_of(op.result).space is Space.VEC)
        self._tiles = [(op.addr, op) for op in tiles if op.addr is not None]
        self._reserved = [each.span for each in reserved_in(function, self._ops) if each.space is Space.VEC]
        self._check_tiles()

    @cached_property
    def span(self) -> range:
        gaps = _gaps([*self._reserved, *(self._bytes_of(*tile) for tile in self._tiles)], self._budget)
        if not self._is_closed:
            # The tiles of other functions start at the bottom, so this takes no more than it needs, from the top.
            needed = reserved_bytes(self._ops)
            return next((gap[-needed:] for gap in reversed(gaps) if len(gap) >= needed), max(gaps, key=len))
        return max(reversed(gaps), key=lambda gap: min(len(gap), MOST_GAP_BYTES))[:MOST_GAP_BYTES]

    def holds(self, size: int, op: Operation | None) -> int:
        """How many times `size` bytes fit. Raises at `op` if they do not fit once."""
        if len(self.span) < size:
            raise error_at(
                op or self._function,
                f"tile memory overflows: in Ascend C this op needs {size} bytes that no tile of the function uses, "
                f"and the largest gap in the first {self._budget} has {len(self.span)}: make a tile smaller",
            )
        return len(self.span) // size

    def _bytes_of(self, address: SSAValue, tile: pto.AllocTileOp) -> range:
        addresses = self._ranges.of(address)
        end = addresses.high + tile_of(tile.result).bytes
        if isa(ceiling := tile.attributes.get(ENDS_BY), IntegerAttr):
            end = min(end, ceiling.value.data)
        return range(max(addresses.low, 0), end)

    def _check_tiles(self) -> None:
        """A file may give addresses above the budget, but they are lost if the vendor's code uses that memory."""
        selects = any(isinstance(op, pto.ElementwiseOp) and Access.MASK in op.form for op in self._ops)
        if selects or chip_of(pto.arch_of(self._function)).spills_above_budget:
            for address, tile in self._tiles:
                if (end := self._bytes_of(address, tile).start + tile_of(tile.result).bytes) > self._budget:
                    raise error_at(
                        tile,
                        f"this tile ends at byte {end}, but Ascend C overwrites the memory past byte {self._budget}: "
                        "give the tile a lower address",
                    )


def _gaps(taken: Iterable[range], budget: int) -> list[range]:
    """The runs of whole blocks below `budget` that are free, from the lowest up. The last may be empty."""
    found: list[range] = []
    start = 0
    for tile in sorted(taken, key=lambda each: each.start):
        if (stop := min(tile.start - tile.start % BLOCK_BYTES, budget)) > start:
            found.append(range(start, stop))
        start = max(start, in_blocks(tile.stop))
    return [*found, range(min(start, budget), budget)]
