"""Binds the operands of a vector op: its values, the bytes that it touches and its cycles."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ptoc.dialects import pto
from ptoc.dialects.elements import Cast, ElementType, Function, arithmetic, primitives
from ptoc.dialects.elements.evaluation import evaluator
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Access, Space, arch_of, tile_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.runtime.simulator import calls, costs
from ptoc.runtime.simulator.calls import Call, Operand
from ptoc.runtime.simulator.core import Work
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.tile_memory import Array, Cells, Region, TileMemory, to_block_ends
from ptoc.runtime.simulator.timing import Cost
from ptoc.runtime.simulator.undefined import undefined_bits, wholly

Reader = Callable[[Array], Array]
"""Turns an operand's cells into an array that broadcasts to the op's region."""

UFUNCS: dict[Function, np.ufunc] = {
    primitives.Add(): np.add,
    primitives.Mul(): np.multiply,
    primitives.Maximum(): np.maximum,
    primitives.Minimum(): np.minimum,
}


def nothing(op: pto.PipeOp) -> Work:
    """The work of an op whose region is empty."""
    return Work(op, lambda: None, Cost(0))


class VectorOp:
    def __init__(self, op: pto.TileOp, memory: TileMemory, strict: bool) -> None:
        self._op, self._memory, self._strict = op, memory, strict
        self._scratch_at = None if op.scratch is None else op.form.index(Access.SCRATCH)

    def _work(
        self,
        operands: Sequence[Any],
        compute: Callable[[], None],
        cost: Cost,
        sources: Sequence[tuple[Cells, bool]],
        dst: Cells,
    ) -> Work:
        """`sources` says of each whether it may be exactly `dst`."""
        op = self._op
        scratch = self._scratch(operands)
        apart = [(dst, source) for source, in_place in sources if not (in_place and source.footprint == dst.footprint)]
        apart += [(cells, other) for cells in scratch for other in (dst, *(source for source, _ in sources))]
        for written, other in apart:
            if (shared := written.footprint.shared_with(other.footprint)) is not None:
                where = self._memory.describe(written.footprint.space, shared)
                raise error_at(op, f"{op.name} writes {where}, which overlap another of its operands")

        def perform() -> None:
            compute()
            for cells in scratch:
                cells.poison()

        reads = [MemoryAccess(op, AccessKind.READ, source.footprint) for source, _ in sources]
        writes = [MemoryAccess(op, AccessKind.WRITE, each.footprint) for each in (dst, *scratch)]
        return Work(op, perform, cost, *reads, *writes)

    def _cost(self, made: Iterable[Call], computed_bytes: int = 0) -> Cost:
        return costs.of_calls(costs.rates_of(self._op), made, computed_bytes)

    def _scratch(self, operands: Sequence[Any]) -> list[Cells]:
        if self._scratch_at is None:
            return []
        tile = tile_of(self._op.operands[self._scratch_at])
        whole = operands[self._scratch_at]._replace(rows=tile.rows, cols=tile.cols)
        return [self._memory.cells(self._op, tile, whole)]


class Elementwise(VectorOp):
    def __init__(self, op: pto.ElementwiseOp, memory: TileMemory, strict: bool) -> None:
        super().__init__(op, memory, strict)
        positions = [position for position, role in enumerate(op.form) if role is not Access.SCRATCH]
        self._inputs = [(position, access) for position, (_, access) in zip(positions, op.inputs(), strict=True)]
        self._region_at = positions[0] if op.writes_mask else len(op.ins)
        self._function, self._element, self._writes_mask = op.function, op.element, op.writes_mask
        self._elementwise, self._evaluate = op, evaluator(op.expression())
        if op.leeway is Leeway.INTRINSIC and chip_of(arch_of(op)).flushes_subnormals:
            self._evaluate = partial(_flushing, self._evaluate)

    def bind(self, operands: Sequence[Any]) -> Work:
        _, _, rows, cols, _ = operands[self._region_at]
        if not rows or not cols:
            return nothing(self._op)
        inputs = [self._input(position, access, operands[position], rows, cols) for position, access in self._inputs]
        if self._writes_mask:
            dst = self._mask(-1, operands[-1], rows, cols, whole_blocks=True)
        else:
            dst = self._memory.cells(self._op, tile_of(self._op.dst), operands[-1])

        def compute() -> None:
            values = [read(cells.values) for cells, read in inputs]
            result = self._evaluate(values)
            if self._strict:
                undefined = [read(cells.undefined) for cells, read in inputs]
                to = result.dtype if self._writes_mask else dst.undefined.dtype
                self._write(dst.undefined, undefined_bits(self._function, values, undefined, to), rows, cols)
            self._write(dst.values, result, rows, cols)

        sources = [
            (cells, access is Access.ELEMENT and self._op.may_overlap_source)
            for (cells, _), (_, access) in zip(inputs, self._inputs, strict=True)
            if access is not Access.SCALAR
        ]
        widest = max(cells.values.nbytes for cells in (dst, *(cells for cells, _ in sources)))
        is_arithmetic = not isinstance(self._function, Cast | arithmetic.Identity)
        tiles = [(-1, Access.MASK if self._writes_mask else Access.ELEMENT), *self._inputs]
        used = [Operand.of(self._op.operands[at], operands[at], how) for at, how in tiles if how is not Access.SCALAR]
        made = calls.of_elementwise(self._elementwise, operands[self._region_at], used)
        return self._work(operands, compute, self._cost(made, widest * is_arithmetic), sources, dst)

    def _write(self, cells: Array, result: Array, rows: int, cols: int) -> None:
        if not self._writes_mask:
            cells[...] = result
            return
        bits = np.ones((rows, cells.shape[1] * 8), bool)  # the spare bits are poison, in the values and their shadow
        bits[:, :cols] = result
        cells[...] = np.packbits(bits, axis=1, bitorder="little")

    def _input(self, position: int, access: Access, operand: Any, rows: int, cols: int) -> tuple[Cells, Reader]:
        if access is Access.SCALAR:
            bits = np.frombuffer(operand, f"u{self._element.size}").reshape(())
            return Cells(bits.view(self._element.numpy), np.zeros_like(bits), Footprint.of(Space.VEC, 0, 0)), _as_is
        if access is Access.MASK:
            mask = self._mask(position, operand, rows, cols)
            return mask, lambda packed: np.unpackbits(packed, axis=1, count=cols, bitorder="little").view(bool)
        tile = tile_of(self._op.operands[position])
        lanes = BLOCK_BYTES // tile.element.size
        shapes = {Access.PER_ROW: (rows, 1), Access.PER_COLUMN: (1, cols), Access.ROW_BLOCK: (rows, lanes)}
        height, width = shapes.get(access, (rows, cols))
        cells = self._memory.cells(self._op, tile, operand._replace(rows=height, cols=width))
        return cells, (lambda block: block[:, np.arange(cols) % lanes]) if access is Access.ROW_BLOCK else _as_is

    def _mask(self, position: int, region: Region, rows: int, cols: int, *, whole_blocks: bool = False) -> Cells:
        as_bytes = tile_of(self._op.operands[position]).replace(element=ElementType.U8)
        used = region._replace(rows=rows, cols=-(-cols // 8))
        return self._memory.cells(self._op, as_bytes, to_block_ends(as_bytes, used) if whole_blocks else used)


def _flushing(evaluate: Callable[[Sequence[Array]], Array], operands: Sequence[Array]) -> Array:
    return _flushed(evaluate([*map(_flushed, operands)]))


def _flushed(values: Array) -> Array:
    is_subnormal = abs(values) < np.finfo(values.dtype).smallest_normal
    return np.where(is_subnormal, np.copysign(np.zeros_like(values), values), values)


def _as_is(array: Array) -> Array:
    return array


class Reduction(VectorOp):
    def __init__(self, op: pto.ReductionOp, memory: TileMemory, strict: bool) -> None:
        super().__init__(op, memory, strict)
        self._reduction, self._function, self._axis = op, op.function, op.axis

    def bind(self, operands: Sequence[Any]) -> Work:
        op, axis, region, result = self._reduction, self._axis, operands[0], operands[-1]
        rows, cols = (region.rows, 1) if axis == 1 else (1, region.cols)
        if 0 in (rows, cols, *tile_of(op.dst).valid):
            return nothing(op)
        dst = self._memory.cells(op, tile_of(op.dst), result._replace(rows=rows, cols=cols))
        if 0 in (region.rows, region.cols):

            def fill() -> None:
                dst.values[...], dst.undefined[...] = identity_of(self._function, tile_of(op.dst).element), 0

            return self._work(operands, fill, self._cost(calls.of_reduction(op, region, result)), [], dst)
        source = self._memory.cells(op, tile_of(op.ins[0]), region)

        def compute() -> None:
            dst.values[...] = UFUNCS[self._function].reduce(source.values, axis, source.values.dtype, keepdims=True)
            if self._strict:
                dst.undefined[...] = wholly(source.undefined.any(axis, keepdims=True), dst.undefined.dtype)

        cost = self._cost(calls.of_reduction(op, region, result), source.values.nbytes - dst.values.nbytes)
        return self._work(operands, compute, cost, [(source, False)], dst)
