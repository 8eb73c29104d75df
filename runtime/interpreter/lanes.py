"""Values that differ between the iterations of a parallel loop, and memory accesses through them.

All iterations of a nest of `scf.parallel` run at once, as lanes. A value is an array with one axis for each induction
variable of the nest, and an index that is affine in them stays a `Ramp`, so that an access is a strided view.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptoc.runtime.scalars import unboxed

Lanes: TypeAlias = NDArray[Any]


class OutOfBounds(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


@dataclass(slots=True)
class Ramp:
    """The index `start + sum(position * stride)` at each position of `shape`."""

    start: int
    strides: tuple[int, ...]
    shape: tuple[int, ...]

    __array_ufunc__: ClassVar[None] = None  # so that `array + ramp` comes here

    @staticmethod
    def along(axis: int, rank: int, indices: range) -> Ramp:
        strides = tuple(indices.step if other == axis else 0 for other in range(rank))
        return Ramp(indices.start, strides, tuple(len(indices) if other == axis else 1 for other in range(rank)))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, int):
            return Ramp(self.start + other, self.strides, self.shape)
        if not isinstance(other, Ramp):
            return self.array() + other
        strides = tuple(a + b for a, b in zip(self.strides, other.strides, strict=True))
        return Ramp(self.start + other.start, strides, tuple(map(max, self.shape, other.shape)))

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, int):
            return self.array() * spread(other)
        return Ramp(self.start * other, tuple(stride * other for stride in self.strides), self.shape)

    __radd__, __rmul__ = __add__, __mul__

    def array(self) -> Lanes:
        grid = np.indices(self.shape, np.int64, sparse=True)
        return sum((axis * stride for axis, stride in zip(grid, self.strides, strict=True)), np.array(self.start))

    def view(self, memory: Lanes) -> Lanes:
        spans = [stride * (size - 1) for stride, size in zip(self.strides, self.shape, strict=True)]
        _check(self.start + sum(s for s in spans if s < 0), self.start + sum(s for s in spans if s > 0), memory)
        size = memory.itemsize
        strides = [stride * size if span else 0 for stride, span in zip(self.strides, spans, strict=True)]
        return np.ndarray(self.shape, memory.dtype, memory.view(np.uint8), self.start * size, strides)


def spread(value: Any) -> Any:
    """`value` as scalar ops take it."""
    return value.array() if isinstance(value, Ramp) else value


def load(memory: Lanes, index: Any) -> Any:
    if isinstance(index, Ramp):
        return index.view(memory).copy()
    _check(*((index, index) if isinstance(index, int) else (int(np.min(index)), int(np.max(index)))), memory)
    return unboxed(memory[index])


def store(value: Any, memory: Lanes, index: Any) -> None:
    value = spread(value)
    if isinstance(index, Ramp) and np.broadcast_shapes(np.shape(value), index.shape) == index.shape:
        index.view(memory)[...] = value
        return
    if isinstance(index, int) and np.ndim(value) == 0:
        _check(index, index, memory)
        memory[index] = np.asarray(value, memory.dtype)
        return
    index, value = np.broadcast_arrays(spread(index), np.asarray(value, memory.dtype))
    _check(int(index.min()), int(index.max()), memory)
    memory[index] = value


def fold(combine: Callable[[Lanes, Lanes], Lanes], values: Lanes, axis: int) -> Lanes:
    """Combines `values` pairwise until `axis` has one element."""
    values = values.swapaxes(0, axis)
    while len(values) > 1:
        half = len(values) // 2
        pairs = combine(values[:half], values[half : 2 * half])
        values = np.concatenate([pairs, values[-1:]]) if len(values) % 2 else pairs
    return values.swapaxes(0, axis)


def _check(lowest: int, highest: int, memory: Lanes) -> None:
    if lowest < 0 or highest >= len(memory):
        raise OutOfBounds(lowest if lowest < 0 else highest)
