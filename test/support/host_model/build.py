"""Builds Ascend C source into a shared library that runs on the host. Needs only g++ and the standard library."""

import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

NPU_ARCH = {"a2": 2201, "a3": 2201, "a5": 3510}

_HERE = Path(__file__).parent
_COMMON_FLAGS = ("-std=c++17", "-fPIC", "-ffp-contract=off", "-pipe", f"-I{_HERE / 'include'}")
_KERNEL_FLAGS = (
    "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow",
    "-fno-exceptions",
    "-Wall",
    "-Wdouble-promotion",
    "-Wno-unused",
    "-Wno-tautological-compare",  # a kernel may well compare a value with itself
    "-Werror",
)
_LAUNCH = re.compile(r"(\w+)<<<(\w+), 0, \w+>>>(\([^;]*\));")


class BuildError(Exception):
    """The source does not compile. The message is the compiler's output."""


def rewrite_launches(source: str) -> str:
    """Replaces the one piece of syntax that g++ lacks: `kernel<<<blocks, 0, stream>>>(...)`."""

    def rewritten(launch: re.Match[str]) -> str:
        name, blocks, arguments = launch.groups()
        headings = re.findall(rf"__(vector|cube|mix)__(?:\((.*)\))? void {name}\(", source[: launch.start()])
        qualifier, ratio = headings[-1] if headings else ("vector", "")  # PTO-ISA has no such qualifiers
        cores = {"vector": "0, 1, false", "cube": "1, 0, false", "mix": f"{ratio}, true"}[qualifier]
        return f"host_model::Launch({{{blocks}, {cores}}}, [&] {{ {name}{arguments}; }});"

    return _LAUNCH.sub(rewritten, source)


def build_library(source: str, arch: str, library: Path) -> None:
    """Compiles `source` for `arch`. A kernel in the library that breaks a rule of the chip aborts the process."""
    kernels = library.with_suffix(".host.o")
    build_object(source, arch, kernels)
    link_library(kernels, library)
    kernels.unlink()


def build_object(source: str, arch: str, result: Path, *flags: str | Path) -> None:
    _gxx(f"-D__NPU_ARCH__={NPU_ARCH[arch]}", *_KERNEL_FLAGS, *flags, "-c", "-xc++", "-", "-o", result, source=source)


def link_library(kernels: Path, library: Path, *flags: str) -> None:
    _gxx("-shared", "-Wl,-Bsymbolic", kernels, _chip_object(), *flags, "-o", library)


def _gxx(*arguments: str | Path, source: str = "") -> None:
    command = ["g++", *_COMMON_FLAGS, *arguments]
    done = subprocess.run(command, input=rewrite_launches(source), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BuildError(done.stderr)


@cache
def _chip_object() -> Path:
    """The model itself, which serves every arch. It is compiled once for each version of its source."""
    files = sorted([*_HERE.glob("chip/*"), *_HERE.glob("include/**/*.h")])
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
    folder = Path(tempfile.gettempdir(), f"ptoc-host-model-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    result = folder / f"{digest}.o"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            everything = "".join(f'#include "{file}"\n' for file in files if file.suffix == ".cpp")
            partial = result.with_suffix(".partial")
            flags = ("-O2", "-ftree-vectorize", "-fno-semantic-interposition", "-D__NPU_ARCH__=2201")
            _gxx(*flags, "-DHOST_MODEL_CHIP", "-Wall", "-Werror", "-c", "-xc++", "-", "-o", partial, source=everything)
            partial.replace(result)
    return result
