"""Binds the operands of the instructions that count, gather, scatter and transpose, and checks indices from data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.checks import INDEX_ATTRIBUTE, INDEX_FAULT, UNSIGNED_ATTRIBUTE, index_details
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import tile_of
from ptoc.errors import PtoError
from ptoc.runtime.simulator import calls, costs
from ptoc.runtime.simulator.core import Work
from ptoc.runtime.simulator.tile_memory import Array, Cells, Region, TileMemory
from ptoc.runtime.simulator.timing import Cost
from ptoc.runtime.simulator.vector import Elementwise, VectorOp, nothing


def index_error(op: Operation, name: str, index: int, limit: int) -> PtoError:
    return error_at(op, f"'{name}' {INDEX_FAULT}{index_details(index, limit)}")


def _check(op: Operation, name: str, indices: Array, limit: int) -> None:
    """Like the loops, it reports the index that is largest when read as unsigned."""
    worst = int(indices.flat[np.argmax(indices.view(f"u{indices.itemsize}"))])
    if not 0 <= worst < limit:
        raise index_error(op, name, worst, limit)


class Clamp(Elementwise):
    """A `tmins` that brings indices into range, or the `tcvt` to 32 bits before it. It stops where it would have to."""

    def bind(self, operands: Sequence[Any]) -> Work:
        op, work, dst = self._op, super().bind(operands), operands[-1]
        name = op.attributes[INDEX_ATTRIBUTE]
        if not dst.rows or not dst.cols or not isinstance(name, StringAttr):
            return work
        indices = self._memory.cells(op, tile_of(op.ins[0]), operands[0]._replace(rows=dst.rows, cols=dst.cols)).values
        indices = indices.view(f"u{indices.itemsize}") if UNSIGNED_ATTRIBUTE in op.attributes else indices
        clamp = work.perform

        def perform() -> object:
            if len(op.ins) > 1:
                _check(op, name.data, indices, int(np.frombuffer(operands[1], np.int32)[0]) + 1)
            elif (too_wide := indices[indices != indices.astype(np.int32)]).size:
                _check(op, name.data, too_wide, 0)
            return clamp()

        work.perform = perform
        return work


class Rearranging(VectorOp):
    """Each method binds one instruction."""

    def __init__(self, op: pto.TileOp, memory: TileMemory) -> None:
        super().__init__(op, memory, strict=False)

    def count(self, step: int, operands: Sequence[Any]) -> Work:
        if not operands[-1].cols:
            return nothing(self._op)
        dst = self._cells(operands, -1, 1, operands[-1].cols)
        start = np.frombuffer(operands[0], dst.values.dtype)

        def compute() -> None:
            dst.values[...], dst.undefined[...] = start + (np.arange(dst.values.size) * step).astype(start.dtype), 0

        return self._work(operands, compute, self._cost(calls.of_count(self._op, step, operands[-1])), [], dst)

    def gather(self, name: str, operands: Sequence[Any]) -> Work:
        _, _, rows, cols, _ = operands[-1]
        if not rows or not cols:
            return nothing(self._op)
        source = self._cells(operands, 0, *tile_of(self._op.ins[0]).shape)
        indices, dst = (self._cells(operands, position, rows, cols) for position in (1, -1))

        def pick(elements: Array) -> Array:
            _check(self._op, name, indices.values, elements.size)
            return elements.take(indices.values)

        cost = self._cost(calls.of_gather(self._op, operands))
        return self._moving(operands, pick, cost, [source, indices], dst)

    def gather_pattern(self, pattern: pto.MaskPattern, operands: Sequence[Any]) -> Work:
        rows, cols = operands[0].rows, operands[-1].cols
        if not rows:
            return nothing(self._op)
        source, dst = self._cells(operands, 0, rows, cols * pattern.step), self._cells(operands, -1, rows, cols)
        cost = self._cost(calls.of_gather_pattern(self._op, operands[0]))
        return self._moving(operands, lambda all: all[:, pattern.first :: pattern.step], cost, [source], dst)

    def scatter(self, name: str, operands: Sequence[Any]) -> Work:
        _, _, rows, cols, _ = operands[0]
        if not rows or not cols:
            return nothing(self._op)
        source, indices = (self._cells(operands, position, rows, cols) for position in (0, 1))
        dst = self._cells(operands, -1, *tile_of(self._op.dst).shape)

        def place(elements: Array) -> Array:
            _check(self._op, name, indices.values, dst.values.size)
            result = np.zeros(dst.values.shape, elements.dtype)
            result.put(indices.values, elements)  # in order, so the last duplicate wins
            return result

        cost = costs.of_scalar_accesses(costs.rates_of(self._op), 3 * rows * cols)
        return self._moving(operands, place, cost, [source, indices], dst)

    def transpose(self, operands: Sequence[Any]) -> Work:
        rows, cols = tile_of(self._op.ins[0]).shape
        source, dst = self._cells(operands, 0, rows, cols), self._cells(operands, -1, cols, rows)
        cost = self._cost(calls.of_transpose(self._op, operands[0]))
        return self._moving(operands, np.transpose, cost, [source], dst)

    def _cells(self, operands: Sequence[Region], position: int, rows: int, cols: int) -> Cells:
        tile = tile_of(self._op.operands[position])
        return self._memory.cells(self._op, tile, operands[position]._replace(rows=rows, cols=cols))

    def _moving(
        self, operands: Sequence[Any], move: Callable[[Array], Array], cost: Cost, read: Sequence[Cells], dst: Cells
    ) -> Work:
        """The bits of the first operand, and which of them are undefined, go the same way."""
        bits = dst.undefined.dtype

        def compute() -> None:
            dst.values.view(bits)[...] = move(read[0].values.view(bits))
            dst.undefined[...] = move(read[0].undefined)

        return self._work(operands, compute, cost, [(cells, False) for cells in read], dst)
