"""The ways into the compiler: IR text, a file or a module, to a kernel or to source."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.printing import to_text
from ptoc.dialects.pto import Arch
from ptoc.driver.build import build
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.errors import PtoError, showing_source
from ptoc.lowering import pipelines
from ptoc.lowering.pipelines import EMITTERS, Stage, lower
from ptoc.runtime.torch_compile import uncaptured

_LEVELS: Final = (Stage.TENSOR, Stage.TILES, Stage.LOOPS, Stage.SCHEDULED)
_TEXT_NAME: Final = "<input>"


@uncaptured
def compile(
    source: Any,
    target: str = "cpu",
    arch: Arch | str | None = None,
    entry: str | None = None,
    *,
    strict: bool = False,
    debug_nans: bool = False,
) -> Kernel:
    """The kernel of `source`: IR text, a path, an xDSL `ModuleOp` or an `mlir.ir.Module`. A module is not changed.

    `entry` names the function to run, if there are several. With `strict`, `interp` and `sim` stop at a zero divisor,
    and `sim` at a store of undefined values. With `debug_nans`, a host target stops where a NaN or an infinity is made.
    """
    chosen = Target.named(target, arch, strict, debug_nans)
    if not isinstance(source, str | os.PathLike):
        return build(_copy_of(source), chosen, entry)
    from ptoc.dialects.parsing import parse, read_text

    is_text = isinstance(source, str) and not _is_file_name(source)
    name = _TEXT_NAME if is_text else os.fsdecode(source)  # pyright: ignore[reportUnknownArgumentType]
    text = str(source) if is_text else read_text(name)  # pyright: ignore[reportUnknownArgumentType]
    with showing_source(name, text):
        return replace(build(parse(text, name), chosen, entry), sources={name: text})


def emit(module: ModuleOp, to: str, arch: Arch | str | None = None) -> str:
    """`module`, which is used up, as IR at a level or as source."""
    if to in EMITTERS:
        return pipelines.emit(module, to, arch)
    if to not in _LEVELS:
        raise PtoError(f"cannot emit '{to}': expected one of {', '.join([*_LEVELS, *EMITTERS])}")
    return to_text(lower(module, to, arch))


def export(module: ModuleOp, folder: Path, arch: Arch | None = None, entry: str | None = None) -> list[Path]:
    """Writes a CMakeLists.txt, and NAME.asc, NAME.h and NAME_torch.cpp for `entry` or else for each kernel.

    The module is not changed.
    """
    from ptoc.driver.exporting import write_kernels

    return write_kernels(module, folder, arch, entry)


def _is_file_name(text: str) -> bool:
    return "\n" not in text and text.lower().endswith((".pto", ".mlir")) and not text.lstrip().startswith("//")


def _copy_of(source: object) -> ModuleOp:
    from ptoc.dialects.verification import verify

    if isinstance(source, ModuleOp):
        with reporting_stack_overflow():
            verify(source)
            return source.clone()
    from ptoc.driver.upstream import from_upstream, is_upstream_module

    if not is_upstream_module(source):
        raise PtoError(f"expected IR text, a path or a module to compile, found {type(source).__name__}")
    return from_upstream(source)
