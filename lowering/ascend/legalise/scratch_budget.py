"""How much scratch an expanded op may take."""

from collections.abc import Sequence
from heapq import heappop, heappush

from xdsl.ir import Operation

from ptoc.lowering.ascend.lifetimes import Allocation, Interval, Lifetimes
from ptoc.lowering.ascend.packing import Piece, lowest_gap
from ptoc.lowering.ascend.pipelining import enclosing_loop


class ScratchBudget:
    """The gaps between a function's tiles, for ops that are asked about in order.

    A `generous` budget is the free memory after double buffering, with no reuse for tiles that a loop copies.
    """

    def __init__(self, lifetimes: Lifetimes, *, generous: bool) -> None:
        def piece(buffer: Allocation) -> Piece:
            is_repeated = buffer.address is not None or enclosing_loop(buffer.tiles[0]) is not None
            live: Interval = lifetimes.stall_free_range(buffer) if generous and is_repeated else buffer.live
            is_doubled = generous and buffer.address is None and lifetimes.gains_from_double_buffering(buffer)
            return Piece(buffer.size * (2 if is_doubled else 1), live, buffer.address)

        self._time, self._budget = lifetimes.time, lifetimes.usable_bytes
        self._pieces = {buffer: piece(buffer) for buffer in (*lifetimes.fixed, *lifetimes.planned)}
        self._coming = sorted(self._pieces.values(), key=lambda each: -each.live[0])
        self._live: list[tuple[int, int, Piece]] = []

    def free_bytes(self, op: Operation) -> int:
        return self._budget - sum(piece.size for piece in self._live_at(op))

    def release(self, buffer: Allocation) -> None:
        """Forgets a buffer whose bytes another one counts too."""
        self._pieces[buffer].size = 0

    def holds(self, op: Operation, scratch: Sequence[int]) -> bool:
        """Whether tiles of these sizes fit beside those that are live at `op`."""
        if sum(scratch) > self.free_bytes(op):
            return False
        live = self._live_at(op)
        taken = [(piece.address, piece.size) for piece in live if piece.address is not None]
        for size in sorted([*scratch, *(piece.size for piece in live if piece.address is None)], reverse=True):
            if (address := lowest_gap(taken, size)) + size > self._budget:
                return False
            taken.append((address, size))
        return True

    def _live_at(self, op: Operation) -> list[Piece]:
        now = self._time[op]
        while self._coming and self._coming[-1].live[0] <= now:
            piece = self._coming.pop()
            heappush(self._live, (piece.live[1], len(self._coming), piece))
        while self._live and self._live[0][0] < now:
            heappop(self._live)
        return [piece for _, _, piece in self._live]
