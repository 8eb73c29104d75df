"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ptoc.errors import PtoError


@contextmanager
def replacing(path: Path | str) -> Generator[BinaryIO]:
    """A stream whose contents become the file `path` only if the block ends without an error."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".ptoc-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PtoError(f"cannot write '{path}': {error.strerror}") from None
