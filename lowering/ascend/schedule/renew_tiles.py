"""Each run of an `alloc_tile` makes a new tile, which needs another address if a loop still carries the last one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto import TileType
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.functions import TileFunctionPass, allocations
from ptoc.lowering.ascend.schedule.carrying import with_extra_indices

_OTHER = -1


@dataclass(frozen=True)
class RenewCarriedTiles(TileFunctionPass):
    """Gives a tile that outlives its iteration several buffers, and picks at run time one that no loop carries.

    Control flow passes on the buffer's number together with each tile.
    """

    name = "pto-renew-carried-tiles"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        places, order = Places(), {op: position for position, op in enumerate(function.walk())}
        tiles = (tile for tile in allocations(order) if tile.addr is None)
        carriers = {tile: held for tile in tiles if (held := _carriers(tile, places, order))}
        if carriers:
            _Numbering(function, carriers).run(function.body.blocks[0])


def _carriers(tile: pto.AllocTileOp, places: Places, order: dict[Operation, int]) -> list[SSAValue]:
    """The carried values that may be an earlier tile of this op's, and are still needed once the new one is used."""
    found: list[SSAValue] = []
    block = tile.parent
    while block is not None and not isinstance(block.parent_op(), FuncOp):
        carried = (value for value in block.args if isinstance(value.type, TileType))
        found += [value for value in carried if any(place.root is tile.result for place in places.of(value))]
        block = block.parent_block()
    first_use = min((order[use.operation] for use in tile.result.uses), default=0)

    def is_dead_by_then(value: SSAValue) -> bool:
        users = [use.operation for use in (*value.uses, *tile.result.uses) if order[use.operation] == first_use]
        return (
            value.owner is tile.parent
            and all(user.parent is tile.parent for user in users)
            and all(isinstance(use.operation, pto.PipeOp) and order[use.operation] <= first_use for use in value.uses)
        )

    return [value for value in found if not is_dead_by_then(value)]


class _Numbering:
    def __init__(self, function: FuncOp, carriers: dict[pto.AllocTileOp, list[SSAValue]]) -> None:
        self._carriers, self._builder = carriers, Builder(InsertPoint.at_start(function.body.blocks[0]))
        self._numbers: dict[SSAValue, Index] = {}
        self._next = 0

    def run(self, block: Block) -> None:
        build = self._builder
        for op in list(block.ops):
            build.point, build.location = InsertPoint.before(op), op.location
            if op in self._carriers:
                self._renew(cast(pto.AllocTileOp, op))
            elif isinstance(op, pto.TileAliasOp):
                self._numbers[op.result] = self._numbers.get(op.source, _OTHER)
            elif isinstance(op, arith.SelectOp) and isinstance(op.result.type, TileType):
                self._numbers[op.result] = build.select(op.cond, *self._of(op.operands))
            elif isinstance(op, scf.YieldOp | scf.ConditionOp):
                op.operands = [*op.operands, *self._of(op.operands)]
            elif op.dialect_name() == "scf":
                self._pass_through(op)

    def _of(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        return [self._builder.index(self._numbers.get(value, _OTHER)) for value in _tiles(values)]

    def _pass_through(self, op: Operation) -> None:
        count, numbers = len(op.results), len(_tiles(op.results))
        wider = with_extra_indices(op, self._of(op.operands), numbers)
        self._numbers.update(zip(_tiles(wider.results), wider.results[count:], strict=True))
        for block in (block for region in wider.regions for block in region.blocks):
            for value in _tiles(block.args):
                self._numbers[value] = block.insert_arg(IndexType(), len(block.args))
            self.run(block)

    def _renew(self, op: pto.AllocTileOp) -> None:
        """Picks the first buffer that no loop-carried value uses. There is one more buffer than such values."""
        build, held = self._builder, self._of(self._carriers[op])
        *candidates, last = range(self._next, self._next + len(held) + 1)
        tile, number = build.insert(op.clone()).result, cast(Index, last)
        for candidate in reversed(candidates):
            is_free = build.truth(True)
            for other in held:
                is_free = build.insert(arith.AndIOp(is_free, build.truth(build.compare("ne", other, candidate)))).result
            tile = build.insert(arith.SelectOp(is_free, build.insert(op.clone()).result, tile)).result
            number = build.select(is_free, candidate, number)
        self._next = last + 1
        self._numbers[tile] = number
        op.result.replace_all_uses_with(tile)
        Rewriter.erase_op(op)


def _tiles(values: Sequence[SSAValue]) -> list[SSAValue]:
    return [value for value in values if isinstance(value.type, TileType)]
