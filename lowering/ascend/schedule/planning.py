"""Finds addresses for the buffers of a function."""

from collections.abc import Callable, Iterator

from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.pto import Access
from ptoc.lowering.ascend.lifetimes import Buffer, Interval, Lifetimes
from ptoc.lowering.ascend.overlapping import DOUBLE_BUFFERED
from ptoc.lowering.ascend.packing import Piece, pack


def copies_of(buffer: Buffer) -> int:
    return 2 if DOUBLE_BUFFERED in buffer.tiles[0].attributes else 1


def plan(lifetimes: Lifetimes, budget: int) -> dict[Buffer, int] | None:
    """The address of each buffer that has none. Copies get memory of their own if there is enough."""
    for lifetime in (lifetimes.undisturbed, shortest):
        pieces = pieces_of(lifetimes, lifetime)
        if (addresses := pack(list(dict.fromkeys(pieces.values())), budget)) is not None:
            return {buffer: addresses[pieces[buffer]] for buffer in lifetimes.planned}
    return None


def shortest(buffer: Buffer) -> Interval:
    return buffer.live


def pieces_of(lifetimes: Lifetimes, lifetime: Callable[[Buffer], Interval]) -> dict[Buffer, Piece]:
    """A result that may take the place of a source that dies with it shares that one's piece."""
    pieces = {buffer: Piece(buffer.size, lifetime(buffer), buffer.address) for buffer in lifetimes.fixed}
    for buffer in sorted(lifetimes.planned, key=lambda each: (each.live[0], _is_result(lifetimes, each))):
        copies = copies_of(buffer)
        first, last = lifetimes.undisturbed(buffer) if copies > 1 else lifetime(buffer)
        sources = _replaceable(lifetimes, lifetimes.ops[first], buffer) if copies == 1 else ()
        piece = next((pieces[x] for x in sources if x in pieces and pieces[x].live[1] == first), None)
        if piece is None:
            piece = Piece(buffer.size * copies, (first, last))
        piece.size, piece.live = max(piece.size, buffer.size), (piece.live[0], last)
        pieces[buffer] = piece
    return pieces


def _is_result(lifetimes: Lifetimes, buffer: Buffer) -> bool:
    """Whether its first use is as a destination, and not as a source that nothing has written."""
    op = lifetimes.ops[buffer.live[0]]
    return isinstance(op, pto.TileOp) and op.dst is buffer.tiles[0].result


def _replaceable(lifetimes: Lifetimes, op: Operation, result: Buffer) -> Iterator[Buffer]:
    """The buffers of which `op` reads each element just where it writes that of `result`, were they at one address."""
    if not isinstance(op, pto.ElementwiseOp) or not op.may_overlap_source:
        return
    written = lifetimes.places.of(op.dst)
    if len(written) != 1 or written[0].root is not result.tiles[0].result or written[0].terms:
        return
    layout = written[0].offset, (), written[0].pitch, written[0].element_size
    in_step: dict[object, bool] = {}
    for value, role in zip(op.ins, op.form, strict=True):
        for place in lifetimes.places.of(value) if role is not Access.SCALAR else ():
            is_alike = (place.offset, place.terms, place.pitch, place.element_size) == layout and not place.is_carried
            is_element = pto.Input(value, Access.ELEMENT) in op.inputs() and role is Access.ELEMENT
            in_step[place.root.owner] = in_step.get(place.root.owner, True) and is_alike and is_element
    for tile, is_safe in in_step.items():
        if (
            is_safe
            and isinstance(tile, pto.AllocTileOp)
            and tile.addr is None
            and copies_of(lifetimes.by_tile[tile]) == 1
        ):
            yield lifetimes.by_tile[tile]
