"""Lays out a folder as CANN's installer would, and controls the stand-in runtime in it."""

import ctypes
import shlex
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).parent


def install(root: Path, acl_headers: Path = _HERE / "include") -> Path:
    for folder in ("bin", "lib64"):
        (root / folder).mkdir(parents=True)
    flags = ["-std=c++17", "-shared", "-fPIC", "-Wall", "-Werror", "-isystem", acl_headers]
    subprocess.run(["g++", *flags, _HERE / "ascendcl.cpp", "-o", root / "lib64/libascendcl.so"], check=True)
    bisheng = root / "bin/bisheng"
    bisheng.write_text(
        f"#!{sys.executable} -S\nimport sys\nsys.path.insert(0, {str(_HERE.parent.parent)!r})\n"
        f"from pathlib import Path\nfrom support.cann.bisheng import main\nsys.exit(main(Path({str(root)!r})))\n"
    )
    bisheng.chmod(0o755)
    (root / "include").symlink_to(acl_headers)
    (root / "lib64/cmake").mkdir()
    (root / "lib64/cmake/asc").symlink_to(_HERE / "cmake")
    (root / "set_env.sh").write_text(
        f"export ASCEND_HOME_PATH={shlex.quote(str(root))}\n"
        'export CMAKE_PREFIX_PATH="$ASCEND_HOME_PATH/lib64/cmake" LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64"\n'
    )
    return root


class StandIn:
    """The runtime that this process has loaded from `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.library = ctypes.CDLL(str(root / "lib64/libascendcl.so"))
        self.library.stand_in_count.restype = ctypes.c_int64
        self.library.stand_in_adopt.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

    def fail(self, function: str, status: int, after: int = 0) -> None:
        """Makes an ACL function, or "launch", fail from `after` calls on."""
        self.library.stand_in_fail(function.encode(), status, after)

    def mend(self) -> None:
        self.library.stand_in_mend()

    def count(self, what: str) -> int:
        """The calls of a function so far, or one of the figures that ascendcl.cpp keeps, such as "bytes up"."""
        return self.library.stand_in_count(what.encode())

    def held(self) -> dict[str, int]:
        """Whatever has not been released."""
        kinds = ("live allocations", "live streams", "live devices", "initialised")
        return {kind: count for kind in kinds if (count := self.count(kind))}
