"""Binds the operands of the instructions that sort, merge, and find the position of an extreme."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.hardware import MAX_MERGED_RECORDS, MAX_REPEATS
from ptoc.dialects.pto.sorts import MERGE_WAYS, RECORD_BYTES, RUN_LENGTH
from ptoc.runtime.simulator import calls
from ptoc.runtime.simulator.calls import Call
from ptoc.runtime.simulator.core import Work
from ptoc.runtime.simulator.tile_memory import Array, Cells, Region, TileMemory, to_block_ends
from ptoc.runtime.simulator.undefined import wholly
from ptoc.runtime.simulator.vector import VectorOp, nothing


class _Ordering(VectorOp):
    def _cells(self, position: int, region: Region, cols: int | None = None) -> Cells:
        region = region if cols is None else region._replace(rows=1, cols=cols)
        return self._memory.cells(self._op, tile_of(self._op.operands[position]), region)

    def _sorting(self, name: str, records: int) -> Call:
        return Call(name, tile_of(self._op.dst).element, records / RUN_LENGTH)

    def _checked(self, scores: Array) -> Array:
        """What a chip does with the other scores is not known, so there is nothing to model."""
        if np.isnan(scores).any() or np.signbit(scores[scores == 0]).any():
            hint = "; each list has to be in descending order" * isinstance(self._op, pto.TMrgSortOp)
            raise error_at(self._op, f"{self._op.name} gives the chip's instruction a NaN or -0 to order{hint}")
        return scores


class Sort(_Ordering):
    def bind(self, operands: Sequence[Any]) -> Work:
        op, count = self._op, operands[0].cols
        if not count:
            return nothing(op)
        if count % RUN_LENGTH:
            raise error_at(op, f"{op.name} gives the chip's instruction {count} scores, which are not whole runs")
        scores, indices = (self._cells(position, operands[position], count) for position in range(2))
        dst = self._cells(-1, operands[-1], count * RECORD_BYTES // scores.values.itemsize)

        def compute() -> None:
            order = _order_within_rows(-self._checked(scores.values).reshape(-1, RUN_LENGTH))
            for field, source in enumerate((scores, indices)):
                dst.values.view(np.uint32)[0, field::2] = source.values.view(source.undefined.dtype)[0, order]
                dst.undefined.view(np.uint32)[0, field::2] = source.undefined[0, order]

        cost = self._cost([self._sorting("Sort32", count)])
        return self._work(operands, compute, cost, [(scores, False), (indices, False)], dst)


class Merge(_Ordering):
    def __init__(self, op: pto.TMrgSortOp, memory: TileMemory, strict: bool) -> None:
        super().__init__(op, memory, strict)
        self._merge, self._per_record = op, op.record_columns

    def bind(self, operands: Sequence[Any]) -> Work:
        return self._of_lists(operands) if self._merge.length is None else self._of_runs(operands)

    def _of_runs(self, operands: Sequence[Any]) -> Work:
        run = int(operands[1]) // self._per_record
        if run <= 0 or not (groups := operands[0].cols // (MERGE_WAYS * run * self._per_record)):
            return nothing(self._op)
        self._check_limits(run, groups)
        source, dst = (self._cells(at, operands[at], groups * MERGE_WAYS * run * self._per_record) for at in (0, -1))

        def compute() -> None:
            _move_records([source], _order_within_rows(self._keys(source, run).reshape(groups, -1)), dst)

        cost = self._cost([self._sorting("MrgSort", groups * MERGE_WAYS * run)])
        return self._work(operands, compute, cost, [(source, False)], dst)

    def _of_lists(self, operands: Sequence[Any]) -> Work:
        counts = [region.cols // self._per_record for region in operands[: len(self._merge.sources)]]
        region, tile = operands[-2], tile_of(self._op.dst)
        if not (kept := min(sum(counts), region.cols // self._per_record)):
            return nothing(self._op)
        self._check_limits(max(counts), 1)
        lists = [self._cells(at, operands[at], count * self._per_record) for at, count in enumerate(counts) if count]
        # PTO-ISA copies the result from the scratch tile, in whole blocks.
        dst, blocks = self._cells(-2, region, kept * self._per_record), self._cells(-2, to_block_ends(tile, region))

        def compute() -> None:
            keys = np.concatenate([self._keys(each, each.values.size // self._per_record) for each in lists], axis=None)
            blocks.poison()
            _move_records(lists, np.argsort(keys, kind="stable")[:kept], dst)

        copy = calls.of_copy(self._op, region.address, operands[self._scratch_at or 0].address, kept * RECORD_BYTES)
        cost = self._cost([self._sorting("MrgSort", sum(counts)), *copy])
        return self._work(operands, compute, cost, [(each, False) for each in lists], blocks)

    def _keys(self, records: Cells, run: int) -> Array:
        """A record cannot leave its list before the earlier ones, even if the list is not sorted."""
        scores = self._checked(records.values[0, :: self._per_record])
        return -np.minimum.accumulate(scores.reshape(-1, run), axis=1)

    def _check_limits(self, longest: int, repeats: int) -> None:
        if longest > MAX_MERGED_RECORDS or repeats > MAX_REPEATS:
            limits = f"{MAX_MERGED_RECORDS} records in a list, and {MAX_REPEATS} groups of lists"
            raise error_at(self._op, f"{self._op.name} goes past the chip's limits of {limits}")


def _order_within_rows(keys: Array) -> Array:
    """The flat positions of `keys` that sort each of its rows, stably."""
    rows, columns = keys.shape
    starts = np.arange(int(rows), dtype=np.intp)[:, None] * int(columns)
    return (starts + np.argsort(keys, kind="stable")).ravel()


def _move_records(lists: Sequence[Cells], order: Array, dst: Cells) -> None:
    dst.values.view(np.uint64)[0] = np.concatenate([each.values.view(np.uint64)[0] for each in lists])[order]
    dst.undefined.view(np.uint64)[0] = np.concatenate([each.undefined.view(np.uint64)[0] for each in lists])[order]


class RowSearch(_Ordering):
    def __init__(self, op: pto.ArgReductionOp, memory: TileMemory, strict: bool) -> None:
        super().__init__(op, memory, strict)
        self._search, self._find = op, np.argmax if op.FINDS_LARGEST else np.argmin

    def bind(self, operands: Sequence[Any]) -> Work:
        if not (rows := operands[0].rows):
            return nothing(self._op)
        source, dst = self._cells(0, operands[0]), self._cells(-1, operands[-1]._replace(rows=rows, cols=1))

        def compute() -> None:
            dst.values[...] = self._find(self._checked(source.values), axis=1, keepdims=True)
            dst.undefined[...] = wholly(source.undefined.any(1, keepdims=True), dst.undefined.dtype)

        return self._work(operands, compute, self._cost(calls.of_search(self._search, rows)), [(source, False)], dst)
