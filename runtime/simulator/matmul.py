"""Binds the operands of a matrix product, and reports a tile that the instruction would misread."""

from collections.abc import Sequence
from typing import Final

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import Phase, tile_of
from ptoc.dialects.pto.expectations import called
from ptoc.dialects.pto.hardware import MAX_MATMUL_EXTENT
from ptoc.dialects.pto.matmul import NOT_IN_PLACE, is_ordered_by_hardware
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator import costs
from ptoc.runtime.simulator.boxes import Rectangle, as_stored, packed_pitch, whole_boxes
from ptoc.runtime.simulator.core import Work
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.tile_memory import Array, Region, TileMemory
from ptoc.runtime.simulator.vector import nothing

_MOST_TERMS: Final = 1 << 18
"""NumPy's BLAS starts threads for more, and on a busy machine waits far longer for them than the product takes."""


def multiply(op: pto.MatmulOp, memory: TileMemory, operands: Sequence[Region]) -> Work:
    regions = {value: as_stored(tile_of(value), region) for value, region in zip(op.operands, operands, strict=True)}
    m, k, n = op.sizes(regions[op.left][2:4], regions[op.right][2:4])
    if not (m and k and n):
        return nothing(op)
    if max(m, k, n) > MAX_MATMUL_EXTENT:
        raise error_at(op, f"{op.name} has m = {m}, k = {k} and n = {n}, but the limit of each is {MAX_MATMUL_EXTENT}")
    if op.ACCUMULATES and operands[0].address != operands[-1].address:
        raise error_at(op, f"{op.name} {NOT_IN_PLACE}")

    def rectangle(value: SSAValue, shape: tuple[int, int]) -> Rectangle:
        return Rectangle(memory, op, tile_of(value), regions[value]._replace(rows=shape[0], cols=shape[1]))

    shapes = {op.left: ((m, k), "mk"), op.right: ((k, n), "kn"), op.dst: ((m, n), "mn")}
    for value, (shape, names) in shapes.items():
        _check_operand(op, value, regions[value], shape, names)
    left, right, dst = (rectangle(value, shape) for value, (shape, _) in shapes.items())
    boxes = rectangle(op.dst, whole_boxes(tile_of(op.dst), (m, n)))
    bias = None if op.bias is None else rectangle(op.bias, (1, n))
    start = dst if op.ACCUMULATES else bias
    element = tile_of(op.dst).element
    # Products of bytes and their sums are exact in f64, which NumPy multiplies far faster than integers.
    wide = np.float32 if element.is_float else np.float64

    def perform() -> None:
        for value in op.ins:
            check_packing(op, memory, value, regions[value])
        (a, undefined_a), (b, undefined_b) = left.read(), right.read()
        total = _product(a.astype(wide), b.astype(wide)).astype(element.numpy)
        undefined = np.logical_or.outer(undefined_a.any(1), undefined_b.any(0))
        if start is not None:
            first, undefined_first = start.read()
            total, undefined = total + first, undefined | undefined_first
        if boxes.shape != dst.shape:
            boxes.poison()
        dst.write(total, undefined)
        memory.writers[pto.Space.ACC, regions[op.dst].address] = op, regions[op.dst].pitch

    is_chained = is_ordered_by_hardware(m, n) or op.phase is not Phase.NONE
    written = MemoryAccess(op, AccessKind.CHAINED if is_chained else AccessKind.WRITE, boxes.footprint)
    reads = (MemoryAccess(op, AccessKind.READ, each.footprint) for each in (left, right, bias) if each is not None)
    return Work(op, perform, costs.of_product(op, m, k, n), *reads, written)


def _product(a: Array, b: Array) -> Array:
    rows = max(_MOST_TERMS // b.size, 1)
    return np.concatenate([a[top : top + rows] @ b for top in range(0, len(a), rows)])


def _check_operand(op: pto.MatmulOp, value: SSAValue, region: Region, shape: tuple[int, int], names: str) -> None:
    """The instruction has no pitch operands: it takes each tile to hold just the boxes that m, k and n need."""
    tile, name = tile_of(value), called(value, f"its {tile_of(value).space} tile")
    if any(needed > room for needed, room in zip(shape, whole_boxes(tile, tile.shape), strict=True)):
        found = f"{names[0]} = {shape[0]} and {names[1]} = {shape[1]}, but {name} is {tile.rows}x{tile.cols}"
        raise error_at(op, f"{op.name} is out of bounds: {found}")
    if value is op.left and tile.is_boxed == op.IS_GEMV and shape[1] * tile.element.size > pto.BLOCK_BYTES:
        remedy = "give it a single row" if op.IS_GEMV else "give it 16 rows, or use pto.tgemv"
        reading = "a plain row" if op.IS_GEMV else "boxes"
        raise HazardError(f"{op.name} misreads {name}, which it takes to be {reading}; {remedy}", location_of(op))
    if (value is op.dst and not tile.is_nz) or (
        value is op.right and (tile.has_contiguous_rows or not tile.is_row_major)
    ):
        layout = (
            "blayout=col_major and slayout=row_major" if value is op.dst else "blayout=row_major and slayout=col_major"
        )
        raise HazardError(f"{op.name} misreads {name}, which it takes to have {layout}", location_of(op))
    along = tile.is_row_major
    if tile.is_boxed and shape[not along] > tile.line_depth and (pitch := packed_pitch(tile, shape)) != region.pitch:
        what, size = "columns" if along else "rows", tile.element.size
        made = value.owner
        raise HazardError(
            f"{op.name} misreads {name}: with {names[along]} = {shape[along]} the instruction takes it to have "
            f"{pitch // size} {what}, but copies lay it out with {region.pitch // size}",
            location_of(op),
            [
                Note(
                    f"give it {pitch // size} {what}, or compact=1 and {shape[along]} valid {what}",
                    location_of(made) if isinstance(made, Operation) else None,
                )
            ],
        )


def check_packing(op: Operation, memory: TileMemory, value: SSAValue, region: Region) -> None:
    """A compact tile has to be read with the pitch that its valid shape gave it when it was written."""
    tile = tile_of(value)
    writer, pitch = memory.writers.get((tile.space, region.address), (op, region.pitch))
    if tile.compact == 1 and pitch != region.pitch and region[2:4][not tile.is_row_major] > tile.line_depth:
        what, size = "columns" if tile.is_row_major else "rows", tile.element.size
        raise HazardError(
            f"{op.name} misreads {called(value, 'a compact tile')}: it takes it to have {region.pitch // size} {what}",
            location_of(op),
            [Note(f"it was written here, with {pitch // size}", location_of(writer))],
        )
