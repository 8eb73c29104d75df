"""How large an input may be. Each limit is far above real use, and keeps a refusal quick."""

import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

MAX_TEXT_BYTES = 32 << 20
MAX_NESTING = 100
MAX_RANK = 8

_FRAMES_PER_LEVEL = 40

_lock = threading.Lock()
_found: list[int] = []


@contextmanager
def room_to_nest() -> Generator[None]:
    """Lets code that recurses over regions reach `MAX_NESTING`, which Python's default stack depth does not."""
    with _lock:
        # The limit is the whole process's, so the last thread to leave restores what the first one found.
        _found.append(_found[0] if _found else sys.getrecursionlimit())
        sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_NESTING * _FRAMES_PER_LEVEL))
    try:
        yield
    finally:
        with _lock:
            before = _found.pop()
            if not _found:
                sys.setrecursionlimit(before)
