"""Moves a tile into the loop that uses it, if it has no loop-carried dependence."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.pto.analysis.places import is_private
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.functions import TileFunctionPass, allocations


@dataclass(frozen=True)
class SinkTiles(TileFunctionPass):
    """Allocates each tile just before the op that overwrites it, to shorten its live range and to double-buffer it."""

    name = "pto-sink-tiles"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        order = {op: position for position, op in enumerate(function.walk())}
        for tile in allocations(order):
            users = sorted((use.operation for use in tile.result.uses), key=order.__getitem__)
            if users and users[0].parent is not tile.parent and _is_overwritten_first(tile, users):
                tile.detach()
                Rewriter.insert_op(tile, InsertPoint.before(users[0]))


def _is_overwritten_first(tile: pto.AllocTileOp, users: list[Operation]) -> bool:
    """Whether the first user dominates the rest, and overwrites all that any of them writes."""
    first, block = users[0], users[0].parent
    if not isinstance(first, pto.PipeOp) or tile.result in first.reads() or block is None:
        return False
    if not all(map(block.is_ancestor, users)):
        return False
    if isinstance(first, pto.CubeOp):
        return tile.addr is None and first.rewrites_dst and all(_stays_within(first, user) for user in users[1:])
    return is_private(tile) and all(_writes_valid_region(user, tile) for user in users)


def _stays_within(first: pto.CubeOp, op: Operation) -> bool:
    """Whether `op` only reads the tile that `first` writes, or is the same work again."""
    if not isinstance(op, pto.CubeOp) or first.dst not in op.writes():
        return isinstance(op, pto.CubeOp)
    if isinstance(op, pto.MatmulOp) and isinstance(first, pto.MatmulOp):
        return (op.left.type, op.right.type) == (first.left.type, first.right.type)
    return op.name == first.name and op.operand_types == first.operand_types


def _writes_valid_region(op: Operation, tile: pto.AllocTileOp) -> bool:
    """False if `op` is a reduction or a comparison into the tile, since its source decides how much it writes."""
    if not isinstance(op, pto.TileOp) or tile.result not in op.outs:
        return True
    return isinstance(op, pto.TransferOp) or (isinstance(op, pto.ElementwiseOp) and op.region is op.dst)
