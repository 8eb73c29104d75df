"""Lowers a module for a target, and makes the kernel that runs it."""

from dataclasses import replace
from functools import partial
from itertools import permutations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.pto import set_arch
from ptoc.dialects.pto.program import programs_of
from ptoc.dialects.pto.rules import check_ptoas_rules
from ptoc.driver.aliasing import Merges, merge_parameters
from ptoc.driver.entries import choose_entry, functions_for, interface_of, keep_only, prepare_entry
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.lowering.mixed.groups import FormGroups
from ptoc.lowering.pipelines import Stage, lower, stage_of


def build(source: ModuleOp, target: Target, entry: str | None = None) -> Kernel:
    """The kernel for the function `entry` of a verified module. The kernel keeps the module, which must not change."""
    with reporting_stack_overflow():
        module, entry = prepared(source, target, entry)
        # Tiling and fusion have already relied on distinct parameters, so what they wrote cannot be merged.
        if entry in programs_of(module):
            return replace(_build_checked(module, target, entry), module=source)
        if stage_of(module) in (None, Stage.ASCENDC):
            return replace(_for_distinct_arrays(_build_checked(module, target, entry)), module=source)
        build_merged = partial(_build_merged, source, target, entry)
        return replace(_build_checked(module, target, entry), build_merged=build_merged, module=source)


def _for_distinct_arrays(kernel: Kernel) -> Kernel:
    """Nothing records the order of its reads and writes, so any read may follow any write."""
    pairs = frozenset(permutations(range(len(kernel.parameters)), 2))
    return replace(
        kernel, interface=replace(kernel.interface, program=replace(kernel.interface.program, ordered=pairs))
    )


def prepared(source: ModuleOp, target: Target, entry: str | None) -> tuple[ModuleOp, str]:
    """A copy that holds only what the entry needs, and the entry's name."""
    module = source.clone()
    if target.arch is not None:
        set_arch(module, target.arch)
    entry = choose_entry(module, entry)
    prepare_entry(module, entry)
    keep_only(module, entry)
    if len(functions_for(module, entry)) > 1:  # a pair has its kernel's parameters only once it is joined
        check_ptoas_rules(module)
        FormGroups().apply(Context(), module)
    return module, entry


def _build_merged(source: ModuleOp, target: Target, entry: str, merges: Merges) -> Kernel:
    with reporting_stack_overflow():
        module = lower(prepared(source, target, entry)[0], Stage.TENSOR)
        for function in functions_for(module, entry):
            merge_parameters(function, merges)
        return _build_checked(module, target, entry)


def _build_checked(module: ModuleOp, target: Target, entry: str) -> Kernel:
    if target.debug_nans:
        from ptoc.driver.debugging.nans import NanCheck

        check = NanCheck(module.clone(), entry, target)
        kernel = _build_checked(module, replace(target, debug_nans=False), entry)
        return replace(kernel, target=target, trial_runs=[*kernel.trial_runs, check])
    if not target.strict:
        return _build(module, target, entry)
    from ptoc.driver.strict import ZeroDivisorCheck
    from ptoc.runtime.interpreter import Interpreter

    # One tiling for both runs, so that they take the same arguments.
    lower(module, Stage.TILES, machine="ascend" if target.is_chip else "interp")
    loops = lower(module.clone(), Stage.LOOPS, machine="interp", strict=True)
    kernel = _build(module, target, entry)
    return replace(kernel, trial_runs=[ZeroDivisorCheck(kernel.interface, Interpreter(loops, strict=True))])


def _build(module: ModuleOp, target: Target, entry: str) -> Kernel:
    # Each target is imported when it is first used: LLVM alone takes longer to load than a small kernel to compile.
    match target.name:
        case "interp":
            from ptoc.runtime.interpreter import Interpreter

            lower(module, Stage.LOOPS, machine="interp")
            return Kernel(interface_of(module, entry).for_blocks_at_once(1), target, Interpreter(module))
        case "sim":
            from ptoc.runtime.simulator import Simulator

            lower(module, Stage.SCHEDULED)
            return Kernel(interface_of(module, entry), target, Simulator(module, target.strict))
        case "cpu":
            from ptoc.driver.native import build_native

            return build_native(module, target, entry)
        case _:
            from ptoc.driver.device import build_for_device

            return build_for_device(module, target, entry)
