"""Finds addresses for the allocations of a function in one space."""

from collections.abc import Callable, Iterator

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import Access
from ptoc.dialects.pto.banks import Banks
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.lifetimes import Allocation, Interval, Lifetimes
from ptoc.lowering.ascend.packing import Piece, pack
from ptoc.lowering.ascend.schedule.bank_conflicts import spread


def plan(lifetimes: Lifetimes, budget: int, banks: Banks | None = None) -> dict[Allocation, int] | None:
    """The address of each buffer that has none. Tiles that are copied share memory only if they have to."""
    for lifetime in (lifetimes.stall_free_range, live_range):
        pieces = pieces_of(lifetimes, lifetime)
        if (addresses := pack(list(dict.fromkeys(pieces.values())), budget)) is not None:
            if banks is not None:
                addresses = spread(lifetimes, pieces, addresses, banks, budget)
            return {buffer: addresses[pieces[buffer]] for buffer in lifetimes.planned}
    return None


def live_range(buffer: Allocation) -> Interval:
    return buffer.live


def pieces_of(lifetimes: Lifetimes, lifetime: Callable[[Allocation], Interval]) -> dict[Allocation, Piece]:
    """A result shares the piece of a source if the op can work in place, and that source is dead after it."""
    pieces = {buffer: Piece(buffer.size, lifetime(buffer), buffer.address) for buffer in lifetimes.fixed}
    for buffer in sorted(lifetimes.planned, key=lambda each: (each.live[0], _is_result(lifetimes, each))):
        copies = buffer.copies
        first, last = lifetimes.stall_free_range(buffer) if copies > 1 else lifetime(buffer)
        sources = _replaceable(lifetimes, lifetimes.ops[first], buffer) if copies == 1 else ()
        piece = next((pieces[x] for x in sources if x in pieces and pieces[x].live[1] == first), None)
        if piece is None:
            piece = Piece(buffer.size * copies, (first, last))
        piece.size, piece.live = max(piece.size, buffer.size), (piece.live[0], last)
        pieces[buffer] = piece
    return pieces


def _is_result(lifetimes: Lifetimes, buffer: Allocation) -> bool:
    """Whether its first use is as a destination, and not as a source that nothing has written."""
    op = lifetimes.ops[buffer.live[0]]
    return isinstance(op, pto.TileOp) and op.dst is buffer.tiles[0].result


def _replaceable(lifetimes: Lifetimes, op: Operation, result: Allocation) -> Iterator[Allocation]:
    """The sources that `op` may overwrite in place with `result`."""
    if not isinstance(op, pto.ElementwiseOp) or not op.may_overlap_source:
        return
    written = lifetimes.places.of(op.dst)
    if len(written) != 1 or written[0].root is not result.tiles[0].result or written[0].start.terms:
        return
    layout = written[0].start, written[0].pitch, written[0].element_size
    is_in_place: dict[SSAValue, bool] = {}
    for value, role in zip(op.ins, op.form, strict=True):
        for place in lifetimes.places.of(value) if role is not Access.SCALAR else ():
            is_alike = (place.start, place.pitch, place.element_size) == layout and not place.is_carried
            is_element = pto.Input(value, Access.ELEMENT) in op.inputs() and role is Access.ELEMENT
            is_in_place[place.root] = is_in_place.get(place.root, True) and is_alike and is_element
    for root, is_safe in is_in_place.items():
        source = lifetimes.by_tile.get(tile) if (tile := allocation_of(root)) is not None else None
        if is_safe and source is not None and source.address is None and source.copies == 1:
            yield source
