"""A core's tile memory, and the handles that point into it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Tile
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


@dataclass
class TileHandle:
    region: Region


class Cells(NamedTuple):
    """Some elements of tile memory."""

    values: Array
    undefined: Array
    """An unsigned integer for each element, in which the bits that hold no defined value are set."""
    footprint: Footprint

    def poison(self) -> None:
        self.values.view(self.undefined.dtype)[...] = self.undefined[...] = np.iinfo(self.undefined.dtype).max


class TileMemory:
    """The bytes of one core. Cores run one after another, so they can all use the same."""

    def __init__(self, size: int) -> None:
        self._values = np.empty(size, np.uint8)
        self._undefined = np.empty(size, np.uint8)

    def reset(self) -> None:
        self._values[...] = self._undefined[...] = POISON

    def cells(self, op: Operation, tile: Tile, region: Region, *, aligned: bool = True) -> Cells:
        """The elements of `region`, which is not empty, indexed by row and column."""
        size = tile.element.size
        lines, length = (region.rows, region.cols) if tile.is_row_major else (region.cols, region.rows)
        footprint = Footprint.of(region.address, length * size, lines, region.pitch)
        if footprint.low < 0 or footprint.high > len(self._values):
            raise error_at(
                op,
                f"{op.name} is out of bounds: it touches bytes {footprint.low}..{footprint.high - 1} of tile memory, "
                f"which has {len(self._values)}",
            )
        if aligned and (region.address % BLOCK_BYTES or (lines > 1 and region.pitch % BLOCK_BYTES)):
            raise error_at(
                op,
                f"{op.name} is misaligned: rows must start at multiples of {BLOCK_BYTES} bytes, "
                f"found address {region.address} and pitch {region.pitch}",
            )
        strides = (region.pitch, size) if tile.is_row_major else (size, region.pitch)
        shape = region.rows, region.cols
        return Cells(
            np.ndarray(shape, tile.element.numpy, self._values, region.address, strides),
            np.ndarray(shape, f"u{size}", self._undefined, region.address, strides),
            footprint,
        )


def to_block_ends(tile: Tile, region: Region) -> Region:
    """`region` with each of its lines extended to a whole number of blocks."""
    lanes = BLOCK_BYTES // tile.element.size
    if tile.is_row_major:
        return region._replace(cols=region.cols + -region.cols % lanes)
    return region._replace(rows=region.rows + -region.rows % lanes)
