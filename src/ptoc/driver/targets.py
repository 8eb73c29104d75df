"""The targets, and which of them a kernel runs on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Final

from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES
from ptoc.errors import PtoError
from ptoc.runtime.arguments import Array

TARGETS: Final = ("cpu", "interp", "sim", "npu")
COMPARED: Final = ("cpu", "sim")
"""The targets that `compare` runs on by default."""


@dataclass(frozen=True)
class Target:
    """Where a kernel runs. Without an `arch`, the device decides, else the module, else it is a3."""

    name: str
    arch: Arch | None = None
    strict: bool = False
    debug_nans: bool = False

    @staticmethod
    def named(name: str, arch: Arch | str | None = None, strict: bool = False, debug_nans: bool = False) -> "Target":
        if name not in TARGETS:
            raise PtoError(f"unknown target '{name}': expected one of {', '.join(TARGETS)}")
        if strict and name not in ("interp", "sim"):
            raise PtoError(f"the {name} target has no strict mode; use interp or sim")
        if debug_nans and name == "npu":
            raise PtoError("the npu target has no debug_nans; use sim, or compare npu with another target")
        return Target(name, None if arch is None else Arch.named(str(arch)), strict, debug_nans)

    @property
    def is_chip(self) -> bool:
        return self.name in ("sim", "npu")

    def can_address(self, array: Array) -> bool:
        """Whether a kernel can work on `array` where it lies. If not, it gets a dense copy."""
        if not array.is_addressable or not self.is_chip or array.is_dense:
            return array.is_addressable
        # A chip copies rows of adjacent elements, and only steps forwards from the end of one row to the next.
        axes = [(size, stride) for size, stride in zip(array.shape, array.strides, strict=True) if size > 1]
        reach = 1
        for size, stride in reversed(axes):
            if not reach <= stride <= MAX_COPY_GAP_BYTES // array.element.size:
                return False
            reach += (size - 1) * stride
        return axes[-1][1] == 1


def choose_target(
    pinned: Target | None, declared: Target | str | None, run_mode: str | None, arrays: Iterable[Array]
) -> Target:
    """The first that is given of `.on(...)`, PTOC_TARGET, `jit(target=...)`, PyPTO's run mode and the arrays' device.

    `run_mode` is "npu" or "sim". PTOC_ARCH supplies an arch that `.on(...)` does not.
    """
    name, arch = _environment()
    if pinned is not None:
        return replace(pinned, arch=pinned.arch or arch)
    if isinstance(declared, Target):
        declared, arch = declared.name, arch or declared.arch
    # PyPTO's SIM mode is where its users work without a device. Here that gives real values, and quickly.
    by_mode = None if run_mode is None else "npu" if run_mode.lower() == "npu" else "cpu"
    by_device = "npu" if any(array.device == "npu" for array in arrays) else "cpu"
    return Target.named(name or declared or by_mode or by_device, arch)


@cache
def _environment() -> tuple[str | None, Arch | None]:
    name, arch = (os.environ.get(key, "").strip().lower() for key in ("PTOC_TARGET", "PTOC_ARCH"))
    for key, value, known in (("PTOC_TARGET", name, TARGETS), ("PTOC_ARCH", arch, tuple(Arch))):
        if value and value not in known:
            raise PtoError(f"{key} must be one of {', '.join(known)}, but is '{os.environ[key]}'")
    return name or None, Arch(arch) if arch else None
