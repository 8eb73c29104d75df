"""Binds the operands of the loads, stores, moves and fills of the cube's tiles."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.checks import INDEX_FAULT, index_details
from ptoc.dialects.elements.evaluation import evaluator
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import Layout, Phase, Space, Split, Tile, tile_of
from ptoc.dialects.pto.attributes import AccToVecMode
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.cube import can_go, longest_stride, offset_faults, offset_steps
from ptoc.dialects.pto.cube_copies import element_of
from ptoc.dialects.pto.handles import ViewAxis, window_axes
from ptoc.dialects.pto.tables import OutOfBounds
from ptoc.dialects.pto.types import round_up
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator import costs
from ptoc.runtime.simulator.boxes import Rectangle, as_stored, whole_boxes, window_in
from ptoc.runtime.simulator.core import CoreState, Work
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.global_memory import Elements, GlobalView, all_elements, window_elements
from ptoc.runtime.simulator.matmul import check_packing
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.tile_memory import Array, Region, TileMemory
from ptoc.runtime.simulator.vector import nothing

Shape = tuple[int, int]

_RECEIVERS = {
    AccToVecMode.CORE_0: (Split.NONE, [0]),
    AccToVecMode.CORE_1: (Split.NONE, [1]),
    AccToVecMode.SPLIT_ROWS: (Split.ROWS, [0, 1]),
    AccToVecMode.SPLIT_COLUMNS: (Split.COLUMNS, [0, 1]),
}


class _Copy:
    def __init__(self, op: pto.CubeCopyOp, state: CoreState) -> None:
        self._copy, self._state, self._chip = op, state, chip_of(pto.arch_of(op))
        self._convert = evaluator(op.expression())
        op.expect_words()

    def _rectangle(self, value: SSAValue, region: Region, shape: Shape, origin: Shape = (0, 0)) -> Rectangle:
        tile = tile_of(value)
        return Rectangle(self._state.tiles, self._copy, tile, window_in(tile, as_stored(tile, region), origin, shape))

    def _reader(
        self, operands: Sequence[Any], source: Rectangle, kind: AccessKind = AccessKind.READ
    ) -> tuple[Callable[[], tuple[Array, Array]], list[MemoryAccess]]:
        """What gives the source's elements in dst's type, and which of them are undefined; and what that reads."""
        op, reads = self._copy, [MemoryAccess(self._copy, kind, source.footprint)]
        given, scaling = op.quantisation, None
        if given is not None and isinstance(given.type, pto.TileType):
            if source.shape[1] > tile_of(given).cols:
                found = f"{source.shape[1]} columns, but its scaling tile has {tile_of(given).cols}"
                raise error_at(op, f"{op.name} is out of bounds: it quantises {found}")
            scaling = self._rectangle(given, operands[-2], (1, source.shape[1]))
            reads.append(MemoryAccess(op, AccessKind.READ, scaling.footprint))

        def read() -> tuple[Array, Array]:
            check_packing(op, self._state.tiles, op.source, as_stored(tile_of(op.source), operands[0]))
            values, undefined = source.read()
            if scaling is None:
                return self._convert(
                    [values, *([] if given is None else [np.asarray(operands[-2], np.int64)])]
                ), undefined
            words, undefined_words = scaling.read()
            return self._convert([values, words.view(np.int64)]), undefined | undefined_words

        return read, reads


class Move(_Copy):
    def __init__(self, op: pto.CubeMoveOp, state: CoreState) -> None:
        super().__init__(op, state)
        self._op = op

    def bind(self, *operands: Any) -> Work:
        op, (first, *_, last) = self._op, operands
        tile, dst_tile = tile_of(op.source), tile_of(op.dst)
        offsets: Shape = operands[1:3] if op.offsets else (0, 0)
        for fault in offset_faults(offsets, offset_steps(op, self._chip)):
            raise error_at(op, f"{op.name} cannot run on the chip: {fault}")
        if dst_tile.space not in self._state.core.memories:
            return self._to_other_cores(operands, offsets)
        wanted: Shape = (last if op.region is op.dst else first)[2:4]
        self._check_bounds(op.source if op.fills_dst else op.offset_tile, offsets, wanted)
        if op.fills_dst:
            wanted = whole_boxes(dst_tile, wanted) if dst_tile.compact == 1 else dst_tile.shape
        origins = (offsets, (0, 0)) if op.OFFSETS_IN_SOURCE else ((0, 0), offsets)
        shape = min(wanted[0], tile.rows - origins[0][0]), min(wanted[1], tile.cols - origins[0][1])
        if not all(shape):
            return nothing(op)
        source, dst = (
            self._rectangle(op.source, first, shape, origins[0]),
            self._rectangle(op.dst, last, shape, origins[1]),
        )
        if op.route == (Space.ACC, Space.MAT) and origins[1] == (0, 0):
            wanted = whole_boxes(dst_tile, wanted)  # the chip overwrites the rest of the last boxes
        written = dst if shape == wanted else self._rectangle(op.dst, last, wanted, origins[1])
        read, reads = self._reader(operands, source)

        def perform() -> None:
            values = read()
            if written is not dst:
                written.poison()
            dst.write(*values)
            self._state.tiles.writers[dst_tile.space, last.address] = op, as_stored(dst_tile, last).pitch

        cost = costs.of_move(op, written.footprint)
        return Work(op, perform, cost, *reads, MemoryAccess(op, AccessKind.WRITE, written.footprint))

    def _to_other_cores(self, operands: Sequence[Any], offsets: Shape) -> Work:
        """From `vec` to the cube core, or from `acc` to one vector core, or in halves to both."""
        op, (first, *_, last), (cube, *vectors) = self._op, operands, self._state.group
        if not vectors:
            raise error_at(op, f"{op.name} writes to {op.route[1]}, but no core that has that memory runs this kernel")
        split, numbers = _RECEIVERS[AccToVecMode.CORE_0 if op.acc_to_vec_mode is None else op.acc_to_vec_mode.data]
        owners = [vectors[number] for number in numbers] if self._state is cube else [cube]
        start, origin = (offsets, (0, 0)) if op.OFFSETS_IN_SOURCE else ((0, 0), offsets)
        shape: Shape = (last if op.region is op.dst and split is Split.NONE else first)[2:4]
        if not all(shape):
            return nothing(op)
        if split.axis is not None and shape[split.axis] % 2:
            raise error_at(op, f"{op.name} cannot run on the chip: it cannot halve {shape[0]}x{shape[1]} elements")
        self._check_bounds(op.source, start, shape)
        read, reads = self._reader(operands, self._rectangle(op.source, first, shape, start))
        parts: list[Delivery] = []
        for half, owner in enumerate(owners):
            (top, rows), (left, columns) = half_of(split, shape, half)
            self._check_bounds(op.dst, origin, (rows, columns))
            dst = Rectangle(owner.tiles, op, tile_of(op.dst), window_in(tile_of(op.dst), last, origin, (rows, columns)))
            parts.append(Delivery(owner, (top, left), dst))
        return delivering(op, op.route, read, reads, parts)

    def _check_bounds(self, tile: SSAValue, origin: Shape, shape: Shape) -> None:
        whole = tile_of(tile).shape
        if any(not 0 <= at <= size - count for at, size, count in zip(origin, whole, shape, strict=True)):
            found = f"{shape[0]}x{shape[1]} elements at {origin} of a tile of {whole[0]}x{whole[1]}"
            raise error_at(self._op, f"{self._op.name} is out of bounds: it moves {found}")


class Delivery(NamedTuple):
    """The elements of a source from `origin` on go to `dst`, in the memory of `owner`."""

    owner: CoreState
    origin: Shape
    dst: Rectangle


def delivering(
    op: Operation,
    route: tuple[Space, Space],
    read: Callable[[], tuple[Array, Array]],
    reads: Sequence[MemoryAccess],
    parts: Sequence[Delivery],
) -> Work:
    """The work of a copy into the memory of other cores."""

    def perform() -> None:
        values, undefined = read()
        for _, (top, left), dst in parts:
            where = np.s_[top : top + dst.shape[0], left : left + dst.shape[1]]
            dst.write(values[where], undefined[where])

    work = Work(op, perform, costs.of_copy_to_cores(op, route, [part.dst.footprint for part in parts]), *reads)
    work.remote = [(part.owner, MemoryAccess(op, AccessKind.WRITE, part.dst.footprint)) for part in parts]
    return work


class Transfer(_Copy):
    def __init__(self, op: pto.CubeTransferOp, state: CoreState, strict: bool) -> None:
        super().__init__(op, state)
        self._op, self._strict, self._tile, self._is_boxed = op, strict, tile_of(op.tile), op.has_boxed_window

    def load(self, view: GlobalView, region: Region) -> Work:
        op, tile, memory, shape = self._op, self._tile, self._state.global_memory, region[2:4]
        if op.copies_whole_window:
            rows, columns = window_axes(view.axes, tile, is_boxed=self._is_boxed)
            shape = _count(rows), _count(columns)
            if shape[0] > tile.rows or shape[1] > tile.cols:
                found = f"window of {shape[0]}x{shape[1]} into a tile of {tile.rows}x{tile.cols}"
                raise error_at(op, f"{op.name} is out of bounds: it copies its whole {found}")
        if not all(shape):
            return nothing(op)
        parts, region = self._parts(view, shape), as_stored(tile, region)._replace(rows=shape[0], cols=shape[1])
        fill, written = filler(op, self._state.tiles, tile, region)

        def perform() -> None:
            arrays = [memory.load(part) for part in parts]
            fill(arrays[0] if len(arrays) == 1 else np.hstack(arrays))

        cost = costs.of_copies(self._chip.rates, (Space.GM, tile.space), [part.footprint for part in parts])
        return Work(op, perform, cost, written, *(MemoryAccess(op, AccessKind.READ, part.footprint) for part in parts))

    def store(self, *operands: Any) -> Work:
        op, memory, (region, *_, view) = self._op, self._state.global_memory, operands
        if not all(shape := region[2:4]):
            return nothing(op)
        parts, source, dtype = (
            self._parts(view, shape),
            self._rectangle(op.source, region, shape),
            element_of(op.dst).numpy,
        )
        is_guarded = op.phase is not Phase.NONE and self._tile.space is Space.ACC
        read, reads = self._reader(operands, source, AccessKind.CHAINED if is_guarded else AccessKind.READ)

        def perform() -> None:
            if is_guarded:
                self._check_unit_flags(region)
            values, undefined = read()
            if self._strict and undefined.any():
                row, col = np.argwhere(undefined)[0]
                raise error_at(op, f"{op.name} stores an undefined value, from element ({row}, {col}) of its tile")
            for part in parts:
                now, values = np.hsplit(values, [part.array.shape[1]])
                total = now + part.array.view(dtype) if op.is_atomic else now
                memory.store(op, part, total.view(part.array.dtype))

        route, footprints = (self._tile.space, Space.GM), [part.footprint for part in parts]
        cost = costs.of_copies(self._chip.rates, route, footprints, shape[0] * shape[1])
        kind = AccessKind.ADD if op.is_atomic else AccessKind.WRITE
        return Work(op, perform, cost, *reads, *(MemoryAccess(op, kind, part.footprint) for part in parts))

    def _check_unit_flags(self, region: Region) -> None:
        writer, _ = self._state.tiles.writers.get((Space.ACC, region.address), (None, 0))
        if isinstance(writer, pto.MatmulOp) and writer.phase is not Phase.FINAL:
            message = f"deadlock: {self._op.name} has a stPhase, and waits for unit flags that are never set"
            note = Note("the last product into its tile needs accPhase = #pto<acc_phase final>", location_of(writer))
            raise HazardError(message, location_of(self._op), [note])

    def _parts(self, view: GlobalView, shape: Shape) -> list[Elements]:
        """The top-left `shape` of the window, from left to right: one part, or one for each column of boxes."""
        op, tile = self._op, self._tile
        rows, (*outer, columns) = window_axes(view.axes, tile, is_boxed=self._is_boxed)
        if self._is_boxed:
            if _count([*outer, columns]) < shape[1] or (
                rows[0].size > 1 and rows[0].stride != rows[1].size * rows[1].stride
            ):
                raise error_at(op, f"{op.name} needs an nz window of {shape[1]} columns, whose boxes follow each other")
            plain, axes = tile.replace(layout=Layout.ROW_MAJOR), (ViewAxis[int](_count(rows), rows[1].stride), columns)
            starts = [
                view.offset + np.dot(at, [axis.stride for axis in outer])
                for at in np.ndindex(*(axis.size for axis in outer))
            ]
            return [
                window_elements(
                    op,
                    view._replace(offset=int(start), axes=axes),
                    plain,
                    (shape[0], min(columns.size, shape[1] - first)),
                )
                for first, start in zip(range(0, shape[1], columns.size), starts, strict=False)
            ]
        by_rows = op.goes_by_rows(rows[-1], columns)
        count, stride = (shape[0], rows[-1].stride) if by_rows else (shape[1], columns.stride)
        if not can_go(op, self._chip, by_rows=by_rows) or (count > 1 and stride > longest_stride(op)):
            strides = [axis.stride for axis in view.axes]
            raise error_at(op, f"{op.name} cannot run on the chip: no copy of this tile follows the strides {strides}")
        return [
            window_elements(op, view, tile.replace(layout=Layout.ROW_MAJOR if by_rows else Layout.COL_MAJOR), shape)
        ]


def filler(
    op: Operation, memory: TileMemory, tile: Tile, region: Region
) -> tuple[Callable[[Array], None], MemoryAccess]:
    """How a load writes `region`. The rest of each line's last block gets zeros in a boxed tile, and else is lost."""
    lanes, along = pto.BLOCK_BYTES // tile.element.size, "cols" if tile.has_contiguous_rows else "rows"
    padded = region._replace(**{along: round_up(getattr(region, along), lanes)})
    dst, blocks = (Rectangle(memory, op, tile, each) for each in (region, padded))

    def fill(values: Array) -> None:
        if padded != region and tile.is_boxed:
            blocks.write(np.zeros((), tile.element.numpy))
        elif padded != region:
            blocks.poison()
        dst.write(values)

    return fill, MemoryAccess(op, AccessKind.WRITE, blocks.footprint)


def half_of(split: Split, shape: Shape, core: int) -> tuple[Shape, Shape]:
    """The start and the size of a vector core's part of the rows of `shape`, and of its columns."""
    rows, columns = (split.half(n, core) if axis == split.axis else (0, n) for axis, n in enumerate(shape))
    return rows, columns


def _count(axes: Sequence[ViewAxis[int]]) -> int:
    return math.prod(max(axis.size, 0) for axis in axes)


def fill(op: pto.MatFillOp, state: CoreState, first: Any, region: Region) -> Work:
    tile = tile_of(op.dst)
    if isinstance(first, Region):
        if first.address != region.address:
            raise error_at(op, f"{op.name} works in place on a mat tile, but its source has another address")
        rows, columns = region.rows, round_up(region.cols, tile.grain[1])
        value, windows = 0, [((rows, 0), (tile.rows - rows, columns)), ((0, columns), (tile.rows, tile.cols - columns))]
    else:
        value, windows = first, [((0, 0), tile.shape)]
    parts = [Rectangle(state.tiles, op, tile, window_in(tile, region, *window)) for window in windows if all(window[1])]

    def perform() -> None:
        for part in parts:
            part.write(np.asarray(value).astype(tile.element.numpy))

    cost = costs.of_fill(part.footprint for part in parts)
    return Work(op, perform, cost, *(MemoryAccess(op, AccessKind.WRITE, part.footprint) for part in parts))


def gather(op: pto.MatGatherOp, state: CoreState, *operands: Any) -> Work:
    *views, region = operands
    if not (region.rows and region.cols):
        return nothing(op)
    tile, (table, indices, *scratch) = tile_of(op.dst), (all_elements(op, view) for view in views)
    count, width = (region.rows, region.cols) if op.moves_rows else (region.rows * region.cols, 1)
    if indices.array.size < count or table.array.shape[-1] < width:
        raise error_at(
            op, f"{op.name} is out of bounds: its windows are too small for {region.rows}x{region.cols} elements"
        )
    dst = Rectangle(state.tiles, op, tile, region)

    def perform() -> None:
        entries = table.array.reshape(-1, table.array.shape[-1] if op.moves_rows else 1)[:, :width]
        chosen, size, mode = (
            state.global_memory.load(indices).ravel()[:count].astype(np.int64),
            len(entries),
            op.out_of_bounds,
        )
        chosen = {OutOfBounds.CLAMP: np.minimum(chosen, size - 1), OutOfBounds.WRAP: chosen % size}.get(mode, chosen)
        if (is_outside := chosen >= size).any() and mode is OutOfBounds.ERROR:
            index = int(chosen[is_outside].astype(np.int32)[0])
            raise error_at(op, f"'{op.name}' {INDEX_FAULT}{index_details(index, size)}")
        values = entries[np.where(is_outside, 0, chosen)]
        values[is_outside] = 0
        dst.write(state.global_memory.load(Elements(values, table.footprint)).reshape(dst.shape))

    accesses = [MemoryAccess(op, AccessKind.READ, each.footprint) for each in (table, indices)]
    accesses += [MemoryAccess(op, AccessKind.WRITE, each.footprint) for each in (dst, *scratch)]
    # It is a copy for each entry. Which entries is not known yet, so the first ones stand for them.
    rates, entry_bytes = costs.rates_of(op), width * tile.element.size
    first = Footprint.of(Space.GM, table.footprint.low, min(count * entry_bytes, table.footprint.length))
    cost = costs.of_copies(rates, (Space.GM, Space.MAT), [first])
    cost = cost._replace(cycles=count * max(cost.cycles / count, rates.least_copy_cycles))
    return Work(op, perform, cost, *accesses)
