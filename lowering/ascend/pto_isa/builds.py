"""The builds of a PTO-ISA file. One build makes kernels for one kind of core, or mixed kernels."""

from typing import Final, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ptoc.dialects.ascendc.launcher import is_launchable
from ptoc.dialects.pto import KernelKind, PtoOp, arch_of, kernel_name, stated_kind
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.effects import Prints
from ptoc.lowering.calls import functions_in

_COMMAND: Final = """\
//     bisheng -shared -fPIC -xcce -O2 -std=c++17 {flags}
//         -I$PTO_ISA_PATH/include kernel.cpp -o {library}.so"""
CORE_MACROS: Final = {KernelKind.CUBE: "__DAV_CUBE__", KernelKind.VECTOR: "__DAV_VEC__"}
"""A mixed build compiles its file once with each."""


class Build(NamedTuple):
    library: str
    arch_suffix: str
    options: str
    """What tells the file which build this is, if it has several."""
    condition: str
    """How the file asks."""


VECTOR: Final = Build("vector", "-vec", "", "!defined(PTOC_CUBE_KERNELS) && !defined(PTOC_MIXED_KERNELS)")
CUBE: Final = Build("cube", "-cube", " -DPTOC_CUBE_KERNELS", "defined(PTOC_CUBE_KERNELS)")
MIXED: Final = Build("mixed", "", " -DPTOC_MIXED_KERNELS", "defined(PTOC_MIXED_KERNELS)")


def build_of(function: FuncOp) -> Build:
    return MIXED if kernel_name(function) is not None else CUBE if stated_kind(function) is KernelKind.CUBE else VECTOR


def is_scalar(function: FuncOp) -> bool:
    """Whether it only computes a result that any core may ask for, and so is part of every build."""
    return function.is_declaration or not (
        is_launchable(function) or any(isinstance(op, PtoOp) for op in function.walk())
    )


def needed_by(module: ModuleOp) -> list[Build]:
    found = {build_of(function) for function in functions_in(module) if not is_scalar(function)}
    return [build for build in (VECTOR, CUBE, MIXED) if build in found] or [VECTOR]


def commands(module: ModuleOp) -> str:
    """As comments."""
    builds, flags = needed_by(module), chip_of(arch_of(module)).toolchain.isa_flags
    if any(op.has_trait(Prints, value_if_unregistered=False) for op in module.walk()):
        flags += " -D_DEBUG --cce-enable-print"
    if len(builds) == 1:
        return _COMMAND.format(flags=flags.format(builds[0].arch_suffix), library="kernel")
    return "\n".join(
        _COMMAND.format(flags=flags.format(build.arch_suffix) + build.options, library=build.library)
        for build in builds
    )
