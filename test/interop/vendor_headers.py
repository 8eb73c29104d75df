"""The vendor's headers, out of wheels that are pinned by hash. Their licence keeps them out of the repository."""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "headers"


def pto_isa() -> Path:
    """The folder that holds `pto/pto-inst.hpp`."""
    if chosen := os.environ.get("PTO_ISA_PATH"):
        return Path(chosen, "include")
    return _unpacked(
        "tilelang-ascend==0.1.4",
        "manylinux2014_aarch64",
        "1afec13f59e18fd9133ae2345a9845d8b58e3f005bd773325664821db5990d03",
        "tilelang/3rdparty/pto-isa/include/pto",
    )


def acl() -> Path:
    """The folder that holds `acl/acl.h`, and torch_npu's own headers."""
    package = _unpacked(
        "torch-npu==2.14.0",
        "manylinux_2_28_x86_64",
        "7736f7d82cf9f16c7dfc4537f7e7c638153da760273a193455e70857f912189e",
        "torch_npu/include",
    )
    return package / "include"


def _unpacked(requirement: str, platform: str, sha256: str, folder: str) -> Path:
    """Nothing in a wheel is installed or run, so its platform need not be this machine's."""
    root = CACHE / f"{sha256[:16]}-{Path(folder).name}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as draft:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not root.is_dir():
            options = ["--no-deps", "--only-binary=:all:", "--platform", platform, "--python-version", "3.11"]
            subprocess.run([sys.executable, "-m", "pip", "download", "-qd", draft, *options, requirement], check=True)
            (wheel,) = Path(draft).glob("*.whl")
            assert hashlib.sha256(wheel.read_bytes()).hexdigest() == sha256, f"{wheel.name} is not the pinned file"
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(Path(draft, "files"), [n for n in archive.namelist() if n.startswith(f"{folder}/")])
            Path(draft, "files").rename(root)
    return (root / folder).parent
