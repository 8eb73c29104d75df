"""Finds the function to run in a module, and how to call it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import ENTRY, MixedKernel, is_marked_entry, kernel_name, stated_kind
from ptoc.dialects.pto.analysis.kinds import pairs_among
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.equal_sizes import equal_sizes_of
from ptoc.dialects.pto.handles import is_handle
from ptoc.dialects.pto.program import Program, programs_of
from ptoc.dialects.unread import UnreadOp
from ptoc.driver.binding import Interface
from ptoc.lowering.foreign import is_driver, is_foreign, takes_arrays
from ptoc.lowering.signature import SIGNATURE_ATTRIBUTE, is_tile_function, parameters_of, why_not_launchable


def functions_of(module: ModuleOp) -> dict[str, FuncOp]:
    """The functions with bodies, those of nested modules too."""
    functions: dict[str, FuncOp] = {}
    for op in module.ops:
        if isinstance(op, ModuleOp):
            functions = functions_of(op) | functions
        elif isinstance(op, FuncOp) and not op.is_declaration:
            functions[op.sym_name.data] = op
    return functions


def pairs_of(module: ModuleOp) -> dict[str, MixedKernel]:
    """The kernels that are written as a cube function and a vector function, by name."""
    return {pair.name: pair for pair in pairs_among(list(functions_of(module).values()))}


def functions_for(module: ModuleOp, name: str) -> Sequence[FuncOp]:
    """What a launch of this name runs: a function, or the halves of a mixed kernel. Nothing if there is none."""
    if (pair := pairs_of(module).get(name)) is not None:
        return pair.functions
    return () if (function := functions_of(module).get(name)) is None else (function,)


def choose_entry(module: ModuleOp, name: str | None) -> str:
    """`name`, or the only kernel that could be meant."""
    if len(candidates := likely_entries(module, name)) > 1:
        raise error_at(module, f"name the entry to run: there are {_listed(candidates)}")
    return candidates[0]


def likely_entries(module: ModuleOp, name: str | None = None) -> list[str]:
    """The kernel called `name`, or all that could be meant. Either half of a pair stands for the pair."""
    programs, functions = programs_of(module), functions_of(module)
    stages = {stage for program in programs.values() for stage in program.stages}
    pairs = pairs_of(module)
    kernel_of = {half.sym_name.data: key for key, pair in pairs.items() for half in pair.functions}
    others = {key: function for key, function in functions.items() if key not in kernel_of}
    others |= {key: pair.vector for key, pair in pairs.items()}
    others = {key: function for key, function in others.items() if key not in stages}
    if name is not None:
        name = kernel_of.get(name.removeprefix("@"), name.removeprefix("@"))
        for function in _unread_functions(module):
            if function.sym_name.data == name:
                raise cast(UnreadOp, function).reason
        if name not in (known := [*programs, *others]):
            raise error_at(module, f"there is no function @{name}; the functions are {_listed(known)}")
        return [name]
    drivers = {key for key, function in others.items() if is_driver(function) and not is_tile_function(function)}
    called = {callee for key, function in functions.items() if key not in drivers for callee in _callees(function)}
    roots = {key: function for key, function in others.items() if key not in called and key not in drivers}
    candidates = (
        [*programs, *(key for key, function in others.items() if is_marked_entry(function))]
        or [key for key, function in roots.items() if key in pairs or _looks_like_a_kernel(function)]
        or list(roots or others)
    )
    candidates = [key for key in candidates if key in programs or not _is_for_cube(others[key])] or candidates
    if not candidates:
        raise error_at(module, "there is no function to run")
    return candidates


def prepare_entry(module: ModuleOp, entry: str) -> None:
    """Marks the function as an entry, or refuses it while its parameters are still those that the user wrote."""
    for function in () if entry in programs_of(module) else functions_for(module, entry):
        if is_tile_function(function):
            _check_launchable(function)
        is_hosts = SIGNATURE_ATTRIBUTE not in function.attributes and (takes_arrays(function) or is_foreign(function))
        if (is_hosts or why_not_launchable(function) is None) and not is_marked_entry(function):
            function.attributes[ENTRY] = UnitAttr()


def keep_only(module: ModuleOp, entry: str) -> None:
    """Erases the functions that `entry` never reaches: they should cost no time, and their faults are not its own."""
    functions, program = functions_of(module), programs_of(module).get(entry)
    functions |= {function.sym_name.data: function for function in _unread_functions(module)}
    stages = [entry] if program is None else program.stages
    pending = [function.sym_name.data for stage in stages for function in functions_for(module, stage)]
    while pending:
        if (function := functions.pop(pending.pop(), None)) is not None:
            pending += _callees(function)
    for function in functions.values():
        Rewriter.erase_op(function)


def interface_of(module: ModuleOp, entry: str) -> Interface:
    """How to call `entry` in a module at the tile level or below."""
    if (program := programs_of(module).get(entry)) is not None:
        present = {name for key, function in functions_of(module).items() for name in (key, kernel_name(function))}
        if missing := [stage for stage in program.stages if stage not in present]:
            raise error_at(module, f"@{entry} needs {_listed(missing)}, which the module lacks")
        return Interface(replace(program, checks=equal_sizes_of(module, program) + program.checks), takes_tensors=True)
    function = functions_for(module, entry)[0]
    if SIGNATURE_ATTRIBUTE not in function.attributes:
        _check_launchable(function)
    return Interface(Program(entry, parameters_of(function), (entry,)), takes_tensors=False)


def _unread_functions(module: ModuleOp) -> Iterator[FuncOp]:
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from _unread_functions(op)
        elif isinstance(op, FuncOp) and isinstance(op, UnreadOp):
            yield op


def _check_launchable(function: FuncOp) -> None:
    if (reason := why_not_launchable(function)) is not None:
        raise error_at(function, f"@{function.sym_name.data} cannot be launched: {reason}")


def _looks_like_a_kernel(function: FuncOp) -> bool:
    is_device_function = any(map(is_handle, function.args)) and why_not_launchable(function) is not None
    return function.sym_visibility != StringAttr("private") and not is_device_function


def _is_for_cube(op: Operation) -> bool:
    return stated_kind(op) is KernelKind.CUBE


def _callees(function: FuncOp) -> list[str]:
    return [op.callee.string_value() for op in function.walk() if isinstance(op, CallOp)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"@{name}" for name in names) or "none"
