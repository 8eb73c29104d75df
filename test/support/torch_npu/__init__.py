"""A stand-in for torch_npu, with which exported operators build and run on the stand-in for CANN."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

_HERE = Path(__file__).parent
TORCH = Path(importlib.util.find_spec("torch").submodule_search_locations[0])


def install(folder: Path, cann: Path) -> Path:
    """Lays the package out in `folder`, which is then for PYTHONPATH."""
    package = folder / "torch_npu"
    shutil.copytree(_HERE / "include", package / "include")
    shutil.copy(_HERE / "package.py", package / "__init__.py")
    (package / "lib").mkdir()
    runtime = "-isystem", cann / "include", f"-L{cann / 'lib64'}", f"-Wl,-rpath,{cann / 'lib64'}", "-lascendcl"
    build(package / "lib/libtorch_npu.so", _HERE / "backend.cpp", *runtime)
    return folder


def build(library: Path, *arguments: str | Path) -> None:
    """Compiles against torch's headers and the stand-in's, which takes a while."""
    headers = "-isystem", TORCH / "include", "-isystem", _HERE / "include"
    flags = "-std=c++20", "-shared", "-fPIC", "-Wall", "-Werror", f"-L{TORCH / 'lib'}"
    subprocess.run(["g++", *flags, *headers, *arguments, "-lc10", "-ltorch_cpu", "-o", library], check=True)
