"""Where a kernel's prints go on the host targets, and how they look."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptoc.dialects.printouts import BOOLS, INLINE, SCALAR, Printout, pieces_of
from ptoc.errors import PtoError

Probe = Callable[[int, Sequence[Any]], object]
"""Takes the number of a probe, and its numbers or its one array. That is the kernel's own memory."""


class Listener(NamedTuple):
    write: Callable[[str], object]
    probe: Probe | None = None


_LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Generator[None]:
    """Takes what kernels print, which otherwise goes to `sys.stdout`."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


@contextmanager
def held_back(probe: Probe | None = None) -> Generator[None]:
    """For a trial run, which the real one follows. What it prints is shown only if it fails."""
    texts: list[str] = []
    try:
        with listening(Listener(texts.append, probe)):
            yield
    except PtoError:
        show(Printout("".join(texts).replace("%", "%%")))
        raise


def show(printout: Printout, *values: Any) -> None:
    """Prints the numbers for a format, or one array of any type that has the size of the printout's elements."""
    listener = _LISTENER.get() or Listener(partial(print, end=""))
    if not isinstance(printout.what, str):
        array = values[0].view(printout.what.numpy)
        array = array != 0 if BOOLS in printout.marks else array
        values = (array.reshape(()) if SCALAR in printout.marks and array.size == 1 else array,)
    if printout.probe is not None:
        if listener.probe is not None:
            listener.probe(printout.probe, values)
    elif isinstance(printout.what, str):
        listener.write(_formatted(printout.what, values))
    else:
        listener.write(str(values[0]) + "\n" * (INLINE not in printout.marks))


def show_flat(printout: Printout, *arguments: Any) -> None:
    """`show`, with the arguments of a function of loops that prints."""
    if isinstance(printout.what, str):
        return show(printout, *arguments)
    memory, offset, *numbers = arguments
    show(printout, strided(printout, memory, offset, numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]))


def strided(
    printout: Printout, memory: NDArray[Any], offset: int, sizes: Sequence[int], strides: Sequence[int]
) -> NDArray[Any]:
    """A view of the flat `memory`. A probe's may leave it, as the window of a load may: only its corner is read."""
    if min(sizes) <= 0:
        return np.empty([max(size, 0) for size in sizes], memory.dtype)
    if printout.probe is not None and not 0 <= offset < len(memory):
        return np.empty([0] * len(sizes), memory.dtype)
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    first, last = (offset + sum(extreme(reach, 0) for reach in reaches) for extreme in (min, max))
    if printout.probe is None and (first < 0 or last >= len(memory)):
        message = f"pto.tprint is out of bounds: it touches elements {first}..{last} of a buffer of {len(memory)}"
        raise PtoError(message, printout.location)
    words, size = memory.view(f"u{memory.itemsize}"), memory.itemsize
    steps = [stride * size * (count > 1) for count, stride in zip(sizes, strides, strict=True)]
    return np.lib.stride_tricks.as_strided(words[offset:], sizes, steps)


def _formatted(format: str, numbers: Sequence[Any]) -> str:
    remaining, parts = iter(numbers), list[str]()
    for piece in pieces_of(format):
        if isinstance(piece, str):
            parts.append(piece)
        else:
            number = (float if piece.takes_float else int)(next(remaining))
            parts.append(f"%{piece.flags}{piece.letter}" % (number % 2**64 if piece.is_unsigned else number))
    return "".join(parts)
