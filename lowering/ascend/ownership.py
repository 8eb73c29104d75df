"""Tells the functions that are meant for a core from those of a host compiler, which shares the module."""

from collections import defaultdict

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp

from ptoc.dialects.pto import is_marked_entry

_OURS = {"pto", "ascendc"}
_SCALAR = {"func", "arith", "math", "scf", "builtin"}


def device_functions(module: ModuleOp) -> list[FuncOp]:
    """Functions with our ops, types or marks, their callees and their scalar callers. If there are none, all."""
    functions = [op for op in module.walk() if isinstance(op, FuncOp)]
    linked = defaultdict[str, list[str]](list)
    pending: list[str] = []
    for function in functions:
        name, ops, signature = function.sym_name.data, list(function.walk()), function.function_type
        dialects = {each.name.partition(".")[0] for each in ops}
        types = {type.name.partition(".")[0] for type in (*signature.inputs, *signature.outputs)}
        marks = {key.partition(".")[0] for key in function.attributes}
        if (dialects | types | marks) & _OURS or is_marked_entry(function):
            pending.append(name)
        for callee in (op.callee.string_value() for op in ops if isinstance(op, CallOp)):
            linked[name].append(callee)
            if dialects <= _SCALAR and not types & {"memref", "tensor"}:
                linked[callee].append(name)
    found = set(pending)
    while pending:
        fresh = set(linked[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return [function for function in functions if function.sym_name.data in found] or functions
