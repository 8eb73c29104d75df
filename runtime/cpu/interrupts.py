"""Lets Python's signal handlers run during a long launch, so that Ctrl-C ends it.

Kernels and the pool call `POLL` now and then. No signal handler is replaced, so a launch ends exactly when Python code
in its place would: if it is on the main thread, and a handler raises.
"""

import threading
import time
from ctypes import Structure, c_int64, c_long, sizeof
from typing import Final

from ptoc.llvm_text import I32, I64, PTR, VOID, Function, Module, Value
from ptoc.runtime.cpu.records import Record

POLL: Final = "ptoc.poll"
"""poll(): 0 to go on, or else the status to return."""
STATE: Final = "ptoc.interrupts"
INTERRUPTED: Final = -2
"""The status of a launch whose caller has a Python exception set."""

_NANOSECONDS_BETWEEN_CHECKS: Final = 200_000_000
"""A check takes the GIL, for which a busy Python thread makes it wait 5 ms."""


class Interrupts(Structure):
    """`is_cancelled` tells the workers that the caller of the pool's launch was interrupted."""

    _fields_ = [("main_thread", c_int64), ("next_check", c_int64), ("is_cancelled", c_int64)]

    def reset(self) -> None:
        self.main_thread, self.is_cancelled = threading.main_thread().ident, False


class _Time(Structure):
    _fields_ = [("seconds", c_long), ("nanoseconds", c_long)]


def interrupts_in(code: Function) -> Record:
    return Record(Interrupts, code.external(STATE))


def emit_poll(module: Module) -> None:
    code = Function(module, POLL, I32, [])
    state = interrupts_in(code)
    with code.when(code.call(I64, "PyThread_get_thread_ident").ne(state["main_thread"])):
        is_worker = code.call(PTR, "PyGILState_GetThisThreadState").eq(0)
        code.ret(_status(is_worker & state.atomic_load("is_cancelled").ne(0)))
    clock = Record(_Time, code.stack(sizeof(_Time)))
    code.call(I32, "clock_gettime", code.constant(time.CLOCK_MONOTONIC, I32), clock.start)
    now = clock["seconds"] * 1_000_000_000 + clock["nanoseconds"]
    with code.when(now < state["next_check"]):
        code.ret(code.constant(0, I32))
    state["next_check"] = now + _NANOSECONDS_BETWEEN_CHECKS
    gil = code.call(I32, "PyGILState_Ensure")
    has_raised = code.call(I32, "PyErr_CheckSignals").ne(0)
    code.call(VOID, "PyGILState_Release", gil)
    code.ret(_status(has_raised))


def _status(is_interrupted: Value) -> Value:
    return is_interrupted.select(is_interrupted.code.constant(INTERRUPTED, I32), 0)
