"""Which chip a module is for, and the marks that modules and functions carry."""

import re
from enum import StrEnum

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.errors import PtoError

TARGET_ARCH = "pto.target_arch"
PORTABLE = "pto.portable"
"""On a module of generated tile IR, which may use any type and form: no chip's rules apply to it."""
SCHEDULED = "pto.scheduled"
"""On a module that has been through `--schedule`."""
INDEPENDENT = "pto.independent"
"""On a loop whose iterations share no global memory that one of them writes."""
ENTRY = "pto.entry"
ENTRY_MARKS = (ENTRY, "pto.kernel", "pto.aicore", "hacc.entry")


class Arch(StrEnum):
    """A generation of Ascend chips. A2 and A3 have the same vector core."""

    A2 = "a2"
    A3 = "a3"
    A5 = "a5"

    @staticmethod
    def named(name: str) -> "Arch":
        if name.lower() not in list(Arch):
            raise PtoError(f"unknown arch '{name}': expected one of {', '.join(Arch)}")
        return Arch(name.lower())

    @staticmethod
    def of_chip(name: str) -> "Arch | None":
        """The generation of the SoC that the vendor's tools call `name`, if it is one of these."""
        return next((arch for arch, start in _SOC_NAMES.items() if re.match(start, name, re.IGNORECASE)), None)


# A plain Ascend910B is of the generation before A2.
_SOC_NAMES = {Arch.A2: r"Ascend910B\d", Arch.A3: "Ascend910(_93|C)", Arch.A5: "Ascend(950|350|910_95)"}


def arch_of(op: Operation) -> Arch:
    """The arch that the innermost module around `op`, or `op` itself, states; by default a3."""
    current: Operation | None = op
    while current is not None:
        if isinstance(current, ModuleOp) and (arch := _stated_arch(current)) is not None:
            return arch
        current = current.parent_op()
    return Arch.A3


def set_arch(module: ModuleOp, arch: Arch) -> None:
    """Overrides what `module` and the modules in it state."""
    module.attributes[TARGET_ARCH] = StringAttr(arch.value)
    if _names_an_a5(module) and arch is not Arch.A5:
        del module.attributes[_DEVICE_SPEC]
    for op in module.ops:
        if isinstance(op, ModuleOp) and _stated_arch(op) is not None:
            set_arch(op, arch)


def has_mark(op: Operation, mark: str) -> bool:
    """Whether `op`, or an op around it, has the attribute `mark`."""
    parent = op.parent_op()
    return mark in op.attributes or (parent is not None and has_mark(parent, mark))


def is_marked_entry(function: FuncOp) -> bool:
    return any(mark in function.attributes for mark in ENTRY_MARKS)


_DEVICE_SPEC = "pto.device-spec"


def _names_an_a5(module: ModuleOp) -> bool:
    spec = module.attributes.get(_DEVICE_SPEC)
    return isinstance(spec, StringAttr) and Arch.of_chip(spec.data) is Arch.A5


def _stated_arch(module: ModuleOp) -> Arch | None:
    if _names_an_a5(module):
        return Arch.A5
    if not isinstance(stated := module.attributes.get(TARGET_ARCH), StringAttr):
        return None
    # PTOAS reads any other word as a3, and PyPTO relies on that for "a2a3".
    return Arch(stated.data.lower()) if stated.data.lower() in list(Arch) else Arch.A3
