"""Mixed kernels, in the one form that back ends see: a cube function and a vector function with the same parameters."""

from dataclasses import dataclass
from typing import Final

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.hardware import stated_kind

MIXED_KERNEL: Final = "pto.mixed_kernel"
"""On each half of a mixed kernel: the kernel's name."""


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
