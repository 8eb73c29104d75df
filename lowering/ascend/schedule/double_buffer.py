"""Gives the tiles that a loop loads or stores a second buffer, so that copies overlap with computing."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder
from ptoc.dialects.pto.chips import Chip, Places
from ptoc.lowering.ascend.functions import TileFunctionPass
from ptoc.lowering.ascend.lifetimes import Buffer, Lifetimes
from ptoc.lowering.ascend.overlapping import DOUBLE_BUFFERED, Overlapping, loop_around
from ptoc.lowering.ascend.packing import peak
from ptoc.lowering.ascend.schedule.planning import pieces_of, plan, shortest
from ptoc.lowering.ascend.schedule.slots import count_across


@dataclass(frozen=True)
class DoubleBuffer(TileFunctionPass):
    """Marks the tiles that get two buffers. A loop for which there is no room keeps one for each."""

    name = "pto-double-buffer"

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        lifetimes = Lifetimes(function, Places(), chip)
        by_loop = defaultdict[Operation | None, list[Buffer]](list)
        for buffer in filter(lifetimes.gains_from_second_buffer, lifetimes.planned):
            by_loop[loop_around(buffer.tiles[0])].append(buffer)
            buffer.tiles[0].attributes[DOUBLE_BUFFERED] = UnitAttr()
        while by_loop and plan(lifetimes, chip.budget_bytes) is None:
            _, fullest = peak(list(set(pieces_of(lifetimes, shortest).values())))
            crowded = [loop for loop in by_loop if loop and loop.is_ancestor(lifetimes.ops[fullest])]
            for loop in crowded or list(by_loop):
                for buffer in by_loop.pop(loop):
                    del buffer.tiles[0].attributes[DOUBLE_BUFFERED]
        overlapping, builder = Overlapping(), Builder(InsertPoint.at_start(function.body.blocks[0]))
        for nest in [overlapping.nest_around(loop) for loop in by_loop if loop is not None]:
            if len(nest) > 1:
                count_across(nest, builder)
