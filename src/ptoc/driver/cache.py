"""The disk cache. It holds native code, so only its owner may write to it, and each entry is checked as it is read.

A cache that is corrupt, full, read-only or not private costs time and nothing else.
"""

import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Final

MAX_BYTES: Final = 256 << 20

_DIGEST_BYTES: Final = hashlib.sha256().digest_size
_DEPENDENCIES: Final = ("xdsl", "llvmlite", "numpy", "ml_dtypes")


class Cache:
    """Entries in a folder of their own, of which the least recently used go once they exceed `max_bytes`."""

    def __init__(self, folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self._folder, self._max_bytes = folder, max_bytes

    def remembered(self, key: Sequence[str], make: Callable[[], bytes]) -> bytes:
        """What `make` gave for `key` before, in this installation; else what it gives now."""
        name = hashlib.sha256(repr([_installation(), *key]).encode(errors="backslashreplace")).hexdigest()
        with suppress(OSError):
            if (found := self._read(name)) is not None:
                return found
        made = make()
        with suppress(OSError):
            self._write(name, made)
        return made

    def _read(self, name: str) -> bytes | None:
        path = self._folder / name
        # The file is judged once it is open, so that nobody can swap it in between.
        with open(
            path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as stream:
            if not (self._is_folder_private() and _is_private(os.fstat(stream.fileno()), stat.S_ISREG)):
                return None
            data = stream.read()
        digest, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
        if digest != _digest(name, content):
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def _write(self, name: str, content: bytes) -> None:
        for folder in (*reversed(self._folder.parents), self._folder):
            if not folder.is_dir():
                folder.mkdir(0o700, exist_ok=True)
        if not self._is_folder_private():
            return
        draft = self._folder / f"{name}.{secrets.token_hex(8)}"
        try:
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
                stream.write(_digest(name, content) + content)
            os.replace(draft, self._folder / name)
        finally:
            draft.unlink(missing_ok=True)
        self._trim()

    def _is_folder_private(self) -> bool:
        return _is_private(self._folder.lstat(), stat.S_ISDIR)

    def _trim(self) -> None:
        room = self._max_bytes
        for _, size, path in sorted(self._entries(), reverse=True):
            room -= size
            if room < 0:
                Path(path).unlink(missing_ok=True)

    def _entries(self) -> Iterator[tuple[int, int, str]]:
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):  # another process is trimming too
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISREG(status.st_mode):
                    yield status.st_mtime_ns, status.st_size, entry.path


def remembered(key: Sequence[str], make: Callable[[], bytes]) -> bytes:
    """`Cache.remembered`, in the user's cache."""
    return _users_cache().remembered(key, make)


def chosen_cache() -> Cache:
    """The one that the environment names now."""
    chosen = os.environ.get("PTOC_CACHE_DIR")
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    # A subfolder, because trimming must never reach the user's own files.
    return Cache(Path(os.path.expanduser(chosen or f"{usual}/ptoc"), "ptoc-objects").absolute())


_users_cache = cache(chosen_cache)


def _is_private(status: os.stat_result, has_kind: Callable[[int], bool]) -> bool:
    return has_kind(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


@cache
def _installation() -> str:
    """Stands for the versions of Python, ptoc and its dependencies, and changes with any edit of ptoc's source."""
    origins = [spec.origin for name in _DEPENDENCIES if (spec := find_spec(name)) is not None and spec.origin]
    sources = _sources(os.path.dirname(os.path.dirname(__file__)))
    stamps = [(path, (status := os.stat(path)).st_mtime_ns, status.st_size) for path in sorted([*origins, *sources])]
    return hashlib.sha256(repr([sys.version, stamps]).encode(errors="backslashreplace")).hexdigest()


def _sources(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)
