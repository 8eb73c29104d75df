"""Picks the shapes of the cube's tiles, from the chip's memories and the sizes of a product."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import isqrt
from typing import Final, NamedTuple

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F32, SUM_TYPES
from ptoc.dialects.pto import BLOCK_BYTES, KernelKind, Space
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import BOX_ROWS
from ptoc.dialects.pto.types import round_up

_LONGEST_SIDE: Final = 256
_LONGEST_STEP_BYTES: Final = 256
_STEPS_IN_PANEL: Final = 4
_ROUTES: Final = (Space.GM, Space.MAT), (Space.ACC, Space.GM)


class Sizes(NamedTuple):
    """Of a batch of products. For a size that is not known yet, a likely one."""

    batch: int
    m: int
    k: int
    n: int


class SumShape(NamedTuple):
    """The tile of the result that stays in `acc` for all of k."""

    rows: int
    columns: int

    def band(self, blocks: int) -> int:
        """How many tiles high a patch of one tile for each block is, if it is to read the least of the factors."""
        return max(isqrt(blocks * self.columns // self.rows), 1)


class Depths(NamedTuple):
    """How far along k one product goes, and how far one load to `mat`."""

    step: int
    panel: int


def sum_shape(sizes: Sizes, elements: Sequence[ElementType], chip: Chip, blocks: int) -> SumShape:
    """The shape with which the busiest of `blocks` should finish first, for products of these types of factors."""
    element, rates = max(elements, key=lambda each: each.size), chip.rates
    load_rate, store_rate = (rates.copy_rates[route] / rates.clock_hz for route in _ROUTES)
    cube = chip.cores[KernelKind.CUBE]
    room = cube.memories[Space.ACC].budget // SUM_TYPES[element].size
    hbm_share = rates.hbm_rate / rates.clock_hz * blocks / cube.count
    fetching = max(sizes.m, sizes.n) * sizes.k * element.size / hbm_share

    def cycles(shape: SumShape) -> tuple[float, int]:
        rows, columns = min(shape.rows, sizes.m), min(shape.columns, sizes.n)
        tiles = sizes.batch * -(-sizes.m // rows) * -(-sizes.n // columns)
        boxes = shape.rows * shape.columns // BOX_ROWS**2 * sizes.k * element.size / BLOCK_BYTES
        multiplying = boxes * (chip.f32_passes if element is F32 else 1)
        loading = (rows + columns) * sizes.k * element.size / load_rate
        storing = len(elements) * rows * columns * 2 / store_rate
        has_two_buffers = 2 * shape.rows * shape.columns <= room
        busiest = max(loading, multiplying, storing) if has_two_buffers else max(loading, multiplying + storing)
        # Other cores compete for the same memory, so loads count a little even where they are hidden.
        return max(-(-tiles // blocks) * busiest, fetching) + tiles / blocks * loading / 4, -columns

    # The model does not know that copies favour rows of 512 bytes, so other lengths are only for a line of tiles.
    sharing = blocks if min(sizes.m, sizes.n) <= _LONGEST_SIDE else 1
    sides = (_sides(extent, max(map(_unit, elements)), sharing) for extent in (sizes.m, sizes.n))
    return min((SumShape(*shape) for shape in product(*sides) if shape[0] * shape[1] <= room), key=cycles)


def depths(shape: SumShape, k: int, element: ElementType, chip: Chip, *, has_bias: bool) -> Depths:
    """The largest that leave room for two buffers in each memory, and are of use for sums of `k` terms."""
    room = {space: memory.budget for space, memory in chip.cores[KernelKind.CUBE].memories.items()}
    room[Space.MAT] -= 2 * shape.columns * SUM_TYPES[element].size * has_bias
    fitting = min(room[Space.LEFT] // shape.rows, room[Space.RIGHT] // shape.columns) // 2
    step = min(1 << fitting.bit_length() - 1, _LONGEST_STEP_BYTES) // element.size
    step = min(step, round_up(k, _unit(element)))
    steps = room[Space.MAT] // (2 * (shape.rows + shape.columns) * step * element.size)
    return Depths(step, step * min(steps, _STEPS_IN_PANEL, -(-k // step)))


def _unit(element: ElementType) -> int:
    """The side of the squares that a move from `mat` can transpose."""
    return max(BOX_ROWS, BLOCK_BYTES // element.size)


def _sides(extent: int, unit: int, blocks: int) -> Iterator[int]:
    """Powers of two, each shortened so that the last tile is nearly full, and those that give all blocks as many."""
    counts = {-(-extent // (_LONGEST_SIDE >> halvings)) for halvings in range(5)}
    for count in sorted(counts | {round_up(min(counts), blocks)}):
        yield round_up(-(-extent // count), unit)
