"""Removes what lowering one op at a time leaves behind."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ptoc.dialects.ascendc.control import PipeBarrierOp
from ptoc.lowering.ascend.ownership import device_functions


@dataclass(frozen=True)
class TidyAscendC(ModulePass):
    """Erases unused values and repeated barriers, and joins neighbouring `scf.if`s on one condition."""

    name = "pto-tidy-ascendc"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in device_functions(op):
            for block in function.body.blocks:
                _tidy(block)


def _tidy(block: Block) -> None:
    previous: Operation | None = None
    values: list[Operation] = []
    """The pure ops since `previous`."""
    for op in list(block.ops):
        if _is_movable(op):
            values.append(op)
        elif isinstance(op, PipeBarrierOp) and isinstance(previous, PipeBarrierOp) and op.pipe == previous.pipe:
            Rewriter.erase_op(op)
        elif previous is not None and (joined := _same_guard(previous, op)) is not None:
            _move(values, previous)
            *body, _ = op.regions[0].ops
            _move(body, joined)
            Rewriter.erase_op(op)
            values = []
        else:
            previous, values = op, []
    for op in list(reversed(block.ops)):
        for region in op.regions:
            for inner in region.blocks:
                _tidy(inner)
        if not op.regions and is_trivially_dead(op):
            Rewriter.erase_op(op)


def _is_movable(op: Operation) -> bool:
    return bool(op.results) and not op.regions and is_side_effect_free(op)


def _same_guard(first: Operation, second: Operation) -> Operation | None:
    """The terminator of `first`, if both are an `scf.if` on one condition, with nothing else."""
    if not (isinstance(first, scf.IfOp) and isinstance(second, scf.IfOp) and first.cond is second.cond):
        return None
    return None if first.false_region.blocks or second.false_region.blocks else first.true_region.block.last_op


def _move(ops: list[Operation], before: Operation) -> None:
    assert before.parent is not None
    for op in ops:
        op.detach()
        before.parent.insert_op_before(op, before)
