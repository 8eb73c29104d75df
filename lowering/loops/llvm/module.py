"""A whole module of loops as LLVM IR."""

from collections.abc import Container
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.checks import CORE_ATTRIBUTE
from ptoc.dialects.locations import error_at
from ptoc.dialects.printouts import printouts_of
from ptoc.dialects.pto.program import programs_of
from ptoc.llvm_text import VOID, Module
from ptoc.lowering.calling_rules import calling_rules
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.functions import Callee, emit_function
from ptoc.lowering.loops.llvm.launchers import emit_launcher, is_entry


def emit(module: ModuleOp, triple: str = "", features: str = "", poll: str | None = None) -> str:
    """LLVM IR for the processor that LLVM's `triple` and `features` describe; by default, for any 64-bit one.

    `poll` names a function that the loops of entries call now and then. They return its result if that is not 0.
    """
    output, target = Module(), Features.of(triple, features)
    callees = {name: Callee(name, VOID, None) for name in printouts_of(module)}
    for op in _callees_first(module, set(callees)):
        polls = is_entry(op) or CORE_ATTRIBUTE in op.attributes
        callee = callees[op.sym_name.data] = emit_function(op, output, target, callees, poll if polls else None)
        if is_entry(op):
            emit_launcher(op, callee, output, target)
    return f"{calling_rules(module, ';')}\n{output}" if programs_of(module) else str(output)


def _callees_first(module: ModuleOp, supplied: Container[str]) -> list[func.FuncOp]:
    """The entries and what they call, which leaves out the functions of a host; without entries, every function."""
    functions: dict[str, func.FuncOp] = {}
    modules = [module]
    for each in modules:
        modules += [op for op in each.ops if isinstance(op, ModuleOp)]
        functions |= {op.sym_name.data: op for op in each.ops if isinstance(op, func.FuncOp) and op.body.blocks}
    pending = [name for name, op in functions.items() if is_entry(op)] or list(functions)
    callees: dict[str, list[str]] = {}
    for name in pending:
        if name not in callees:
            calls = (op for op in functions[name].walk() if isinstance(op, func.CallOp))
            callees[name] = [_callee(op, functions) for op in calls if op.callee.string_value() not in supplied]
            pending += callees[name]
    try:
        return [functions[name] for name in TopologicalSorter(callees).static_order()]
    except CycleError as cycle:
        name = cycle.args[1][0]
        raise error_at(functions[name], f"the cpu target cannot run '@{name}', which calls itself") from None


def _callee(call: func.CallOp, functions: Container[str]) -> str:
    name = call.callee.string_value()
    if name not in functions:
        raise error_at(call, f"the cpu target cannot call '@{name}', which has no body")
    return name
