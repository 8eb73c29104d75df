"""Binds the operands of loads, stores and scalar accesses."""

from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.elements.primitives import Add, Maximum, Minimum
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Layout, Space, tile_of
from ptoc.runtime import scalars
from ptoc.runtime.simulator import costs
from ptoc.runtime.simulator.core import CoreState, Work
from ptoc.runtime.simulator.global_memory import GlobalView, element_at, window_elements
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.tile_memory import Array, Cells, Region, to_block_ends
from ptoc.runtime.simulator.vector import UFUNCS, nothing

_STORE_KINDS: dict[Function | None, AccessKind] = {
    None: AccessKind.WRITE,
    Add(): AccessKind.ADD,
    Maximum(): AccessKind.MAX,
    Minimum(): AccessKind.MIN,
}


def load(op: pto.TLoadOp, state: CoreState, view: GlobalView, region: Region) -> Work:
    if not region.rows or not region.cols:
        return nothing(op)
    tile = tile_of(op.tile)
    source = window_elements(op, view, tile_of(op.tile), (region.rows, region.cols))
    # A chip's copy overwrites each row up to the end of its last block.
    dst, blocks = state.tiles.cells(op, tile, region), state.tiles.cells(op, tile, to_block_ends(tile, region))

    def perform() -> None:
        if blocks.values.shape != dst.values.shape:
            blocks.poison()
        dst.values[...] = state.global_memory.load(source).view(dst.values.dtype)
        dst.undefined[...] = 0

    cost = costs.of_copies(costs.rates_of(op), (Space.GM, tile.space), [source.footprint])
    return Work(
        op,
        perform,
        cost,
        MemoryAccess(op, AccessKind.WRITE, blocks.footprint),
        MemoryAccess(op, AccessKind.READ, source.footprint),
    )


def store(op: pto.TStoreOp, state: CoreState, region: Region, view: GlobalView, strict: bool) -> Work:
    if not region.rows or not region.cols:
        return nothing(op)
    source = state.tiles.cells(op, tile_of(op.tile), region)
    dst = window_elements(op, view, tile_of(op.tile), (region.rows, region.cols))

    def perform() -> None:
        if strict and source.undefined.any():
            row, col = np.argwhere(source.undefined)[0]
            raise error_at(op, f"{op.name} stores an undefined value, from element ({row}, {col}) of its tile")
        values = source.values
        if (combination := op.combination) is not None:
            values = UFUNCS[combination](values, dst.array.view(values.dtype))
        state.global_memory.store(op, dst, values.view(dst.array.dtype))

    cost = costs.of_copies(costs.rates_of(op), (source.footprint.space, Space.GM), [dst.footprint])
    written = MemoryAccess(op, _STORE_KINDS[op.combination], dst.footprint)
    return Work(op, perform, cost, MemoryAccess(op, AccessKind.READ, source.footprint), written)


def load_scalar(op: pto.LoadScalarOp, state: CoreState, pointer: GlobalView, offset: int) -> Work:
    source = element_at(op, pointer, offset)
    dtype = pto.pointer_of(op.memory).element.numpy
    return Work(
        op,
        lambda: _as_scalar(op, state.global_memory.load(source).view(dtype)),
        costs.of_scalar_accesses(costs.rates_of(op)),
        MemoryAccess(op, AccessKind.READ, source.footprint),
    )


def get_value(op: pto.TGetValOp, state: CoreState, region: Region, offset: int) -> Work:
    cell = _cell(op, state, region, offset)
    read = MemoryAccess(op, AccessKind.READ, cell.footprint)
    return Work(op, lambda: _as_scalar(op, cell.values), costs.of_scalar_accesses(costs.rates_of(op)), read)


def set_value(op: pto.TSetValOp, state: CoreState, offset: int, value: Any, region: Region) -> Work:
    cell = _cell(op, state, region, offset)

    def perform() -> None:
        cell.values[...] = np.asarray(value).astype(cell.values.dtype)
        cell.undefined[...] = 0

    return Work(
        op, perform, costs.of_scalar_accesses(costs.rates_of(op)), MemoryAccess(op, AccessKind.WRITE, cell.footprint)
    )


def _cell(op: pto.TGetValOp | pto.TSetValOp, state: CoreState, region: Region, offset: int) -> Cells:
    tile = tile_of(op.memory)
    lines, length = tile.shape if tile.layout is Layout.ROW_MAJOR else tile.shape[::-1]
    count = (lines - 1) * region.pitch // tile.element.size + length
    if not 0 <= offset < count:
        raise error_at(op, f"{op.name} is out of bounds: it touches element {offset} of a tile that has {count}")
    cell = Region(region.address + offset * tile.element.size, 0, 1, 1, region.bounds)
    return state.tiles.cells(op, tile, cell, aligned=False)


def _as_scalar(op: pto.TGetValOp | pto.LoadScalarOp, cell: Array) -> Any:
    return scalar_of(cell[0, 0], op.result.type)


def scalar_of(value: Any, type: Attribute) -> Any:
    """`value` in the evaluator's form, in which an integer has no signedness."""
    element = ElementType.find(type)
    return scalars.scalar(value, type if element is None else element.signless)
