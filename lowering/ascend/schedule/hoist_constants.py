"""Fills a tile with a constant once, before the loops that read it."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.ascendc.limits import MOST_GAP_BYTES
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.pto import BLOCK_BYTES, Access, Space, core_of, tile_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.tiles import has_fixed_shape
from ptoc.lowering.ascend.functions import TileFunctionPass, allocation_of
from ptoc.lowering.ascend.lifetimes import Lifetimes
from ptoc.lowering.ascend.packing import Piece, pack, peak
from ptoc.lowering.ascend.pipelining import enclosing_loop
from ptoc.lowering.ascend.schedule.planning import pieces_of
from ptoc.lowering.ascend.sections import has_own_flags, scope_of


class _Fill(NamedTuple):
    op: pto.ElementwiseOp
    loop: Operation
    """The outermost one in which the constant stays the same."""
    readers: list[pto.TileOp]

    @property
    def key(self) -> Hashable:
        tile = tile_of(self.op.dst)
        return self.loop, self.op.ins[0], tile.element, tile.shape


@dataclass(frozen=True)
class HoistConstants(TileFunctionPass):
    """Such a tile lives for the whole loop, so the smallest go first, while there is room beside second buffers."""

    name = "pto-hoist-constants"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        places, is_flagged, groups = Places(), cache(has_own_flags), dict[Hashable, list[_Fill]]()
        order = {op: position for position, op in enumerate(function.walk())}
        for op in (op for op in order if isinstance(op, pto.ElementwiseOp) and op.form == (Access.SCALAR,)):
            if op.function == Identity() and not is_flagged(scope_of(op)) and (fill := _movable(op, places, order)):
                groups.setdefault(fill.key, []).append(fill)
        if not groups:
            return
        lifetimes = Lifetimes(function, places, core_of(function), Space.VEC)
        pieces = [*dict.fromkeys(pieces_of(lifetimes, lifetimes.stall_free_range).values())]
        room = lifetimes.usable_bytes - peak(pieces)[0]
        chosen: list[list[_Fill]] = []
        for fills in sorted(groups.values(), key=lambda each: tile_of(each[0].op.dst).bytes):
            size = tile_of(fills[0].op.dst).bytes
            # A large one does not take the gap in which calls keep intermediate results.
            if size + MOST_GAP_BYTES * (size > MOST_GAP_BYTES // 8) <= room:
                room -= size
                chosen.append(fills)
        constants = [Piece(tile_of(fill.op.dst).bytes, lifetimes.interval(fill.loop)) for fill, *_ in chosen]
        for fills in chosen if pack([*pieces, *constants], lifetimes.usable_bytes) is not None else ():
            constant = _filled(fills[0])
            for fill in fills:
                _redirect(fill, constant)


def _movable(op: pto.ElementwiseOp, places: Places, order: Mapping[Operation, int]) -> _Fill | None:
    """The tile has to be read as it was filled, in the same block, until it dies or is overwritten."""
    (scalar,), handle, tile = op.ins, op.dst, tile_of(op.dst)
    outermost, loop = None, enclosing_loop(op)
    while loop is not None and scope_of(loop) is scope_of(op) and not loop.is_ancestor(scalar.owner):
        outermost, loop = loop, enclosing_loop(loop)
    place, *others = places.of(handle)
    root = allocation_of(place.root)
    if outermost is None or others or root is None or root.addr is not None or root.parent is not op.parent:
        return None
    if not has_fixed_shape(handle) or not isinstance(handle.owner, pto.TileHandleOp):
        return None
    if tile.cols * tile.element.size % BLOCK_BYTES:
        return None
    readers = list[pto.TileOp]()
    for use in sorted(_uses(root.result), key=lambda each: (order[each.operation], each.index)):
        user = use.operation
        if readers and readers[-1].dst is handle and user is not readers[-1]:
            break
        if order[user] <= order[op]:
            continue
        if user.operands[use.index] is not handle or user.parent is not op.parent or not _keeps_to(user, handle):
            return None
        if handle not in (reader := cast(pto.TileOp, user)).ins:
            break
        readers += [] if reader in readers[-1:] else [reader]
    return _Fill(op, outermost, readers) if readers else None


def _uses(tile: SSAValue) -> Iterator[Use]:
    """Those of its aliases too."""
    for use in tile.uses:
        yield from _uses(use.operation.result) if isinstance(use.operation, pto.TileAliasOp) else [use]


def _keeps_to(op: Operation, tile: SSAValue) -> bool:
    """Whether `op` reads `tile` only element by element, and writes all of its valid region or nothing."""
    if not isinstance(op, pto.ElementwiseOp):
        return isinstance(op, pto.TransferOp) and not op.IS_LOAD
    reads = [access for value, access in op.inputs() if value is tile]  # an op that accumulates reads its dst too
    is_read_plainly = reads == [Access.ELEMENT] * op.ins.count(tile)
    return is_read_plainly and op.scratch is not tile and (op.dst is not tile or op.region is tile)


def _filled(fill: _Fill) -> SSAValue:
    b, tile = TileBuilder(InsertPoint.before(fill.loop), fill.op.location), tile_of(fill.op.dst)
    constant = b.compute(pto.TExpandSOp, fill.op.ins, b.tile(tile.element, tile.shape))
    constant.name_hint = "constant"
    return constant


def _redirect(fill: _Fill, constant: SSAValue) -> None:
    b, handle = TileBuilder(InsertPoint.before(fill.op), fill.op.location), fill.op.dst
    if constant.type != handle.type:
        constant = b.subview(constant, (0, 0), tile_of(handle).shape, b.valid_shape(handle))
    for reader in fill.readers:
        reader.operands = [*(constant if value is handle else value for value in reader.ins), *reader.outs]
    Rewriter.erase_op(fill.op)
    if handle.first_use is None and isinstance(handle.owner, Operation):
        Rewriter.erase_op(handle.owner)
