"""The caller's buffers, and the pointers and views into them."""

import math
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Tile
from ptoc.dialects.pto.handles import ViewRef, rows_and_columns
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES, Space
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.tile_memory import Array, Loan


@dataclass(frozen=True, eq=False)
class GlobalArray:
    name: str
    data: Array
    """Flat, as unsigned integers: a copy moves bits."""
    address: int
    """The host address, so that arguments which overlap on the host overlap here too."""
    loan: Loan | None = None
    """If the view into it is an entry of a queue."""

    @staticmethod
    def of(name: str, array: Array) -> "GlobalArray":
        return GlobalArray(name, array.view(f"u{array.itemsize}"), array.ctypes.data)


GlobalView: TypeAlias = ViewRef[GlobalArray, int]
"""A view or a pointer."""


class Elements(NamedTuple):
    """Some elements of a buffer."""

    array: Array
    footprint: Footprint


def element_at(op: Operation, pointer: GlobalView, offset: int) -> Elements:
    return _lines(op, pointer.base, pointer.offset + offset, 1, 1, 0)


def window_elements(op: Operation, view: GlobalView, tile: Tile, shape: tuple[int, int]) -> Elements:
    """The top-left `shape` of a window, indexed like `tile`."""
    (outer, (width, across)), by_rows = rows_and_columns(view.axes, tile), tile.is_row_major
    height = math.prod(max(size, 0) for size, _ in outer)
    if height < shape[0] or width < shape[1]:
        raise error_at(
            op,
            f"{op.name} is out of bounds: it moves {shape[0]}x{shape[1]} elements, but its window is {height}x{width}",
        )
    (count, pitch), (length, step) = ((shape[0], outer[-1][1]), (shape[1], across))[:: 1 if by_rows else -1]
    has_gap = count == 1 or 0 <= (pitch - length) * view.base.data.itemsize <= MAX_COPY_GAP_BYTES
    if shape[0] > outer[-1][0] or 1 not in (length, step) or not has_gap:
        raise error_at(
            op,
            f"{op.name} cannot run on the chip: a copy moves contiguous lines that follow each other, "
            f"but this window has the strides {[axis.stride for axis in view.axes]}",
        )
    array, footprint = _lines(op, view.base, view.offset, count, length, pitch if count > 1 else 0)
    return Elements(array if by_rows else array.T, footprint)


def all_elements(op: Operation, view: GlobalView) -> Elements:
    """A whole window, with its own axes. The footprint goes from its first element to its last."""
    if any(size <= 0 or stride < 0 for size, stride in view.axes):
        raise error_at(op, f"{op.name} needs windows that are not empty, and have no negative stride")
    span, footprint = _lines(op, view.base, view.offset, 1, 1 + sum((n - 1) * stride for n, stride in view.axes), 0)
    sizes, strides = zip(*view.axes, strict=True)
    return Elements(np.ndarray(sizes, span.dtype, span, 0, [stride * span.itemsize for stride in strides]), footprint)


def lines_at(op: Operation, pointer: GlobalView, byte: int, size: int, shape: tuple[int, int], pitch: int) -> Elements:
    """Rows of elements of `size` bytes, whatever the pointer's own type, that start `byte` bytes past it."""
    name, data, address = pointer.base.name, pointer.base.data, pointer.base.address
    first, rest = divmod(pointer.offset * data.itemsize + byte, size)
    retyped = np.ndarray(((data.nbytes - rest) // size,), f"u{size}", data, rest)
    return _lines(op, GlobalArray(name, retyped, address + rest), first, *shape, pitch)


def _lines(op: Operation, buffer: GlobalArray, first: int, count: int, length: int, pitch: int) -> Elements:
    size, last = buffer.data.itemsize, first + (count - 1) * pitch + length - 1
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
        self._buffers: list[GlobalArray] = []
        self._overwritten: list[tuple[Elements, Array]] = []

    @contextmanager
    def holding(self, buffers: list[GlobalArray]) -> Generator[None]:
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
