"""Runs the entries of a compiled module."""

import struct
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_int64
from typing import Any

from ptoc.dialects.checks import failed_index_symbol
from ptoc.errors import Note, PtoError
from ptoc.runtime.cpu.interrupts import POLL
from ptoc.runtime.cpu.machine import Library, Machine
from ptoc.runtime.cpu.pool import Pool, thread_count
from ptoc.runtime.executor import failure

_OUT_OF_MEMORY = -1

_BYTES_PER_BLOCK = 256 << 10
"""Handing a smaller share to another thread takes about as long as doing it."""
_BRIEF_BYTES = 32 << 10
_BLOCKS_PER_THREAD = 32
"""Many, so that a thread which starts late holds up little, and a launch can start on what the last one left cached."""


class NativeExecutor:
    """`code` is an object file of the LLVM emitter's output, and `checks` explain its statuses.

    `compile` turns LLVM IR into an object file for the host. It is given the runtime's own code, which a caller
    may wish to cache. `is_bounded` says that the code goes over each tile a fixed number of times.
    `is_unordered` says that nobody can see in which order the blocks run, even on one thread.
    """

    is_repeatable = True
    """Whether native code may launch it with no call of `run`."""

    def __init__(
        self,
        code: bytes,
        checks: Sequence[Note] = (),
        compile: Callable[[str], bytes] | None = None,
        is_bounded: bool = False,
        is_unordered: bool = False,
        imports: Mapping[str, int] | None = None,
    ):
        self.compile = compile or Machine.host().compile
        self.pool = Pool.shared(self.compile)
        self._library = Library(code, {POLL: self.pool.poll, **(imports or {})})
        self._checks, self._is_bounded, self._is_unordered = checks, is_bounded, is_unordered
        self._addresses: dict[str, int] = {}

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int) -> None:
        frame = pack_frame(arguments)
        for function in functions:
            if status := self.pool.run(self.launcher(blocks), self.address(function), frame, blocks):
                self.fail(status)

    def launcher(self, blocks: int) -> int:
        """The pool's function that runs so many blocks."""
        return self.pool.alternate if self._is_unordered and blocks > 1 else self.pool.launch

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        threads, shares = thread_count(), min(_bytes_of(arguments) // _BYTES_PER_BLOCK, at_most)
        if shares < 2:
            return 1
        return shares if shares < threads else min(shares // threads, _BLOCKS_PER_THREAD) * threads

    def is_brief(self, arguments: Sequence[Any], blocks: int) -> bool:
        """Whether a launch is over so soon that giving up the GIL would be much of its cost."""
        return self._is_bounded and blocks == 1 and _bytes_of(arguments) <= _BRIEF_BYTES

    def address(self, function: str) -> int:
        if function not in self._addresses:
            self._addresses[function] = self._library.address(f"launch.{function}")
        return self._addresses[function]

    def fail(self, status: int, sources: Mapping[str, str] | None = None) -> None:
        if status == _OUT_OF_MEMORY:
            raise PtoError("there is not enough memory for the kernel's tiles")
        error = failure(status, self._checks, lambda: self._failed_index(status))
        error.sources.update(sources or {})
        raise error

    def _failed_index(self, status: int) -> list[int]:
        return list((c_int64 * 2).from_address(self._library.address(failed_index_symbol(status))))


def _bytes_of(arguments: Sequence[Any]) -> int:
    return sum(each.nbytes for each in arguments if not isinstance(each, int | float))


def pack_frame(arguments: Sequence[Any]) -> bytes:
    """A word for a number, and two for an array: its address and its length."""
    return b"".join(
        struct.pack("q", each)
        if isinstance(each, int)
        else struct.pack("d", each)
        if isinstance(each, float)
        else struct.pack("Qq", each.ctypes.data, each.size)
        for each in arguments
    )
