"""A core's memories, and the handles that point into them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import BLOCK_BYTES, Memory, Space, Tile
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.footprint import Footprint

Array = np.ndarray[Any, Any]

POISON = 0xFF
"""What undefined bytes hold: a NaN in every float type."""


class Region(NamedTuple):
    """The valid part of a tile, as it is when an op is issued."""

    address: int
    pitch: int
    """In bytes."""
    rows: int
    cols: int
    bounds: range | None = None
    """The bytes of the tile that it is part of, if it may not leave them."""


@dataclass
class Loan:
    """A core's hold on an entry of a queue."""

    taken_by: Operation
    other_side: Callable[[], list[Note]]
    returned_by: Operation | None = None

    def check(self, user: Operation) -> None:
        if self.returned_by is not None:
            raise HazardError(
                f"use after {self.returned_by.name}: {user.name} uses an entry whose slot has been given up",
                location_of(user),
                [Note("it was given up here", location_of(self.returned_by)), *self.other_side()],
            )


@dataclass
class TileHandle:
    region: Region
    loan: Loan | None = None


class Cells(NamedTuple):
    """Some elements of tile memory."""

    values: Array
    undefined: Array
    """An unsigned integer for each element, in which the bits that hold no defined value are set."""
    footprint: Footprint

    def poison(self) -> None:
        self.values.view(self.undefined.dtype)[...] = self.undefined[...] = np.iinfo(self.undefined.dtype).max


class TileMemory:
    """The bytes of each of a core's memories."""

    def __init__(self, memories: Mapping[Space, Memory]) -> None:
        self._memories = memories
        self._bytes = {space: np.empty((2, memory.size), np.uint8) for space, memory in memories.items()}
        """The values, and the mask of their undefined bits."""
        self.writers: dict[tuple[Space, int], tuple[Operation, int]] = {}
        """The move or the product that last wrote a tile at each address, and the pitch that it used."""

    def reset(self) -> None:
        self.writers.clear()
        for contents in self._bytes.values():
            contents[...] = POISON

    def describe(self, space: Space, span: range) -> str:
        return f"bytes {span.start}..{span.stop - 1} of {self._memories[space].name}"

    def contents(self, op: Operation, footprint: Footprint, bounds: range | None) -> Array:
        """The values and the mask of the whole memory, once `footprint` is known to lie within it and `bounds`."""
        memory = self._memories[footprint.space]
        if footprint.low < 0 or footprint.high > memory.size:
            where = self.describe(footprint.space, range(footprint.low, footprint.high))
            raise error_at(op, f"{op.name} is out of bounds: it touches {where}, which has {memory.size}")
        if bounds is not None and not (footprint.low in bounds and footprint.high - 1 in bounds):
            first, last = footprint.low - bounds.start, footprint.high - 1 - bounds.start
            raise error_at(
                op, f"{op.name} is out of bounds: it touches bytes {first}..{last} of a tile that has {len(bounds)}"
            )
        return self._bytes[footprint.space]

    def cells(self, op: Operation, tile: Tile, region: Region, *, aligned: bool = True) -> Cells:
        """The elements of `region`, which is not empty, indexed by row and column."""
        size, memory = tile.element.size, self._memories[tile.space]
        lines, length = (region.rows, region.cols) if tile.is_row_major else (region.cols, region.rows)
        footprint = Footprint.of(tile.space, region.address, length * size, lines, region.pitch)
        contents = self.contents(op, footprint, region.bounds)
        if aligned and (region.address % BLOCK_BYTES or (lines > 1 and region.pitch % BLOCK_BYTES)):
            raise error_at(
                op,
                f"{op.name} is misaligned: rows must start at multiples of {BLOCK_BYTES} bytes, "
                f"found address {region.address} and pitch {region.pitch}",
            )
        strides = (region.pitch, size) if tile.is_row_major else (size, region.pitch)
        shape = region.rows, region.cols
        return Cells(
            np.ndarray(shape, tile.element.numpy, contents, region.address, strides),
            np.ndarray(shape, f"u{size}", contents, memory.size + region.address, strides),
            footprint,
        )


def to_block_ends(tile: Tile, region: Region) -> Region:
    """`region` with each of its lines extended to a whole number of blocks."""
    lanes = BLOCK_BYTES // tile.element.size
    if tile.is_row_major:
        return region._replace(cols=region.cols + -region.cols % lanes)
    return region._replace(rows=region.rows + -region.rows % lanes)
