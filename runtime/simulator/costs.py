"""Modelled cycles, from the figures that the vendor publishes for A2. None are published for A5, which uses these."""

from typing import NamedTuple

from ptoc.dialects.elements import ElementType, Function, primitives
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import BLOCK_BYTES, BOX_ROWS, REPEAT_BYTES, Space
from ptoc.dialects.pto.types import in_blocks
from ptoc.runtime.simulator.footprint import Footprint

CLOCK_HZ = 1.85e9
LOAD_BYTES_PER_CYCLE = 100.9 * 2**30 / CLOCK_HZ
STORE_BYTES_PER_CYCLE = 188.46 * 2**30 / CLOCK_HZ
MAT_LOAD_BYTES_PER_CYCLE = 135 * 2**30 / CLOCK_HZ
MAT_FILL_BYTES_PER_CYCLE = 256
"""Not published; this is the fastest that anything reads that memory."""
ACC_STORE_ELEMENTS_PER_CYCLE = 70 * 2**30 / CLOCK_HZ / 2
"""The vendor's model charges two bytes for an element of any type."""
SCALAR_ACCESS_CYCLES = 1.0
"""Not published; this is a lower bound, and scalar arithmetic is taken to be free."""


class VectorCost(NamedTuple):
    start: int
    per_repeat: int
    end: int

    def cycles(self, widest: Footprint) -> float:
        """For one instruction over the operand with the widest elements."""
        return self.start + self.per_repeat * len(widest.starts) * -(-widest.length // REPEAT_BYTES) + self.end


SIMPLE = VectorCost(14, 1, 18)
ROW_REDUCTION = SIMPLE._replace(per_repeat=7)
GATHER = SIMPLE._replace(per_repeat=8)
"""Not published. This takes one cycle for each block of offsets, and ignores conflicts between banks."""
TRANSPOSE = SIMPLE._replace(per_repeat=2)
"""Not published. This takes the elements to be moved twice, as the PTO-ISA library does on A3."""
_BY_FUNCTION: dict[Function, VectorCost] = {
    primitives.Mul(): VectorCost(13, 2, 19),
    primitives.Div(): VectorCost(13, 8, 25),
    primitives.Exp(): VectorCost(13, 4, 24),
    primitives.Log(): VectorCost(13, 4, 24),  # documented to have the throughput of exp
    primitives.Sqrt(): VectorCost(14, 2, 25),
}


def cost_of(function: Function) -> VectorCost:
    return _BY_FUNCTION.get(function, SIMPLE)


def row_reduction_cycles(function: Function, rows: int, row_bytes: int) -> float:
    """Each row's repeats are combined into one, which one more instruction reduces to a number."""
    further_repeats = -(-row_bytes // REPEAT_BYTES) - 1
    last_step = ROW_REDUCTION.start + ROW_REDUCTION.per_repeat * rows + ROW_REDUCTION.end
    return last_step + cost_of(function).per_repeat * rows * further_repeats


def sorting_cycles(records: int) -> float:
    """Both the sort of runs and the merge have a published throughput of two records in a cycle."""
    return SIMPLE.start + records / 2 + SIMPLE.end


def copy_cycles(moved: Footprint, bytes_per_cycle: float) -> float:
    """A copy moves whole blocks."""
    return len(moved.starts) * in_blocks(moved.length) / bytes_per_cycle


def move_cycles(route: tuple[Space, Space], written: Footprint, chip: Chip) -> float:
    """For a move between the cube's memories, or into boxes in vector memory."""
    if route == (Space.VEC, Space.VEC):
        return SIMPLE.cycles(written)
    rates = {
        Space.LEFT: 256,
        Space.RIGHT: chip.right_bytes_per_cycle,
        Space.BIAS: 32 * 2**30 / CLOCK_HZ,
        Space.SCALING: 32 * 2**30 / CLOCK_HZ,
    }
    return copy_cycles(written, rates.get(route[1], 128 * 2**30 / CLOCK_HZ))


def matmul_cycles(m: int, k: int, n: int, element: ElementType, chip: Chip) -> float:
    boxes = -(-m // BOX_ROWS) * -(-n // BOX_ROWS) * -(-k * element.size // BLOCK_BYTES)
    return 6 + boxes * (chip.f32_passes if element is ElementType.F32 else 1)
