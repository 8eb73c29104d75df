"""Binds the copy of a push or a pop, and says how it lays the entry out."""

from collections.abc import Sequence
from typing import NamedTuple

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Operand
from ptoc.dialects.elements.evaluation import evaluator
from ptoc.dialects.elements.requantisation import from_accumulator
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Ring, Space, Split, Tile, tile_of
from ptoc.runtime.simulator import costs
from ptoc.runtime.simulator.boxes import BYTES, Rectangle, as_stored, window_in
from ptoc.runtime.simulator.core import CoreState, Work
from ptoc.runtime.simulator.cube_copies import Delivery, delivering, filler, half_of
from ptoc.runtime.simulator.global_memory import Elements, GlobalView, lines_at
from ptoc.runtime.simulator.matmul import check_packing
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.tile_memory import Array, Region

_SPLIT_COLUMNS = 32
"""What the valid columns of an accumulator are a multiple of, for one copy to give half to each vector core."""


class EntryLayout(NamedTuple):
    """How one side takes an entry to lie in its slot."""

    element_size: int
    lines: str
    pitch: int
    """In bytes."""
    has_one_line: bool

    def agrees_with(self, other: "EntryLayout") -> bool:
        is_pitch_moot = self.has_one_line or other.has_one_line
        return self[:2] == other[:2] and (is_pitch_moot or self.pitch == other.pitch)

    def __str__(self) -> str:
        return f"{self.lines} of {self.element_size}-byte elements, with a pitch of {self.pitch} bytes"

    @staticmethod
    def of(tile: Tile, shape: Sequence[int]) -> "EntryLayout":
        """Of a tile that lies in a slot, with the valid shape `shape`."""
        size, lines = tile.element.size, "rows" if tile.is_row_major or tile.rows == 1 else "columns"
        if tile.is_boxed and tile.rows > 1:
            lines += " of boxes"
        has_one_line = tile.rows == 1 or shape[not tile.is_row_major] <= tile.line_depth
        return EntryLayout(size, lines, tile.pitch * tile.line_depth * size, has_one_line)


class EntryTooLarge(Exception):
    """Its argument is the bytes that the entry takes."""


class Slot(NamedTuple):
    """Where an entry passes."""

    gm: GlobalView | None
    number: int
    half: int
    """Which half of a split entry this core has."""


class _Copy:
    def __init__(self, op: pto.PushOp | pto.PopOp, tile: Tile, ring: Ring, state: CoreState) -> None:
        self._op, self._tile, self._ring, self._state = op, tile, ring, state

    def _in_global_slot(self, slot: Slot, shape: tuple[int, int], size: int) -> tuple[Elements, EntryLayout]:
        op, ring, (rows, columns) = self._op, self._ring, shape
        if slot.gm is None:
            raise error_at(
                op, f"{op.name}: its queue goes through global memory on this chip; give it a gm_slot_buffer"
            )
        start, pitch = op.own_split.in_slot(BYTES, shape, slot.half)
        self._check_fit((start + (rows - 1) * pitch + columns) * size)
        first = ring.gm_offset + slot.number % ring.slots * ring.slot_size + start * size
        layout = EntryLayout(size, "rows", pitch * size, rows == 1 and op.own_split.axis != 0)
        return lines_at(op, slot.gm, first, size, shape, pitch), layout

    def _local_region(self, slot: Slot, tile: Tile, shape: Sequence[int]) -> Region:
        address = (self._ring.base or 0) + slot.number % self._ring.local_slots * self._ring.slot_size
        return Region(address, tile.pitch * tile.element.size, shape[0], shape[1])

    def _check_fit(self, size: int) -> None:
        if size > self._ring.slot_size:
            raise EntryTooLarge(size)


class Push(_Copy):
    def __init__(self, op: pto.PushOp, ring: Ring, state: CoreState) -> None:
        super().__init__(op, tile := tile_of(op.pushed), ring, state)
        epilogue, self._pushed = ring.declaration.acc_push_epilogue, op.pushed
        self._element: ElementType = (None if epilogue is None else epilogue.element) or tile.element
        converted = from_accumulator(Operand(0, tile.element), self._element, None, relu=ring.has_relu)
        self._convert = None if epilogue is None else evaluator(converted)

    def bind(self, region: Region, slot: Slot) -> tuple[Work, EntryLayout]:
        """`region` is not empty."""
        op, tiles, region = self._op, self._state.tiles, as_stored(self._tile, region)
        source = Rectangle(tiles, op, self._tile, region)

        def read() -> tuple[Array, Array]:
            check_packing(op, tiles, self._pushed, region)
            values, undefined = source.read()
            return values if self._convert is None else self._convert([values]), undefined

        access = MemoryAccess(op, AccessKind.READ, source.footprint)
        if self._ring.through_gm:
            dst, layout = self._in_global_slot(slot, source.shape, self._element.size)
            cost = costs.of_copies(costs.rates_of(op), (self._tile.space, Space.GM), [dst.footprint], dst.array.size)
            memory, written = self._state.global_memory, MemoryAccess(op, AccessKind.WRITE, dst.footprint)
            return Work(
                op, lambda: memory.store(op, dst, read()[0].view(dst.array.dtype)), cost, access, written
            ), layout

        parts, layout = (self._to_vectors if self._tile.space is Space.ACC else self._to_cube)(slot, source.shape)
        return delivering(op, (self._tile.space, self._ring.direction.space), read, [access], parts), layout

    def _to_vectors(self, slot: Slot, shape: tuple[int, int]) -> tuple[list[Delivery], EntryLayout]:
        """Each core's half goes to the start of the slot in its own memory."""
        op, split, size = self._op, self._op.split, self._element.size
        step = 1 if split.axis is None or split.is_odd else _SPLIT_COLUMNS if split.axis else 2
        if split is not Split.NONE and shape[split.axis or 0] % step:
            needs = f"an even number of valid rows or a multiple of {_SPLIT_COLUMNS} valid columns"
            found = f"{shape[0]}x{shape[1]}x{self._element}"
            raise error_at(op, f"{op.name} cannot run on the chip: to split a tile it needs {needs}, found {found}")
        self._check_fit(((shape[0] - 1) * self._tile.cols + shape[1]) * size)
        (_, height), (_, width) = half_of(split, self._tile.shape, 0)
        tile = Tile(self._element, height, width, None, None)
        parts: list[Delivery] = []
        for half, owner in enumerate(self._state.group[1 : 1 + self._ring.vector_cores]):
            (top, rows), (left, columns) = half_of(split, shape, half)
            if rows and columns:
                dst = Rectangle(owner.tiles, op, tile, self._local_region(slot, tile, (rows, columns)))
                parts.append(Delivery(owner, (top, left), dst))
        return parts, EntryLayout.of(tile, parts[0].dst.shape)

    def _to_cube(self, slot: Slot, shape: tuple[int, int]) -> tuple[list[Delivery], EntryLayout]:
        """The halves go side by side into one tile, which has the layout of their own."""
        split, cube = self._op.split, self._state.group[0]
        rows, columns = (extent * (2 if axis == split.axis else 1) for axis, extent in enumerate(self._tile.shape))
        tile = self._tile.replace(rows=rows, cols=columns, compact=0)
        tile = tile.replace(space=Space.MAT) if tile.is_boxed else tile
        top, left = split.origin(BYTES, shape, slot.half)
        if left % tile.grain[1]:
            needs = f"its valid columns have to be whole blocks, found {shape[1]}"
            raise error_at(self._op, f"{self._op.name} cannot run on the chip: {needs}")
        whole = self._local_region(slot, tile, tile.shape)
        part = window_in(tile, whole, (top, left), shape)
        dst = Rectangle(cube.tiles, self._op, tile.replace(space=Space.MAT), part)
        self._check_fit(dst.footprint.high - whole.address)
        return [Delivery(cube, (0, 0), dst)], EntryLayout.of(tile, (top + shape[0], left + shape[1]))


class Pop(_Copy):
    def __init__(self, op: pto.PopOp, ring: Ring, state: CoreState) -> None:
        super().__init__(op, tile_of(op.result), ring, state)

    def region(self, slot: Slot) -> Region:
        return self._local_region(slot, self._tile, self._tile.shape)

    def bind(self, region: Region, slot: Slot) -> tuple[Work | None, EntryLayout]:
        """`region` is not empty. There is no work if the producer has written it."""
        op, tile, state, shape = self._op, self._tile, self._state, region[2:4]
        self._check_fit(Rectangle(state.tiles, op, tile, region).footprint.high - region.address)
        if not self._ring.through_gm:
            return None, EntryLayout.of(tile, shape)
        source, layout = self._in_global_slot(slot, shape, tile.element.size)
        fill, written = filler(op, state.tiles, tile, region)
        cost = costs.of_copies(costs.rates_of(op), (Space.GM, tile.space), [source.footprint])
        read = MemoryAccess(op, AccessKind.READ, source.footprint)
        return Work(op, lambda: fill(state.global_memory.load(source)), cost, written, read), layout
