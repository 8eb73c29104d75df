"""How the tools end: exit statuses, errors without tracebacks, and output that is whole or absent."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ptoc.errors import PtoError

SUCCESS, FAULT, WRONG_CALL = 0, 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class UsageError(PtoError):
    """A wrong call of a tool, as opposed to a fault in its input."""


def run_tool(body: Callable[[], int | None]) -> int:
    """Runs a tool's work and returns its exit status."""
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


@contextmanager
def replacing(path: Path | str) -> Generator[BinaryIO]:
    """A stream whose contents become the file `path` only if the block ends without an error."""
    try:
        target = Path(path)
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".ptoc-")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                yield stream
            os.chmod(draft, stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o666 & ~_umask())
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PtoError(f"cannot write '{path}': {error.strerror}") from None


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
