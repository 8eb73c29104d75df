"""The caller's buffers, and the pointers and views into them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.tile_memory import Array


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    data: Array
    """Flat, as unsigned integers: a copy moves bits."""
    address: int
    """Its real one, so that arguments which overlap do so here too."""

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
    """Some elements of a buffer, as `array[index]`."""

    array: Array
    index: Array | tuple[()]
    footprint: Footprint


def element_at(op: Operation, pointer: Pointer) -> Elements:
    return _rectangle(op, pointer, (1, 1), (0, 1))


def window_elements(op: Operation, view: View, rank: int, shape: tuple[int, int]) -> Elements:
    """The top-left `shape` of a window, whose last axis is the columns and whose others flatten into rows."""
    axes = list(zip(view.sizes, view.strides, strict=True))
    while len(axes) > rank and axes[-1][0] == 1 and shape[1] != 1:
        axes.pop()
    if shape[1] == 1 < shape[0] and all(size == 1 for size, _ in axes[:-1]):
        axes.append((1, 1))  # a vector of global memory against a column
    (width, step), outer = axes[-1], [axis for axis in axes[:-1] if axis[0] != 1] or [(1, 0)]
    height = math.prod(max(size, 0) for size, _ in outer)
    if height < shape[0] or width < shape[1]:
        raise error_at(
            op,
            f"{op.name} is out of bounds: it moves {shape[0]}x{shape[1]} elements, but its window is {height}x{width}",
        )
    if shape[0] <= outer[-1][0]:
        return _rectangle(op, view.origin, shape, (outer[-1][1], step))
    position = np.unravel_index(np.arange(shape[0]), [size for size, _ in outer])
    rows = sum(index * stride for index, (_, stride) in zip(position, outer, strict=True))
    return _scattered(op, view.origin, np.add.outer(rows, np.arange(shape[1]) * step))


def _rectangle(op: Operation, origin: Pointer, shape: tuple[int, int], strides: tuple[int, int]) -> Elements:
    buffer, size = origin.buffer, origin.buffer.data.itemsize
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    _check_bounds(op, origin, sum(min(0, reach) for reach in reaches), sum(max(0, reach) for reach in reaches))
    for along, across in ((1, 0), (0, 1)):
        if strides[along] == 1 or shape[along] == 1:
            start, pitch = origin.offset * size, strides[across] * size
            steps = tuple(stride * size if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True))
            array = np.ndarray(shape, buffer.data.dtype, buffer.data, start, steps)
            return Elements(array, (), Footprint.of(buffer.address + start, shape[along] * size, shape[across], pitch))
    return _scattered(op, origin, np.add.outer(np.arange(shape[0]) * strides[0], np.arange(shape[1]) * strides[1]))


def _scattered(op: Operation, origin: Pointer, offsets: Array) -> Elements:
    _check_bounds(op, origin, int(offsets.min()), int(offsets.max()))
    buffer, index = origin.buffer, offsets + origin.offset
    starts = buffer.address + np.unique(index) * buffer.data.itemsize
    return Elements(buffer.data, index, Footprint(tuple(starts.tolist()), buffer.data.itemsize))


def _check_bounds(op: Operation, origin: Pointer, lowest: int, highest: int) -> None:
    first, last, buffer = origin.offset + lowest, origin.offset + highest, origin.buffer
    if first < 0 or last >= len(buffer.data):
        raise error_at(
            op,
            f"{op.name} is out of bounds: it touches elements {first}..{last} of {buffer.name}, "
            f"which has {len(buffer.data)}",
        )


class GlobalMemory:
    """The buffers of a launch. It remembers what it overwrites, so that a failed run can leave them as they were."""

    def __init__(self, buffers: list[Buffer]) -> None:
        self.bytes_loaded = self.bytes_stored = 0
        self._buffers = buffers
        self._overwritten: list[tuple[Elements, Array]] = []

    def load(self, elements: Elements) -> Array:
        values = elements.array[elements.index]
        self.bytes_loaded += values.nbytes
        return values

    def store(self, op: Operation, elements: Elements, values: Array) -> None:
        if not elements.array.flags.writeable:
            raise error_at(op, f"{op.name} writes to a read-only array")
        self._overwritten.append((elements, elements.array[elements.index].copy()))
        elements.array[elements.index] = values
        self.bytes_stored += values.nbytes

    def roll_back(self) -> None:
        while self._overwritten:
            elements, values = self._overwritten.pop()
            elements.array[elements.index] = values

    def name(self, span: range) -> str:
        buffer = next(b for b in self._buffers if b.address <= span.start < b.address + b.data.nbytes)
        return f"bytes {span.start - buffer.address}..{span.stop - 1 - buffer.address} of {buffer.name}"
