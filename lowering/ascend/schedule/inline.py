"""Brings the work of callees into their callers, so that one plan of memory and flags covers both."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.lowering.ascend.functions import tile_functions
from ptoc.lowering.ascend.sections import INLINED, has_own_flags
from ptoc.lowering.calls import CallGraph, dissolve
from ptoc.lowering.signature import is_tile_function


@dataclass(frozen=True)
class InlineTileCalls(ModulePass):
    """Inlines calls to tile functions, `scf.execute_region` and `pto.section.vector`. Every function is kept."""

    name = "pto-inline-tile-calls"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions, inliner = tile_functions(op), _Inliner()
        for function in functions:
            inliner.calls.measure(function)
        for function in functions:
            inliner.flatten(function)


class _Inliner:
    def __init__(self) -> None:
        self.calls = CallGraph(allows_declarations=True)
        self._own_flags: dict[func.FuncOp, bool] = {}

    def flatten(self, function: func.FuncOp) -> bool:
        """Gives whether the function has flags of its own."""
        if function not in self._own_flags:
            self._own_flags[function] = has_own_flags(function)
            for op in list(function.body.walk()):
                if isinstance(op, func.CallOp):
                    self._inline(op, function)
                elif isinstance(op, scf.ExecuteRegionOp | pto.SectionVectorOp) and INLINED not in op.attributes:
                    dissolve(op, op.regions[0].block)
        return self._own_flags[function]

    def _inline(self, call: func.CallOp, caller: func.FuncOp) -> None:
        callee = self.calls.callee(call, caller.parent_op())
        if callee.is_declaration or not is_tile_function(callee):
            return
        differs = self.flatten(callee) != self._own_flags[caller]
        body = callee.body.clone().block
        if differs and _needs_fence(callee):
            _fence(call, body)
        else:
            dissolve(call, body, call.operands)


def _needs_fence(callee: Operation) -> bool:
    """A single op has nothing to order, so among a user's flags it counts as the user's."""
    ops = [op for op in callee.walk() if isinstance(op, pto.PipeOp | pto.FlagOp)]
    return len(ops) > 1 or any(op.parent_op() is not callee or isinstance(op, pto.FlagOp) for op in ops)


def _fence(call: func.CallOp, body: Block) -> None:
    """Inlines `body` as a marked region, which, unlike a section, can have results."""
    for argument, operand in zip(body.args, call.operands, strict=True):
        argument.replace_all_uses_with(operand)
    *ops, end = body.ops
    block = Block([*(body.detach_op(op) for op in ops), scf.YieldOp(*end.operands)])
    Rewriter.erase_op(end)
    region = Builder(InsertPoint.before(call), call.location).insert(
        scf.ExecuteRegionOp(call.result_types, Region(block))
    )
    region.attributes[INLINED] = UnitAttr()
    for old, new in zip(call.results, region.results, strict=True):
        old.replace_all_uses_with(new)
    Rewriter.erase_op(call)
