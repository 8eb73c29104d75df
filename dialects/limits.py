"""How large an input may be. Each limit is far above real use, and keeps a refusal quick."""

import gc
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

MAX_TEXT_BYTES = 32 << 20
MAX_NESTING = 100
MAX_RANK = 8
MAX_CONSTANT_ELEMENTS = 1 << 26
MAX_ALIAS_GROWTH = 1 << 20
"""Characters that the aliases within an alias may stand for."""

_FRAMES_PER_LEVEL = 40
_ALLOCATIONS_PER_COLLECTION = 100_000

_lock = threading.Lock()
_found: list[tuple[int, tuple[int, ...]]] = []


@contextmanager
def room_to_nest() -> Generator[None]:
    """Lets code that recurses over regions reach `MAX_NESTING`, which Python's default stack depth does not.

    It also makes the cycle collector run seldom, which would otherwise spend a fifth of the time on walking live IR.
    """
    with _lock:
        # The settings are the whole process's, so the last thread to leave restores what the first one found.
        _found.append(_found[0] if _found else (sys.getrecursionlimit(), gc.get_threshold()))
        sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_NESTING * _FRAMES_PER_LEVEL))
        if 0 < gc.get_threshold()[0] < _ALLOCATIONS_PER_COLLECTION:
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        with _lock:
            depth, thresholds = _found.pop()
            if not _found:
                sys.setrecursionlimit(depth)
                gc.set_threshold(*thresholds)
