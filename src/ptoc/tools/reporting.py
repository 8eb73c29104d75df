"""How the tools end: exit statuses, and errors without tracebacks."""

import atexit
import gc
import os
import sys
from collections.abc import Callable

from ptoc.errors import PtoError

SUCCESS, FAULT, WRONG_CALL = 0, 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class UsageError(PtoError):
    """A wrong call of a tool, as opposed to a fault in its input."""


def run_tool(body: Callable[[], int | None]) -> int:
    """Runs a tool's work and returns its exit status."""
    atexit.register(gc.freeze)  # a last search for cycles would take a tenth of a short run
    try:
        status = body()
        sys.stdout.flush()
    except PtoError as error:
        print(error, file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError) else FAULT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
        return FAULT
    except OSError as error:
        subject = f" '{error.filename}'" if error.filename else ""
        print(f"error: {error.strerror or error}{subject}", file=sys.stderr)
        return FAULT
    return status or SUCCESS
