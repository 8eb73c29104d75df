"""Gives addresses to pieces of memory so that no two that are live at once overlap."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate

from ptoc.lowering.ascend.lifetimes import Interval


@dataclass(eq=False)
class Piece:
    size: int
    live: Interval
    address: int | None = None


def pack(pieces: Sequence[Piece], budget: int) -> dict[Piece, int] | None:
    """The address of each piece, or None if no attempt fits. The problem is NP-hard, so a few orders are tried."""
    if all(piece.address is not None for piece in pieces):
        return {piece: piece.address or 0 for piece in pieces}
    if peak([piece for piece in pieces if piece.address is None])[0] > budget:
        return None
    interfering = interference(pieces)
    for order in orders_of(pieces):
        placed = {piece: piece.address for piece in pieces if piece.address is not None}
        for piece in order:
            taken = ((placed[other], other.size) for other in interfering[piece] if other in placed)
            placed[piece] = lowest_gap(taken, piece.size)
            if placed[piece] + piece.size > budget:
                break
        else:
            return placed
    return None


def orders_of(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """A few orders in which to place those that have no address."""
    free = [piece for piece in pieces if piece.address is None]
    return [
        sorted(free, key=lambda piece: (-piece.size, piece.live[0])),
        sorted(free, key=lambda piece: (piece.live[0] - piece.live[1], -piece.size)),
        sorted(free, key=lambda piece: piece.live[0]),
    ]


def lowest_gap(taken: Iterable[tuple[int, int]], size: int) -> int:
    """The lowest address with `size` free bytes."""
    return next(gap.start for gap in gaps_between(taken, sys.maxsize) if gap.stop - gap.start >= size)


def gaps_between(taken: Iterable[tuple[int, int]], budget: int) -> Iterator[range]:
    """The free bytes from the lowest up, given the address and size of what is in the way. A gap may be empty."""
    address = 0
    for start, length in sorted(taken):
        yield range(address, min(start, budget))
        address = max(address, start + length)
    yield range(address, budget)


def peak(pieces: Sequence[Piece]) -> tuple[int, int]:
    """The most bytes that are live at once, and the first moment at which they are."""
    changes = sorted(
        change for piece in pieces for change in ((piece.live[0], piece.size), (piece.live[1] + 1, -piece.size))
    )
    totals = zip(accumulate(size for _, size in changes), (moment for moment, _ in changes), strict=True)
    return max(totals, key=lambda pair: pair[0], default=(0, 0))


def interference(pieces: Sequence[Piece]) -> dict[Piece, list[Piece]]:
    interfering: dict[Piece, list[Piece]] = {piece: [] for piece in pieces}
    live: list[tuple[int, int, Piece]] = []
    for number, piece in enumerate(sorted(pieces, key=lambda each: each.live[0])):
        while live and live[0][0] < piece.live[0]:
            heappop(live)
        for _, _, other in live:
            interfering[piece].append(other)
            interfering[other].append(piece)
        heappush(live, (piece.live[1], number, piece))
    return interfering
