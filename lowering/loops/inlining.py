"""Leaves each tile function with no calls, so that every handle in it can be traced to its memory."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Region
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto
from ptoc.lowering.calls import CallGraph, dissolve, functions_in
from ptoc.lowering.signature import is_tile_function, why_not_launchable


@dataclass(frozen=True)
class InlineCalls(ModulePass):
    """Inlines calls, `scf.execute_region` and `pto.section.vector` in tile functions.

    A tile function that was called is then dropped, unless it can also be launched.
    """

    name = "pto-inline-calls"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [f for f in functions_in(op) if is_tile_function(f)]
        calls = CallGraph()
        for function in functions:
            calls.measure(function)
        kept = [f for f in functions if f not in calls.called or _is_entry(f)]
        for function in kept:
            _flatten(function.body, calls)
        for function in set(functions).difference(kept):
            Rewriter.erase_op(function, safe_erase=False)


def _is_entry(function: func.FuncOp) -> bool:
    is_public = function.sym_visibility != StringAttr("private") or pto.is_marked_entry(function)
    return is_public and why_not_launchable(function) is None


def _flatten(body: Region, calls: CallGraph) -> None:
    function = body.parent
    scope = None if function is None else function.parent_op()
    pending = list(body.walk())
    while pending:
        op = pending.pop()
        if isinstance(op, func.CallOp):
            region = calls.callee(op, scope).body.clone()
            pending += region.walk()
        elif isinstance(op, scf.ExecuteRegionOp | pto.SectionVectorOp):
            region = op.regions[0]
        else:
            continue
        dissolve(op, region.block, op.operands)
