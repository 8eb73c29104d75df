"""Where PyPTO and NumPy give a line different meanings, code that was written for PyPTO gets PyPTO's."""

import sys

from ptoc.frontend.tracing.positions import user_frame


def is_pypto_code() -> bool:
    """Whether the user's code knows this package as `pypto`, by `import ptoc as pypto` or under `pto-run`."""
    names = {} if (frame := user_frame()) is None else frame.f_globals
    return sys.modules["ptoc"] in (sys.modules.get("pypto"), names.get("pypto"))
