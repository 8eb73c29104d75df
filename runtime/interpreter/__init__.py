"""The `interp` target: executes lowered loops with NumPy, and checks every access."""

from ptoc.runtime.interpreter.loops import Interpreter
from ptoc.runtime.interpreter.strict import ZeroDivisorError

__all__ = ["Interpreter", "ZeroDivisorError"]
