"""Runs a compiled module that prints. Its code calls back into Python for each print."""

import ctypes
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from ctypes import CFUNCTYPE, c_char_p, c_double, c_int32, c_int64, c_void_p
from itertools import product
from typing import Any

import numpy as np

from ptoc.dialects.printouts import Printout, conversions_of
from ptoc.errors import Note
from ptoc.runtime.cpu.executor import NativeExecutor, pack_frame
from ptoc.runtime.cpu.interrupts import INTERRUPTED, POLL
from ptoc.runtime.printing import show_flat

_Launcher = CFUNCTYPE(c_int32, c_char_p, c_int64, c_int64)


class _Run(threading.Event):
    """It is set once the kernel should stop."""

    fault: BaseException | None = None


_RUN: ContextVar[_Run] = ContextVar("run")


class PrintingExecutor(NativeExecutor):
    """Runs the blocks one after another, so that the output has one order.

    They get a thread of their own: ctypes would swallow a `KeyboardInterrupt` that is raised as a callback begins.
    """

    is_repeatable = False

    def __init__(
        self,
        code: bytes,
        checks: Sequence[Note],
        compile: Callable[[str], bytes],
        printouts: Mapping[str, tuple[Printout, int]],
    ) -> None:
        self._callbacks = {name: _callback(*each) for name, each in printouts.items()}
        self._callbacks[POLL] = CFUNCTYPE(c_int32)(lambda: INTERRUPTED * _RUN.get().is_set())
        addresses = {name: ctypes.cast(each, c_void_p).value or 0 for name, each in self._callbacks.items()}
        super().__init__(code, checks, compile, imports=addresses)

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        return 1

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int) -> None:
        launchers, frame, run = [_Launcher(self.address(name)) for name in functions], pack_frame(arguments), _Run()

        def launch_all() -> int:
            _RUN.set(run)
            for launcher, block in product(launchers, range(blocks)):
                if (status := int(launcher(frame, block, blocks))) or run.is_set():
                    return status
            return 0

        with ThreadPoolExecutor(1) as thread:
            try:
                status = thread.submit(copy_context().run, launch_all).result()
            finally:
                run.set()
        if run.fault is not None:
            raise run.fault
        if status:
            self.fail(status)


def _callback(printout: Printout, parameters: int) -> Any:
    what = printout.what

    def call(*arguments: Any) -> None:
        if (run := _RUN.get()).is_set():
            return
        try:
            if not isinstance(what, str):
                address, length, *numbers = arguments
                memory = (ctypes.c_char * (length * what.size)).from_address(address or 0) if length else b""
                arguments = np.frombuffer(memory, f"u{what.size}"), *numbers
            show_flat(printout, *arguments)
        except BaseException as fault:
            run.fault = fault
            run.set()

    if isinstance(what, str):
        return CFUNCTYPE(None, *(c_double if each.takes_float else c_int64 for each in conversions_of(what)))(call)
    return CFUNCTYPE(None, c_void_p, *[c_int64] * parameters)(call)
