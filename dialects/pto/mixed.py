"""Mixed kernels, in the one form that back ends see: a cube function and a vector function with the same parameters."""

from dataclasses import dataclass
from typing import Final

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.hardware import stated_kind
from ptoc.dialects.pto.program import programs_of

MIXED_KERNEL: Final = "pto.mixed_kernel"
"""On each half of a mixed kernel: the kernel's name."""
GROUP_STAGE: Final = "pto.group_stage"
"""On a generated function that has work for both kinds of core, and runs in order until scheduling splits it."""
ON_VECTOR_CORES: Final = "pto.on_vector_cores"
"""On each loop of such a function that holds vector work: iteration v is for vector core v."""


@dataclass(frozen=True)
class MixedKernel:
    """For each block, `cube` runs on a group's cube core and `vector` on its vector cores, all at once."""

    name: str
    cube: FuncOp
    vector: FuncOp

    @property
    def functions(self) -> tuple[FuncOp, FuncOp]:
        return self.cube, self.vector


def kernel_name(function: FuncOp) -> str | None:
    """Of the mixed kernel that `function` is a half of."""
    return name.data if isinstance(name := function.attributes.get(MIXED_KERNEL), StringAttr) else None


def cube_stages(module: ModuleOp) -> set[str]:
    """The stages of programs in which a block needs a cube core. A chip has fewer of those, and launches no more."""
    stages = {stage for program in programs_of(module).values() for stage in program.stages}
    functions = (op for op in module.walk() if isinstance(op, FuncOp))
    on_cube = (each for each in functions if GROUP_STAGE in each.attributes or stated_kind(each) is KernelKind.CUBE)
    return stages & {kernel_name(function) or function.sym_name.data for function in on_cube}


def mixed_kernel_of(function: FuncOp) -> MixedKernel | None:
    """The kernel that `function` is a half of."""
    if (name := kernel_name(function)) is None:
        return None
    siblings = (function,) if function.parent is None else function.parent.ops
    halves = [op for op in siblings if isinstance(op, FuncOp) and kernel_name(op) == name]
    by_kind = {stated_kind(half): half for half in halves if not half.is_declaration}
    if len(halves) != 2 or by_kind.keys() != set(KernelKind) or halves[0].function_type != halves[1].function_type:
        raise error_at(function, f"the kernel '{name}' needs a cube and a vector function with the same parameters")
    return MixedKernel(name, by_kind[KernelKind.CUBE], by_kind[KernelKind.VECTOR])


def mixed_kernels(module: ModuleOp) -> dict[str, MixedKernel]:
    """Those of `module` and of the modules in it, by name."""
    kernels: dict[str, MixedKernel] = {}
    for op in module.ops:
        if isinstance(op, ModuleOp):
            kernels |= mixed_kernels(op)
        elif isinstance(op, FuncOp) and (kernel := mixed_kernel_of(op)) is not None:
            kernels[kernel.name] = kernel
    return kernels
