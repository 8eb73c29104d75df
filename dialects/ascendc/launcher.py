"""How the host calls an emitted kernel. Both emitters and the NPU runtime follow this one definition."""

import ctypes
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from ptoc.dialects.ascendc.control import CrossCoreFlagOp
from ptoc.dialects.ascendc.types import PointerType
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.mixed import kernel_name
from ptoc.dialects.pto.signals import SignalMode
from ptoc.dialects.pto.types import PtrType

KERNEL: Final = "ascendc.kernel"
"""On a lowered function that is printed as a kernel with a launcher, and not as a device function."""


@dataclass(frozen=True)
class Launcher:
    """`extern "C" void symbol(uint32_t blocks, void* stream, …parameters)`, which returns before the kernel ends."""

    symbol: str
    parameters: tuple[Any, ...]
    """A ctypes type for each of the function's parameters. An f16 or bf16 is passed as a float, and rounded."""

    @property
    def argtypes(self) -> tuple[Any, ...]:
        return ctypes.c_uint32, ctypes.c_void_p, *self.parameters


def is_launchable(function: FuncOp) -> bool:
    """Whether the function has a body, no results, and only pointers and scalars as parameters."""
    inputs, outputs = function.function_type.inputs, function.function_type.outputs
    return not function.is_declaration and not outputs.data and all(_ctype(type) is not None for type in inputs)


def launch_name(function: FuncOp) -> str:
    """What a program's stages call the kernel that runs `function`."""
    return kernel_name(function) or function.sym_name.data


def joins_blocks(functions: Iterable[FuncOp]) -> bool:
    """Whether the blocks of the kernel that runs these lowered functions wait for each other."""
    flags = (op for function in functions for op in function.walk() if isinstance(op, CrossCoreFlagOp))
    return any(op.mode.value.data == SignalMode.ALL_OF_KIND for op in flags)


def launcher_of(function: FuncOp) -> Launcher:
    """The launcher of a function at the tile level or below, or of the mixed kernel that it is a half of."""
    if not is_launchable(function):
        raise error_at(function, "only a function of pointers and scalars, with a body and no results, can be launched")
    return Launcher(f"launch_{escaped(launch_name(function))}", tuple(map(_ctype, function.function_type.inputs)))


def escaped(name: str) -> str:
    """As a part of a symbol, where other bytes than C's are spelled `_xHH`."""
    return re.sub(rb"\W", lambda found: b"_x%02X" % found[0][0], name.encode()).decode()


def _ctype(type: Attribute) -> Any:
    if isinstance(type, PtrType | PointerType):
        return ctypes.c_void_p
    scalar = ElementType.I64 if isinstance(type, IndexType) else ElementType.find(type)
    if scalar is None:
        return None
    if scalar.is_integer:
        return getattr(ctypes, f"c_{scalar.numpy_name}")
    return ctypes.c_float if scalar.is_float else ctypes.c_bool
