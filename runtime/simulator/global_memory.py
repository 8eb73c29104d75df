"""The caller's buffers, and the pointers and views into them."""

import math
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES, Space
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.tile_memory import Array


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    data: Array
    """Flat, as unsigned integers: a copy moves bits."""
    address: int
    """The host address, so that arguments which overlap on the host overlap here too."""

    @staticmethod
    def of(name: str, array: Array) -> "Buffer":
        return Buffer(name, array.view(f"u{array.itemsize}"), array.ctypes.data)


class Pointer(NamedTuple):
    buffer: Buffer
    offset: int


class View(NamedTuple):
    origin: Pointer
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class Elements(NamedTuple):
    """Some elements of a buffer."""

    array: Array
    footprint: Footprint


def element_at(op: Operation, pointer: Pointer) -> Elements:
    return _lines(op, pointer, 1, 1, 0)


def window_elements(op: Operation, view: View, rank: int, shape: tuple[int, int], *, by_rows: bool) -> Elements:
    """The top-left `shape` of a window, whose last axis is the columns and whose others flatten into rows."""
    axes = list(zip(view.sizes, view.strides, strict=True))
    while len(axes) > rank and axes[-1][0] == 1 and shape[1] != 1:
        axes.pop()
    if shape[1] == 1 < shape[0] and all(size == 1 for size, _ in axes[:-1]):
        axes.append((1, 1))  # a vector of global memory against a column
    (width, across), outer = axes[-1], [axis for axis in axes[:-1] if axis[0] != 1] or [(1, 0)]
    height = math.prod(max(size, 0) for size, _ in outer)
    if height < shape[0] or width < shape[1]:
        raise error_at(
            op,
            f"{op.name} is out of bounds: it moves {shape[0]}x{shape[1]} elements, but its window is {height}x{width}",
        )
    (count, pitch), (length, step) = ((shape[0], outer[-1][1]), (shape[1], across))[:: 1 if by_rows else -1]
    has_gap = count == 1 or 0 <= (pitch - length) * view.origin.buffer.data.itemsize <= MAX_COPY_GAP_BYTES
    if shape[0] > outer[-1][0] or 1 not in (length, step) or not has_gap:
        raise error_at(
            op,
            f"{op.name} cannot run on the chip: a copy moves contiguous lines that follow each other, "
            f"but this window has the strides {list(view.strides)}",
        )
    array, footprint = _lines(op, view.origin, count, length, pitch if count > 1 else 0)
    return Elements(array if by_rows else array.T, footprint)


def _lines(op: Operation, origin: Pointer, count: int, length: int, pitch: int) -> Elements:
    buffer, size = origin.buffer, origin.buffer.data.itemsize
    first, last = origin.offset, origin.offset + (count - 1) * pitch + length - 1
    if first < 0 or last >= len(buffer.data):
        raise error_at(
            op,
            f"{op.name} is out of bounds: it touches elements {first}..{last} of {buffer.name}, "
            f"which has {len(buffer.data)}",
        )
    array = np.ndarray((count, length), buffer.data.dtype, buffer.data, first * size, (pitch * size, size))
    return Elements(array, Footprint.of(Space.GM, buffer.address + first * size, length * size, count, pitch * size))


class GlobalMemory:
    """The buffers of a launch. It remembers what it overwrites, so that a failed run can leave them as they were."""

    def __init__(self) -> None:
        self.bytes_loaded = self.bytes_stored = 0
        self._buffers: list[Buffer] = []
        self._overwritten: list[tuple[Elements, Array]] = []

    @contextmanager
    def holding(self, buffers: list[Buffer]) -> Generator[None]:
        """For the length of one run."""
        self._buffers, self.bytes_loaded, self.bytes_stored = buffers, 0, 0
        try:
            yield
        except BaseException:
            for elements, values in reversed(self._overwritten):
                elements.array[...] = values
            raise
        finally:
            self._buffers, self._overwritten = [], []

    def load(self, elements: Elements) -> Array:
        values = elements.array
        self.bytes_loaded += values.nbytes
        return values

    def store(self, op: Operation, elements: Elements, values: Array) -> None:
        if not elements.array.flags.writeable:
            raise error_at(op, f"{op.name} writes to a read-only array")
        self._overwritten.append((elements, elements.array.copy()))
        elements.array[...] = values
        self.bytes_stored += values.nbytes

    def describe(self, span: range) -> str:
        buffer = next(b for b in self._buffers if b.address <= span.start < b.address + b.data.nbytes)
        return f"bytes {span.start - buffer.address}..{span.stop - 1 - buffer.address} of {buffer.name}"
