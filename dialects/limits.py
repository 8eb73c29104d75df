"""How large an input may be. Each limit is far above real use, and keeps a refusal quick."""

from collections.abc import Generator
from contextlib import contextmanager

from ptoc.errors import PtoError

MAX_TEXT_BYTES = 32 << 20
MAX_NESTING = 100
MAX_RANK = 8
MAX_INLINED_OPS = 10_000
"""That inlining adds. A few lines of calls can stand for any number, and each takes about a millisecond to compile."""
MAX_ALIAS_GROWTH = 1 << 20
"""Characters that the aliases within an alias may stand for."""


@contextmanager
def reporting_stack_overflow() -> Generator[None]:
    """For public entries: passes recurse over regions, and the recursion limit is the host program's to set."""
    try:
        yield
    except RecursionError:
        raise PtoError(
            "the kernel is nested too deeply for Python's stack: flatten it, or raise Python's recursion limit"
        ) from None
