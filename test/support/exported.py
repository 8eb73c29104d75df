"""Builds exported folders on the stand-in for CANN, and calls their entries by what their headers declare."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from ptoc.runtime.arguments import span_of
from ptoc.runtime.npu import session

_TYPES = {
    "void*": ctypes.c_void_p,
    "float": ctypes.c_float,
    "bool": ctypes.c_bool,
    **{f"{u}int{bits}_t": getattr(ctypes, f"c_{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


def shell(commands: str, folder: Path, cann: Path, **variables: object) -> str:
    """Their output, after CANN's set_env.sh and with this Python first on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {name: str(value) for name, value in {"PATH": path, "CANN": cann, **variables}.items()}
    script = f'source "$CANN/set_env.sh"\n{commands}'
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Exported:
    """A kernel of a folder that has been built in `build`. The host's arrays stand for a device's."""

    def __init__(self, folder: Path, name: str, stand_in) -> None:
        self._stand_in, self._stream = stand_in, session().device().stream
        stand_in.library.aclrtSetCurrentContext(ctypes.c_void_p(session().device()._context))
        library, self.header = (
            ctypes.CDLL(str(folder / f"build/lib{name}_kernel.so")),
            (folder / f"{name}.h").read_text(),
        )
        self._run, self.workspace_bytes, self.text = (
            library[f"{name}_{ending}"] for ending in ("run", "workspace_bytes", "status_text")
        )
        self.workspace_bytes.restype, self.text.restype = ctypes.c_size_t, ctypes.c_char_p
        for function in self._run, self.workspace_bytes:
            parameters = re.search(rf"^\w+ {function.__name__}\(([^)]*)\);", self.header, re.MULTILINE)[1]
            function.argtypes = [_TYPES[each.split()[-2]] for each in parameters.split(",") if each != "void"]

    def __call__(self, *arguments, **given) -> str:
        """The text of the status. Between the stream and the workspace, `arguments` are the entry's."""
        size = self.workspace_bytes(*(each for each in arguments if type(each) in (int, bool)))
        spare = np.full(size + 32, 0xFF, np.uint8)
        arguments = *arguments, given.get("workspace", spare[-spare.ctypes.data % 32 :][:size])
        arrays = [span_of(each) for each in arguments if isinstance(each, np.ndarray) and each.size]
        for array in sorted(arrays, key=lambda each: each.nbytes):
            self._stand_in.library.stand_in_adopt(array.ctypes.data, array.nbytes, 0)
        status = self._run(self._stream, *(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))
        assert self._stand_in.library.aclrtSynchronizeStream(ctypes.c_void_p(self._stream)) == 0
        text = self.text(status).decode()
        assert status >= 0 or re.search(rf"\* +{status} +{re.escape(text[:40])}", self.header)
        return text if status <= 0 else f"aclError {status}"
