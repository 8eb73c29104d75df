"""An installation of CANN: where it is, and its compiler."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.chips import chip_of
from ptoc.errors import Note, PtoError

WITHOUT_A_DEVICE: Final = Note("without an NPU, use the cpu target for values, or sim for a model of the chip")

USUAL_PLACES = (
    "~/Ascend/cann",
    "~/Ascend/ascend-toolkit/latest",
    "/usr/local/Ascend/cann",
    "/usr/local/Ascend/ascend-toolkit/latest",
)
_VARIABLES: Final = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")
_RUNTIME: Final = "libascendcl.so"
_NATIVE: Final = f"{platform.machine()}-linux"
_LIBRARY_FOLDERS: Final = ("lib64", f"{_NATIVE}/lib64", "runtime/lib64")
_COMPILER_FOLDERS: Final = (
    "bin",
    "tools/bisheng_compiler/bin",
    "tools/ccec_compiler/bin",
    "compiler/ccec_compiler/bin",
    f"{_NATIVE}/ccec_compiler/bin",
)


@dataclass(frozen=True)
class Toolkit:
    root: Path
    runtime: Path
    """The ACL library."""
    bisheng: Path

    @staticmethod
    def find() -> "Toolkit":
        """The one that the environment names, else the first in the usual places."""
        for variable in _VARIABLES:
            if named := os.environ.get(variable):
                return Toolkit._at(Path(named).expanduser().absolute(), f"{variable} is '{named}'")
        for place in USUAL_PLACES:
            if os.path.isdir(root := os.path.expanduser(place)):
                return Toolkit._at(Path(root), f"CANN seems to be in '{root}'")
        raise PtoError(
            "the npu target needs Huawei's CANN toolkit, and none was found",
            notes=[Note(f"set ASCEND_HOME_PATH, or install it in one of {', '.join(USUAL_PLACES)}"), WITHOUT_A_DEVICE],
        )

    @staticmethod
    def _at(root: Path, claim: str) -> "Toolkit":
        runtime = next((path for folder in _LIBRARY_FOLDERS if os.path.isfile(path := root / folder / _RUNTIME)), None)
        folders = os.pathsep.join(str(root / folder) for folder in _COMPILER_FOLDERS)
        bisheng = shutil.which("bisheng", path=folders) or shutil.which("bisheng")
        if runtime is None or bisheng is None:
            missing = f"lib64/{_RUNTIME}" if runtime is None else "bisheng compiler"
            raise PtoError(
                f"the npu target needs Huawei's CANN toolkit; {claim}, but that has no {missing}",
                notes=[WITHOUT_A_DEVICE],
            )
        return Toolkit(root, runtime, Path(bisheng).absolute())

    @property
    def key(self) -> str:
        """Changes when another CANN is installed."""
        files = ((path.resolve(), path.stat()) for path in (self.bisheng, self.runtime))
        return repr([(str(path), status.st_mtime_ns, status.st_size) for path, status in files])

    def compile(self, source: str, arch: Arch) -> bytes:
        """The shared library that bisheng makes of Ascend C. If it fails, the source stays on disk."""
        flags = chip_of(arch).toolchain.ascendc_flags
        command = [str(self.bisheng), "-shared", "-fPIC", flags, "kernel.asc", "-o", "kernel.so"]
        try:
            with tempfile.TemporaryDirectory(prefix="ptoc-build-") as folder:
                Path(folder, "kernel.asc").write_text(source, encoding="utf-8")
                done = subprocess.run(
                    command,
                    cwd=folder,
                    env=os.environ | {"ASCEND_HOME_PATH": str(self.root)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    check=False,
                )
                if done.returncode == 0 and (library := Path(folder, "kernel.so")).is_file():
                    return library.read_bytes()
            kept = Path(tempfile.mkdtemp(prefix="ptoc-failed-"), "kernel.asc")
            kept.write_text(source, encoding="utf-8")
        except OSError as error:
            raise PtoError(f"cannot run '{self.bisheng}': {error.strerror}") from None
        outcome = f"failed with status {done.returncode}" if done.returncode else "wrote no library"
        raise PtoError(
            f"bisheng {outcome}:\n{done.stdout.decode(errors='replace').rstrip() or '(no output)'}",
            notes=[Note(f"the source is kept in {kept}"), Note(f"the command, in that folder: {shlex.join(command)}")],
        )


def load_library(path: Path, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path), mode)
    except OSError as error:
        hint = Note("CANN's libraries need its driver, and the paths that `source $ASCEND_HOME_PATH/set_env.sh` sets")
        raise PtoError(f"cannot load {path.name}: {error}", notes=[hint, WITHOUT_A_DEVICE]) from None
