"""Double-buffers the tiles that a loop loads or stores, so that copies overlap with computing."""

from collections import defaultdict
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder
from ptoc.dialects.pto import core_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.functions import TileFunctionPass
from ptoc.lowering.ascend.lifetimes import Allocation, Lifetimes
from ptoc.lowering.ascend.packing import peak
from ptoc.lowering.ascend.pipelining import DOUBLE_BUFFERED, Pipelining, enclosing_loop
from ptoc.lowering.ascend.schedule.planning import live_range, pieces_of, plan
from ptoc.lowering.ascend.schedule.slots import count_across


@dataclass(frozen=True)
class DoubleBuffer(TileFunctionPass):
    """Marks the tiles that get two buffers. If they do not fit, the tiles of that loop keep one each."""

    name = "pto-double-buffer"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        core, places = core_of(function), Places()
        loops = [loop for space in core.memories for loop in _mark(Lifetimes(function, places, core, space))]
        builder = Builder(InsertPoint.at_start(function.body.blocks[0]))
        # Counting replaces the loops of a nest, but keeps their bodies.
        for body in dict.fromkeys(loop.regions[0].block for loop in loops):
            if len(nest := Pipelining().nest(cast(Operation, body.parent_op()))) > 1:
                count_across(nest, builder)


def _mark(lifetimes: Lifetimes) -> list[Operation]:
    """Marks the tiles of one space, and returns their loops."""
    by_loop = defaultdict[Operation | None, list[Allocation]](list)
    for buffer in filter(lifetimes.gains_from_double_buffering, lifetimes.planned):
        by_loop[enclosing_loop(buffer.tiles[0])].append(buffer)
        buffer.tiles[0].attributes[DOUBLE_BUFFERED] = UnitAttr()
    while by_loop and plan(lifetimes, lifetimes.usable_bytes) is None:
        _, fullest = peak(list(set(pieces_of(lifetimes, live_range).values())))
        crowded = [loop for loop in by_loop if loop and loop.is_ancestor(lifetimes.ops[fullest])]
        outer = [loop for loop in crowded if any(other is not loop and loop.is_ancestor(other) for other in crowded)]
        for loop in outer or crowded or list(by_loop):
            for buffer in by_loop.pop(loop):
                del buffer.tiles[0].attributes[DOUBLE_BUFFERED]
    return [loop for loop in by_loop if loop is not None]
