"""Runs Ascend C kernels on the host model, from Python."""

import ctypes
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.host_model.build import build_library

Argument = NDArray[Any] | int | float

_CONSTANT = re.compile(r'extern "C" const unsigned char (\w+)')
_EXPORTED = re.compile(r'^extern "C" [\w (),]*?void (\w+)\(([^)]*)\)', re.MULTILINE)
_SCALARS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    **{f"{u}int{bits}_t": getattr(ctypes, f"c_{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


class ChipFault(Exception):
    """A kernel did something that the vendor's documentation rules out."""


class HostModule:
    """The kernels of one source file, ready to launch."""

    def __init__(self, library: ctypes.CDLL, prefix: str, source: str) -> None:
        self._library, self._prefix = library, prefix
        self._parameters: dict[str, str] = dict(_EXPORTED.findall(source))

    def launch(self, name: str, arguments: Sequence[Argument], blocks: int = 1) -> None:
        """Calls `launch_NAME`. The kernel may touch no global memory but that of the arrays."""
        launcher = self._library[f"{self._prefix}launch_{name}"]
        launcher.restype = None
        launcher.argtypes = [
            ctypes.c_void_p if "*" in parameter else _SCALARS[parameter.split()[0]]
            for parameter in self._parameters[f"launch_{name}"].split(",")
        ]
        self._library.host_model_forget_buffers()
        for array in arguments:
            if isinstance(array, np.ndarray):
                assert array.flags.c_contiguous
                self._library.host_model_declare_buffer(array.ctypes.data, array.nbytes)
        launcher(blocks, None, *(each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments))
        if fault := self._library.host_model_fault():
            raise ChipFault(fault.decode())


def load(sources: Sequence[str], arch: str) -> list[HostModule]:
    """Builds several source files as one translation unit, which is much quicker than one by one."""
    prefixes = [f"file{index}_" for index in range(len(sources))]
    unit = '#include "kernel_operator.h"\n' + "".join(map(_isolate, prefixes, sources))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.so")
        build_library(unit, arch, path)
        library = ctypes.CDLL(str(path))
    library.host_model_declare_buffer.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    library.host_model_fault.restype = ctypes.c_char_p
    library.host_model_catch_faults()
    return [HostModule(library, prefix, source) for prefix, source in zip(prefixes, sources, strict=True)]


def _isolate(prefix: str, source: str) -> str:
    """Keeps a file's names from those of the others: by a namespace, and by macros for its C symbols."""
    symbols = [symbol for symbol, _ in _EXPORTED.findall(source)] + _CONSTANT.findall(source)
    defines = "".join(f"#define {symbol} {prefix}{symbol}\n" for symbol in symbols)
    undefines = "".join(f"#undef {symbol}\n" for symbol in symbols)
    return f'{defines}namespace {prefix} {{\n#line 1 "{prefix}"\n{source}\n}}\n{undefines}'
