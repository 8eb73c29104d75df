"""The calls between a module's functions, and how to inline one."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from ptoc.dialects.limits import MAX_NESTING
from ptoc.dialects.locations import error_at

_MAX_INLINED_OPS = 1_000_000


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
    ops: int
    depth: int


class CallGraph:
    """Refuses, before anything is copied, what could not be inlined or would be enormous."""

    def __init__(self, *, allows_declarations: bool = False) -> None:
        self._allows_declarations = allows_declarations
        self.called: set[func.FuncOp] = set()
        self._sizes: dict[func.FuncOp, _Size] = {}
        self._callers: list[func.FuncOp] = []
        self._functions_of = cache(_functions_by_name)

    def callee(self, call: func.CallOp, scope: Operation | None) -> func.FuncOp:
        name = call.callee.string_value()
        callee = self._functions_of(scope).get(name)
        if callee is None or (callee.is_declaration and not self._allows_declarations):
            raise error_at(call, f"cannot compile a call to @{name}, which has no body")
        return callee

    def measure(self, function: func.FuncOp) -> _Size:
        if function not in self._sizes:
            self._callers.append(function)
            self._sizes[function] = self._measure(function, function.parent_op())
            self._callers.pop()
        return self._sizes[function]

    def _measure(self, parent: Operation, scope: Operation | None) -> _Size:
        ops = depth = 0
        for region in parent.regions:
            if len(region.blocks) > 1:
                raise error_at(parent, f"unsupported control flow: '{parent.name}' has several blocks; use scf ops")
            for op in region.ops if region.blocks else ():
                size = self._call(op, scope) if isinstance(op, func.CallOp) else self._measure(op, scope)
                ops, depth = ops + size.ops, max(depth, size.depth)
                if ops > _MAX_INLINED_OPS:
                    raise error_at(op, f"inlining the calls would pass the limit of {_MAX_INLINED_OPS} ops")
                if depth > MAX_NESTING + 1:
                    raise error_at(op, f"calls and regions nest deeper than the limit of {MAX_NESTING}")
        return _Size(ops + 1, depth + 1)

    def _call(self, call: func.CallOp, scope: Operation | None) -> _Size:
        callee = self.callee(call, scope)
        if callee in self._callers:
            raise error_at(call, f"@{callee.sym_name.data} calls itself, and a kernel cannot be recursive")
        if len(self._callers) > MAX_NESTING:
            raise error_at(call, f"calls and regions nest deeper than the limit of {MAX_NESTING}")
        self.called.add(callee)
        return self.measure(callee)


def _functions_by_name(scope: Operation | None) -> dict[str, func.FuncOp]:
    ops = scope.ops if isinstance(scope, ModuleOp) else ()
    return {op.sym_name.data: op for op in ops if isinstance(op, func.FuncOp)}
