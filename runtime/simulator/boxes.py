"""Reads and writes rectangles of tiles of any layout, boxed ones included."""

import operator
from collections.abc import Iterator
from itertools import product
from typing import Final

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Space, Tile
from ptoc.dialects.pto.handles import BoxAxis, Numbers, TileRef, box_axes, offset_of
from ptoc.dialects.pto.hardware import BOX_ROWS
from ptoc.dialects.pto.types import round_up
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.tile_memory import Array, Region, TileMemory

BYTES: Final = Numbers[int](operator.add, operator.mul, lambda _: 0, addresses_bytes=True)
_BOX_ALIGNED: Final = (Space.LEFT, Space.RIGHT, Space.ACC)


class Rectangle:
    """The elements of `region`, which is not empty. Its boxes make up as many as four strided arrays."""

    def __init__(self, memory: TileMemory, op: Operation, tile: Tile, region: Region) -> None:
        self.shape, self._dtype = (region.rows, region.cols), np.dtype(tile.element.numpy)
        size, depth = tile.element.size, tile.line_depth
        lines, length = self.shape if tile.is_row_major else self.shape[::-1]
        length = round_up(length, tile.grain[tile.is_row_major]) * depth * size
        self.footprint = Footprint.of(tile.space, region.address, length, -(-lines // depth), region.pitch * depth)
        step = BOX_ROWS * BLOCK_BYTES if tile.space in _BOX_ALIGNED else BLOCK_BYTES
        if region.address % step:
            found = f"a multiple of {step} bytes, found address {region.address}"
            raise error_at(op, f"{op.name} is misaligned: a tile in {tile.space} must start at {found}")
        contents = memory.contents(op, self.footprint, region.bounds)
        self._parts = [
            (
                (rows, columns),
                np.ndarray(
                    (2, *down, *across), f"u{size}", contents, region.address + top + left, (len(contents[0]), *a, *b)
                ),
            )
            for (rows, top, down, a), (columns, left, across, b) in product(
                *map(_runs, box_axes(BYTES, tile, region.pitch), self.shape)
            )
        ]

    def read(self) -> tuple[Array, Array]:
        """The values, and for each whether it is undefined."""
        both = np.empty((2, *self.shape), f"u{self._dtype.itemsize}")
        for where, part in self._parts:
            both[:, *where].reshape(part.shape)[...] = part
        return both[0].view(self._dtype), both[1] != 0

    def write(self, values: Array, undefined: Array | None = None) -> None:
        bits = np.broadcast_to(values.view(f"u{self._dtype.itemsize}"), self.shape)
        is_defined = undefined is None or not undefined.any()
        for where, part in self._parts:
            part[0] = bits[where].reshape(part.shape[1:])
            part[1] = 0
            if not is_defined and undefined is not None:
                part[1][undefined[where].reshape(part.shape[1:])] = np.iinfo(part.dtype).max

    def poison(self) -> None:
        for _, part in self._parts:
            part[...] = np.iinfo(part.dtype).max


def _runs(axis: BoxAxis[int], count: int) -> Iterator[tuple[slice, int, tuple[int, int], tuple[int, int]]]:
    """The whole periods of an axis and then the rest: their indices, first byte, shape and strides."""
    period = axis.period or count
    whole, rest = divmod(count, period)
    if whole:
        yield slice(whole * period), 0, (whole, period), (axis.outer, axis.inner)
    if rest:
        yield slice(whole * period, count), whole * axis.outer, (1, rest), (0, axis.inner)


def window_in(tile: Tile, region: Region, origin: tuple[int, int], shape: tuple[int, int]) -> Region:
    """`origin` is a multiple of the tile's grain."""
    address = offset_of(BYTES, tile, TileRef(region.address, region.pitch), *origin)
    return Region(address, region.pitch, *shape, region.bounds)


def whole_boxes(tile: Tile, shape: tuple[int, int]) -> tuple[int, int]:
    rows, columns = map(round_up, shape, tile.box_shape)
    return rows, columns


def packed_pitch(tile: Tile, shape: tuple[int, int]) -> int:
    """In bytes: the pitch at which the boxes that hold `shape` leave no gaps."""
    return whole_boxes(tile, shape)[tile.is_row_major] * tile.element.size


def as_stored(tile: Tile, region: Region) -> Region:
    """`region` with the pitch that copies use, which for a compact operand of a product follows its valid shape."""
    is_packed = tile.compact == 1 and tile.is_boxed and tile.space in _BOX_ALIGNED
    return region._replace(pitch=packed_pitch(tile, (region.rows, region.cols))) if is_packed else region
