"""Where PyPTO and NumPy give a line different meanings, code that was written for PyPTO gets PyPTO's."""

import sys
from types import FrameType

_PLUMBING = ("ptoc.frontend.", "ptoc.experimental", "functools")


def is_pypto_code() -> bool:
    """Whether the calling file knows this package as `pypto`, under `pto-run` or by `import ptoc as pypto`."""
    frame: FrameType | None = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
    while frame is not None and str(frame.f_globals.get("__name__")).startswith(_PLUMBING):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("pypto") is sys.modules["ptoc"]
