"""Refuses an allocation that the host has no room for. Linux would grant it, and kill the process when it is used."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Final

from ptoc.dialects.pto.types import round_up
from ptoc.errors import PtoError

_CACHE_LINE: Final = 64
_UNCHECKED_BYTES: Final = 64 << 20
"""Filling more than this takes far longer than asking the system."""
_CGROUP_LIMITS: Final = {"": "sys/fs/cgroup/{}/memory.max", "memory": "sys/fs/cgroup/memory/{}/memory.limit_in_bytes"}
"""By controller: version 2, then version 1."""


def aligned(size: int) -> int:
    """`size` bytes, rounded up to whole cache lines."""
    return round_up(size, _CACHE_LINE)


@contextmanager
def allocating(size: int, purpose: str) -> Generator[None]:
    """Goes around the allocation of `size` bytes."""
    needs = f"there is not enough memory for {purpose}: it takes {size >> 20:,} MiB"
    if size > _UNCHECKED_BYTES and size > (available := available_bytes()):
        raise PtoError(f"{needs}, and {max(available, 0) >> 20:,} MiB are available")
    try:
        yield
    except (MemoryError, OSError):
        raise PtoError(needs) from None


def available_bytes(root: Path = Path("/")) -> int:
    """What this process can still use, of the machine and of its container."""
    try:
        free = _total(root / "proc/meminfo", "MemAvailable|SwapFree")
        used = _total(root / "proc/self/status", "RssAnon")
        return min([free, *(limit - used for limit in _cgroup_limits(root))])
    except OSError:  # not Linux
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _total(path: Path, fields: str) -> int:
    return sum(int(kib) << 10 for kib in re.findall(rf"^(?:{fields}):\s*(\d+)", path.read_text(), re.MULTILINE))


def _cgroup_limits(root: Path) -> Iterator[int]:
    for controller, name in re.findall(r"^\d+:(memory|):/(.*)", (root / "proc/self/cgroup").read_text(), re.MULTILINE):
        for group in (PurePosixPath(name), *PurePosixPath(name).parents):
            with suppress(OSError, ValueError):  # a group that is hidden from us, or has no limit
                yield int((root / _CGROUP_LIMITS[controller].format(group)).read_text())
