"""How large an input may be. Each limit is far above real use, and keeps a refusal quick."""

import sys
from collections.abc import Generator
from contextlib import contextmanager

MAX_TEXT_BYTES = 32 << 20
MAX_NESTING = 100
MAX_RANK = 8

_FRAMES_PER_LEVEL = 40


@contextmanager
def room_to_nest() -> Generator[None]:
    """Lets code that recurses over regions reach `MAX_NESTING`, which Python's default stack depth does not."""
    before = sys.getrecursionlimit()
    needed = MAX_NESTING * _FRAMES_PER_LEVEL
    if before >= needed:
        yield
        return
    sys.setrecursionlimit(needed)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
