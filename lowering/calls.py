"""Inlining: of calls between a module's functions, and of regions that run once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Final, NamedTuple

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.limits import MAX_INLINED_OPS, MAX_NESTING
from ptoc.dialects.locations import error_at
from ptoc.lowering.ascend.sections import INLINED, has_own_flags
from ptoc.lowering.signature import is_tile_function, why_not_launchable

_TOO_DEEP: Final = f"calls and regions nest deeper than the limit of {MAX_NESTING}"


@dataclass(frozen=True)
class InlineCalls(ModulePass):
    """Inlines calls, `scf.execute_region` and `pto.section.vector` in tile functions.

    A tile function that was called is then dropped, unless it can also be launched.
    """

    name = "pto-inline-calls"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inliner = _Inliner(op, for_chip=False)
        dropped = {each for each in inliner.functions if each in inliner.called and not _is_entry(each)}
        inliner.inline_into([each for each in inliner.functions if each not in dropped])
        for function in dropped:
            Rewriter.erase_op(function, safe_erase=False)


@dataclass(frozen=True)
class InlineTileCalls(ModulePass):
    """Inlines calls to tile functions, `scf.execute_region` and `pto.section.vector`. Every function is kept."""

    name = "pto-inline-tile-calls"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inliner = _Inliner(op, for_chip=True)
        inliner.inline_into(inliner.functions)


def inline_keeping_sections(module: ModuleOp, functions: Sequence[func.FuncOp]) -> None:
    """Inlines the calls to tile functions in these functions of `module`."""
    if functions:
        _Inliner(module, for_chip=True, keeps_sections=True, also=functions).inline_into(functions)


def functions_in(module: ModuleOp) -> list[func.FuncOp]:
    """The functions of `module` and of the modules in it."""
    nested = (functions_in(op) if isinstance(op, ModuleOp) else [op] for op in module.ops)
    return [op for ops in nested for op in ops if isinstance(op, func.FuncOp)]


def dissolve(op: Operation, block: Block, arguments: Sequence[SSAValue] = ()) -> None:
    """Replaces `op` by the ops of `block`, and its results by what that yields."""
    end = block.last_op
    Rewriter.inline_block(block, InsertPoint.before(op), arguments)
    if end is not None and end.has_trait(IsTerminator):
        for result, value in zip(op.results, end.operands, strict=True):
            result.replace_all_uses_with(value)
        Rewriter.erase_op(end)
    Rewriter.erase_op(op)


class _Size(NamedTuple):
    """Of an op, once the calls in it are inlined."""

    ops: int
    depth: int
    has_calls: bool


class _Inliner:
    """Refuses, before anything is copied, what could not be inlined or would be enormous.

    `for_chip` leaves the calls that the chip's compiler can make, and keeps a user's flags apart from the compiler's.
    """

    def __init__(
        self, module: ModuleOp, *, for_chip: bool, keeps_sections: bool = False, also: Sequence[func.FuncOp] = ()
    ) -> None:
        self._for_chip = for_chip
        self._dissolved = scf.ExecuteRegionOp if keeps_sections else scf.ExecuteRegionOp | pto.SectionVectorOp
        self.functions = [each for each in functions_in(module) if each in also or is_tile_function(each)]
        self.called: set[func.FuncOp] = set()
        self._tile_functions = set(self.functions)
        self._functions_of, self._has_own_flags = cache(_functions_by_name), cache(has_own_flags)
        self._sizes: dict[func.FuncOp, _Size] = {}
        for function in self.functions:
            self._size_of(function, callers=())

    def inline_into(self, functions: Sequence[func.FuncOp]) -> None:
        added = -sum(1 for function in self._sizes for _ in function.walk())
        for function in functions:
            added += self._sizes[function].ops
            if added > MAX_INLINED_OPS:
                raise error_at(
                    function,
                    f"inlining the calls of @{function.sym_name.data} would add more than the limit of "
                    f"{MAX_INLINED_OPS} ops; repeat the work with a loop instead",
                )
        for function in functions:
            self._flatten(function.body, function)

    def _callee(self, call: func.CallOp, caller: func.FuncOp) -> func.FuncOp | None:
        """None if it has no body, and the call can stay."""
        name = call.callee.string_value()
        callee = self._functions_of(caller.parent_op()).get(name)
        if callee is None or (callee.is_declaration and not self._for_chip):
            raise error_at(call, f"cannot compile a call to @{name}, which has no body")
        return None if callee.is_declaration else callee

    def _size_of(self, function: func.FuncOp, callers: tuple[func.FuncOp, ...]) -> _Size:
        if function not in self._sizes:
            self._sizes[function] = self._measure(function, (*callers, function))
        return self._sizes[function]

    def _measure(self, op: Operation, callers: tuple[func.FuncOp, ...]) -> _Size:
        if isinstance(op, func.CallOp) and (callee := self._callee(op, callers[-1])) is not None:
            if callee in callers:
                raise error_at(op, f"@{callee.sym_name.data} calls itself, and a kernel cannot be recursive")
            if len(callers) > MAX_NESTING:
                raise error_at(op, _TOO_DEEP)
            self.called.add(callee)
            return self._size_of(callee, callers)._replace(has_calls=True)
        ops, depth, has_calls = 0, 0, False
        for region in op.regions:
            if len(region.blocks) > 1:
                raise error_at(op, f"unsupported control flow: '{op.name}' has several blocks; use scf ops")
            for inner in region.ops if region.blocks else ():
                size = self._measure(inner, callers)
                ops, depth, has_calls = ops + size.ops, max(depth, size.depth), has_calls or size.has_calls
                if size.has_calls and size.depth > MAX_NESTING + 1:  # tiling may have added loops to the user's own
                    raise error_at(inner, _TOO_DEEP)
        return _Size(ops + 1, depth + 1, has_calls)

    def _flatten(self, body: Region, function: func.FuncOp) -> None:
        """`body` is that of `function`, or a copy of it."""
        for op in list(body.walk()):
            if isinstance(op, func.CallOp):
                self._inline(op, function)
            elif isinstance(op, self._dissolved) and not (self._for_chip and INLINED in op.attributes):
                dissolve(op, op.regions[0].block)

    def _inline(self, call: func.CallOp, caller: func.FuncOp) -> None:
        callee = self._callee(call, caller)
        if callee is None or (self._for_chip and callee not in self._tile_functions):
            return
        body = callee.body.clone()
        self._flatten(body, callee)
        if self._for_chip and self._has_own_flags(callee) != self._has_own_flags(caller) and _needs_fence(body):
            _fence(call, body.block)
        else:
            dissolve(call, body.block, call.operands)


def _functions_by_name(scope: Operation | None) -> dict[str, func.FuncOp]:
    ops = scope.ops if isinstance(scope, ModuleOp) else ()
    return {op.sym_name.data: op for op in ops if isinstance(op, func.FuncOp)}


def _is_entry(function: func.FuncOp) -> bool:
    is_public = function.sym_visibility != StringAttr("private") or pto.is_marked_entry(function)
    return is_public and why_not_launchable(function) is None


def _needs_fence(body: Region) -> bool:
    """A single op has nothing to order, so among a user's flags it counts as the user's."""
    ops = [op for op in body.walk() if isinstance(op, pto.PipeOp | pto.FlagOp)]
    return len(ops) > 1 or any(op.parent_region() is not body or isinstance(op, pto.FlagOp) for op in ops)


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
