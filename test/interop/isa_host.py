"""Builds PTO-ISA source against the vendor's headers, and runs it on the host."""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from interop import vendor_headers

from ptoc.dialects.ascendc import launcher_of
from ptoc.driver import Target
from ptoc.driver.binding import bind
from ptoc.driver.entries import choose_entry, functions_for, interface_of
from ptoc.embedding import emit, lower
from support.host_model.build import rewrite_launches

SIMULATOR = {arch: ("-D__CPU_SIM", f"-DISA_HOST_ARCH={name}") for arch, name in (("a3", "A2A3"), ("a5", "A5"))}
DEVICE_CODE = ("-D__COSTMODEL", "-D__NPU_ARCH__=2201", "-DPTO_COMM_NOT_SUPPORTED", "-D_DEBUG")

_FLAGS = ("-std=c++23", "-O0", "-ffp-contract=off", "-fPIC", "-shared", "-pthread", "-w", "-ferror-limit=0")
_REAL_BF16 = ("-D__STDCPP_BFLOAT16_T__", "-DPTO_CPU_SIM_ENABLE_BF16")


class IsaKernel:
    def __init__(self, module, arch: str) -> None:
        entry = choose_entry(module, None)
        lower(module, "scheduled", arch)
        self.interface = interface_of(module, entry)
        self.launchers = [launcher_of(functions_for(module, stage)[0]) for stage in self.interface.program.stages]
        self.source = emit(module, "pto-isa", arch)
        self.library, self.prefix = None, ""

    def __call__(self, *arguments, blocks: int = 1) -> None:
        flat = bind(self.interface, Target("sim"), arguments).flat_arguments(self.interface)
        for launcher in self.launchers:
            function = self.library[self.prefix + launcher.symbol]
            function.restype, function.argtypes = None, launcher.argtypes
            function(blocks, None, *(each.ctypes.data if isinstance(each, np.ndarray) else each for each in flat))
            fault = self.library.isa_host_fault().decode()
            assert not fault, fault


def _for_one_pass(source: str) -> str:
    """bisheng compiles a mixed kernel once for each kind of core. Here each thread asks which it is."""
    kernel = r"#if defined\(__DAV_CUBE__\)\n( +\{\n.*?)#endif\n#if defined\(__DAV_VEC__\)\n(.*?)#endif\n(.*?<<<)"
    joined = re.sub(kernel, r"if (isa_host::core->is_cube)\n\1else\n\n\2\n/* mixed */\3", source, flags=re.DOTALL)
    return re.sub(r"(/\* mixed \*/.*?Launch\(\{\w+), 0, 1", r"\1, 1, 2", rewrite_launches(joined), flags=re.DOTALL)


def build(kernels: Mapping[str, IsaKernel], flags: Sequence[str]) -> None:
    """All in one translation unit, since the headers take longer than a kernel."""
    unit = ['#include "isa_host.h"']
    for index, (name, kernel) in enumerate(kernels.items()):
        kernel.prefix, symbols = f"file{index}_", re.findall(r'extern "C" .*?void (\w+)\(', kernel.source)
        source = re.sub(rf"\b({'|'.join(symbols)})\b", rf"{kernel.prefix}\1", kernel.source)
        unit.append(f'namespace {kernel.prefix} {{\n#line 1 "{name}"\n{_for_one_pass(source)}}}')
    includes = f"-I{Path(__file__).with_name('include')}", f"-I{vendor_headers.pto_isa()}"
    with tempfile.TemporaryDirectory() as folder:
        command = ["clang++-19", *_FLAGS, *_REAL_BF16, *flags, *includes, "-xc++", "-", "-o", f"{folder}/kernels.so"]
        done = subprocess.run(command, input="\n".join(unit), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        library = ctypes.CDLL(f"{folder}/kernels.so")
    library.isa_host_fault.restype = ctypes.c_char_p
    for kernel in kernels.values():
        kernel.library = library
