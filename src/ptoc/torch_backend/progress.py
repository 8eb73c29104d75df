"""Shows on a terminal what a long compile is doing."""

import sys
import threading
import time
from types import TracebackType
from typing import Final

_PATIENCE: Final = 2.0
"""In seconds. A compile that ends sooner shows nothing."""
_INTERVAL: Final = 0.25
_CLEAR: Final = "\r\x1b[K"


class Progress:
    """One line on standard error, which shows `activity` and is wiped at the end."""

    def __init__(self, activity: str) -> None:
        self.activity, self._stream = activity, sys.stderr
        self._ended, self._thread = threading.Event(), threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> "Progress":
        if self._stream is not None and self._stream.isatty():  # pyright: ignore[reportUnnecessaryComparison]
            self._thread.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._ended.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        start = time.monotonic()
        if self._ended.wait(_PATIENCE):
            return
        while True:
            print(
                f"{_CLEAR}ptoc: {self.activity} ({time.monotonic() - start:.0f} s)",
                end="",
                file=self._stream,
                flush=True,
            )
            if self._ended.wait(_INTERVAL):
                print(_CLEAR, end="", file=self._stream, flush=True)
                return
