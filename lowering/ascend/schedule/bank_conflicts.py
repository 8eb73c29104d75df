"""Moves tiles apart so that the operands of a vector op are in different banks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import Cast
from ptoc.dialects.pto import Access, tile_of
from ptoc.dialects.pto.banks import Banks, Stream
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.lifetimes import Allocation, Lifetimes
from ptoc.lowering.ascend.packing import Piece, gaps_between, interference, orders_of
from ptoc.lowering.ascend.pipelining import enclosing_loop

_LEAST_REPEATS: Final = 8
"""A shorter instruction is mostly start-up."""
_TRIPS: Final = 8
"""How often a loop is taken to run."""
_MOST_PIECES: Final = 200
"""Beyond this the search takes longer than the rest of scheduling."""

_Addresses = dict[Piece, int]


class _Operand(NamedTuple):
    piece: Piece
    offsets: tuple[int, int]
    """Within the piece, in even and in odd iterations."""


class _Instruction(NamedTuple):
    dst: _Operand
    sources: tuple[_Operand, ...]
    repeats: int

    def conflicts(self, banks: Banks, addresses: _Addresses) -> float:
        """In repeats, over two iterations. Only the operands that have addresses count."""

        def in_slot(slot: int) -> float:
            dst, *sources = (
                Stream(addresses[piece] + offsets[slot]) if piece in addresses else None
                for piece, offsets in (self.dst, *self.sources)
            )
            return banks.conflicts(dst, [*filter(None, sources)], self.repeats)

        return (in_slot(0) + in_slot(1)) * self.repeats


def spread(
    lifetimes: Lifetimes, pieces: Mapping[Allocation, Piece], packed: _Addresses, banks: Banks, budget: int
) -> _Addresses:
    """The addresses with the fewest conflicts, of `packed` and a few greedy attempts."""
    if len(packed) > _MOST_PIECES:
        return packed
    weights: Counter[_Instruction] = Counter()
    for op in lifetimes.ops:
        if (instruction := _instruction(op, lifetimes, pieces)) is not None:
            weights[instruction] += _frequency(op)
    search, best = _Search([*packed], weights, banks, budget), packed
    fewest = search.conflicts(weights, packed)
    for may_jump in (False, True):
        for order in orders_of([*packed]):
            if not fewest:
                return best
            if (found := search.attempt(order, may_jump)) and (count := search.conflicts(weights, found)) < fewest:
                best, fewest = found, count
    return best


class _Search:
    def __init__(self, pieces: Sequence[Piece], weights: Mapping[_Instruction, int], banks: Banks, budget: int) -> None:
        self._weights, self._banks, self._budget, self._interfering = weights, banks, budget, interference(pieces)
        self._users: defaultdict[Piece, list[_Instruction]] = defaultdict(list)
        for each in weights:
            for piece in {operand.piece for operand in (each.dst, *each.sources)}:
                self._users[piece].append(each)

    def conflicts(self, instructions: Iterable[_Instruction], addresses: _Addresses) -> float:
        return sum(self._weights[each] * each.conflicts(self._banks, addresses) for each in instructions)

    def attempt(self, order: Sequence[Piece], may_jump: bool) -> _Addresses | None:
        """Gives each piece in turn the lowest of the addresses at which it has the fewest conflicts."""
        placed = {piece: piece.address for piece in self._interfering if piece.address is not None}
        for piece in order:
            taken = [(placed[other], other.size) for other in self._interfering[piece] if other in placed]
            choices: list[tuple[float, int]] = []
            for address in self._candidates(piece, taken, may_jump):
                placed[piece] = address
                choices.append((self.conflicts(self._users[piece], placed), address))
                if not choices[-1][0]:
                    break
            if not choices:
                return None
            _, placed[piece] = min(choices)
        return placed

    def _candidates(self, piece: Piece, taken: Iterable[tuple[int, int]], may_jump: bool) -> Iterator[int]:
        """The start of each gap, in either half of the groups. To jump is to go on to the next row of banks."""
        span = self._banks.span
        for gap in gaps_between(taken, self._budget):
            for start in (gap.start, *(range(round_up(gap.start + 1, span), gap.stop, span) if may_jump else ())):
                first = round_up(start, REPEAT_BYTES)
                addresses = (first, first + REPEAT_BYTES) if self._users[piece] else (start,)
                yield from (address for address in addresses if address + piece.size <= gap.stop)


def _instruction(op: Operation, lifetimes: Lifetimes, pieces: Mapping[Allocation, Piece]) -> _Instruction | None:
    if not isinstance(op, pto.ElementwiseOp) or isinstance(op.function, Cast):
        return None
    if (repeats := tile_of(op.region).bytes // REPEAT_BYTES) < _LEAST_REPEATS:
        return None

    def operand(tile: SSAValue) -> _Operand | None:
        place, *_ = lifetimes.places.of(tile)
        buffer = lifetimes.by_tile.get(root) if (root := allocation_of(place.root)) is not None else None
        if buffer is None or buffer not in pieces or buffer.address is not None:
            return None
        start = place.start.constant
        return _Operand(pieces[buffer], (start, start + buffer.size * (buffer.copies - 1)))

    sources = (operand(tile) for tile, access in op.inputs() if access in (Access.ELEMENT, Access.PER_COLUMN))
    return None if (dst := operand(op.dst)) is None else _Instruction(dst, (*filter(None, sources),), repeats)


def _frequency(op: Operation) -> int:
    return 1 if (loop := enclosing_loop(op)) is None else _TRIPS * _frequency(loop)
