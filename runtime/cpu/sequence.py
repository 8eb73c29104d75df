"""Launches many kernels with one call from Python. Their arrays lie in buffers whose addresses each call gives."""

from collections.abc import Callable, Sequence
from ctypes import PYFUNCTYPE, Structure, byref, c_int32, c_int64, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptoc.llvm_text import I32, I64, PTR, VOID, Function, Module
from ptoc.runtime.cpu.executor import NativeExecutor
from ptoc.runtime.cpu.machine import Library
from ptoc.runtime.cpu.pool import thread_count
from ptoc.runtime.cpu.records import Record, word
from ptoc.runtime.memory import aligned

_WORKSPACE, _NO_ADDRESS = -2, -1
_RunAll = PYFUNCTYPE(c_int32, c_void_p, c_int64, c_void_p, c_void_p, c_int64, c_void_p)


class Region(NamedTuple):
    """Stands for an array that starts `offset` bytes into a buffer, and spans `size` elements."""

    offset: int
    size: int
    nbytes: int


class _Stage(Structure):
    _fields_ = [("launcher", c_void_p), ("function", c_void_p), ("blocks", c_int64), ("frame", c_int64)]


class RelocatableLaunch:
    """The `arguments` are integers, regions and, for the workspaces, arrays of which only the size counts."""

    def __init__(self, executor: NativeExecutor, functions: Sequence[str], arguments: Sequence[Any], blocks: int):
        self.executor, self.workspace_bytes = executor, 0
        words: list[tuple[int, int]] = []
        for position, argument in enumerate(arguments):
            if isinstance(argument, int):
                words.append((argument, _NO_ADDRESS))
            elif isinstance(argument, Region):
                words += (argument.offset, position), (argument.size, _NO_ADDRESS)
            else:
                words += (self.workspace_bytes, _WORKSPACE), (argument.size, _NO_ADDRESS)
                self.workspace_bytes += aligned(argument.nbytes)
        self.words = np.array(words, np.int64)
        """Each word of the frame, and the argument whose buffer's address is to be added to it."""
        stages = [(executor.launcher(blocks), executor.address(function), blocks, 0) for function in functions]
        self.stages = np.array(stages, np.int64).reshape(-1, len(_Stage._fields_))


def buffer_table(buffers: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """For a `LaunchSequence`, from the number of the buffer that holds each array of each launch."""
    width = max(map(len, buffers))
    return np.array([[*row, *[_NO_ADDRESS] * (width - len(row)), _WORKSPACE, _NO_ADDRESS] for row in buffers], np.int64)


class LaunchSequence:
    def __init__(self, launches: Sequence[RelocatableLaunch], buffers: NDArray[np.int64]) -> None:
        self._launches, numbers = launches, np.arange(len(launches))
        self.workspace_bytes = max(launch.workspace_bytes for launch in launches)
        lengths = np.array([len(launch.words) for launch in launches])
        self._words, arguments = np.concatenate([launch.words for launch in launches]).T
        self._buffers = buffers[numbers.repeat(lengths), arguments]
        self._launch_of_stage = numbers.repeat([len(launch.stages) for launch in launches])
        self._stages = np.concatenate([launch.stages for launch in launches])
        self._stages[:, -1] = (lengths.cumsum() - lengths)[self._launch_of_stage]
        self._state, self._run_all = launches[0].executor.pool.state, _run_all(launches[0].executor.compile)[0]

    def run(self, buffers: Sequence[int], workspace: int) -> None:
        """Takes addresses. All launches share the workspace."""
        frames, stages, failed = (
            self._words + np.array([*buffers, workspace, 0])[self._buffers],
            self._stages,
            c_int64(),
        )
        if status := self._run_all(
            stages.ctypes.data, len(stages), frames.ctypes.data, self._state, thread_count(), byref(failed)
        ):
            self._launches[int(self._launch_of_stage[failed.value])].executor.fail(status)


@cache
def _run_all(compile: Callable[[str], bytes]) -> tuple[Callable[..., int], Library]:
    """run_all(stages, count, frames, pool, threads, failed): the status of the first stage that fails, or 0."""
    code = Function(module := Module(), "run_all", I32, [PTR, I64, PTR, PTR, I64, PTR])
    stages, count, frames, pool, threads, failed = code.parameters
    thread, done = code.call(PTR, "PyEval_SaveThread"), code.block("done", [I32])
    with code.loop(0, count) as loop:
        stage = Record(_Stage, stages).element(loop.index)
        failed.store(loop.index)
        launch = (pool, stage["function"], word(frames, stage["frame"]), stage["blocks"], threads)
        status = code.call(I32, stage["launcher"], *launch)
        code.leave_if(status.ne(0), done, status)
    code.jump(done, code.constant(0, I32))
    (status,) = code.enter(done)
    code.call(VOID, "PyEval_RestoreThread", thread)
    code.ret(status)
    library = Library(compile(str(module)))
    return _RunAll(library.address("run_all")), library
