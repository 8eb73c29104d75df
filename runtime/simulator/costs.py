"""What each kind of work costs on the chip that runs an op. The figures are in `dialects/pto/chips/rates.py`."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto import Space, arch_of, tile_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.rates import Rates
from ptoc.dialects.pto.hardware import BLOCK_BYTES, BOX_ROWS, REPEAT_BYTES
from ptoc.dialects.pto.types import in_blocks
from ptoc.runtime.simulator.calls import Call
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.shared_memory import Traffic
from ptoc.runtime.simulator.timing import Cost

_CONFLICT_CYCLES = 2
"""The least that a repeat takes if it has a bank conflict."""
_MAT_BYTES_PER_CYCLE = 256
"""To `left`. A fill has no published rate, and is given this one, the fastest at which anything uses that memory."""
_MATMUL_START_CYCLES = 6


def rates_of(op: Operation) -> Rates:
    return chip_of(arch_of(op)).rates


def of_calls(rates: Rates, calls: Iterable[Call], computed_bytes: int = 0) -> Cost:
    """`computed_bytes` are those of the widest operand, if the calls do arithmetic."""
    return Cost(sum(_cycles(rates, call) for call in calls), arithmetic=computed_bytes / REPEAT_BYTES)


def _cycles(rates: Rates, call: Call) -> float:
    per_repeat, per_call = rates.of_call(call.name, call.element, call.mode)
    if rates.banks is not None and call.sources and per_repeat < _CONFLICT_CYCLES:
        per_repeat += (_CONFLICT_CYCLES - per_repeat) * rates.banks.conflicts(call.dst, call.sources, int(call.repeats))
    return call.times * (per_repeat * call.repeats + per_call + rates.ragged_cycles * call.is_ragged)


def of_scalar_accesses(rates: Rates, count: int = 1) -> Cost:
    return Cost(count * rates.scalar_access_cycles)


def of_copies(rates: Rates, route: tuple[Space, Space], parts: Sequence[Footprint], elements: int = 0) -> Cost:
    """A copy for each of some parts of global memory. A store from `acc` goes by its number of `elements`."""
    moved = 2 * elements if route[0] is Space.ACC else sum(map(_whole_blocks, parts))
    cycles = max(moved * rates.clock_hz / rates.copy_rates[route], len(parts) * rates.least_copy_cycles)
    return Cost(cycles, [Traffic(part, is_store=route[1] is Space.GM) for part in parts])


def of_move(op: pto.CubeMoveOp, written: Footprint) -> Cost:
    """Between the cube's memories, or into boxes in vector memory."""
    chip, moved = chip_of(arch_of(op)), _whole_blocks(written)
    if op.route == (Space.VEC, Space.VEC):
        source, dst = tile_of(op.source), tile_of(op.dst)
        times = 1 if source.is_boxed == dst.is_boxed else -(-dst.cols * dst.element.size // BLOCK_BYTES)
        return of_calls(chip.rates, [Call("Copy", dst.element, moved / REPEAT_BYTES / times, times)])
    per_cycle = {Space.LEFT: _MAT_BYTES_PER_CYCLE, Space.RIGHT: chip.right_bytes_per_cycle}.get(op.route[1])
    return Cost(moved / (per_cycle or chip.rates.copy_rates[op.route] / chip.rates.clock_hz))


def of_copy_to_cores(op: Operation, route: tuple[Space, Space], written: Iterable[Footprint]) -> Cost:
    """Straight into the memory of other cores of the group."""
    rates = rates_of(op)
    return Cost(sum(map(_whole_blocks, written)) * rates.clock_hz / rates.copy_rates[route])


def of_fill(parts: Iterable[Footprint]) -> Cost:
    return Cost(sum(map(_whole_blocks, parts)) / _MAT_BYTES_PER_CYCLE)


def of_product(op: pto.MatmulOp, m: int, k: int, n: int) -> Cost:
    element = tile_of(op.left).element
    passes = chip_of(arch_of(op)).f32_passes if element is F32 else 1
    boxes = -(-m // BOX_ROWS) * -(-n // BOX_ROWS) * -(-k * element.size // BLOCK_BYTES)
    at_peak = m * n * k * element.size / (BOX_ROWS * BOX_ROWS * BLOCK_BYTES)
    return Cost(_MATMUL_START_CYCLES + boxes * passes, arithmetic=at_peak * passes)


def _whole_blocks(moved: Footprint) -> int:
    return len(moved.starts) * in_blocks(moved.length)
