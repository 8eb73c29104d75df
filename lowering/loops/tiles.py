"""Places tiles in private memory, and keeps track of their valid shapes."""

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of, folded
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.analysis.flow import HandleFlow
from ptoc.dialects.pto.hardware import tile_spaces
from ptoc.dialects.pto.types import in_blocks
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.handles import TileHandle
from ptoc.lowering.loops.memory import MAX_TILE_BYTES, Buffer, Index
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.storage import Storage


class TileMemory:
    """A tile has a buffer of its own, unless it has an address or control flow mixes it up with another.

    Those share one buffer for each space, with the addressed tiles first.
    """

    def __init__(self, builder: NumberingBuilder, checker: Checker, storage: Storage, flow: HandleFlow) -> None:
        self._b, self._checker, self._storage, self._flow = builder, checker, storage, flow
        made = (handle.owner for handle in flow.made if isinstance(handle, SSAValue))
        self._allocations = [op for op in made if isinstance(op, pto.AllocTileOp)]
        self._slots: dict[pto.AllocTileOp, list[int]] = {}
        self._shared = {space: Buffer(self._lay_out(space), "tile_memory") for space in tile_spaces()}
        self._shape_slots = 0
        self._shapes: SSAValue | None = None
        self._known_shapes: dict[Index, tuple[Index, Index]] = {}

    def share(self, space: pto.Space, reach: int) -> tuple[Buffer, int]:
        """Lets rings and other cores address the first `reach` bytes of a space. Gives its buffer, and the size."""
        self._shared[space] = Buffer(size := self._lay_out(space, reach), "tile_memory")
        return self._shared[space], size

    def borrow(self, space: pto.Space, buffer: Buffer) -> None:
        """Puts the tiles that have addresses in this space in another core's memory."""
        self._shared[space] = buffer

    def addressed(self, space: pto.Space) -> Buffer:
        return self._shared[space]

    def _lay_out(self, space: pto.Space, reach: int = 0) -> int:
        """Gives the size of the space's shared buffer."""
        allocations = [op for op in self._allocations if pto.space_of(op.result) == space]
        end = max([reach, *map(_end_of, allocations)])
        for op in allocations:
            if op.addr is None and len(self._flow.roots(op.result)) > 1:
                size = in_blocks(pto.tile_of(op.result).bytes)
                self._slots[op] = [in_blocks(end) + slot * size for slot in range(len(self.holders(op)) + 1)]
                end = self._slots[op][-1] + size
        return in_blocks(end)

    def holders(self, op: Operation) -> list[SSAValue]:
        """The carried values that may still be the tile that `op` made in an earlier iteration."""
        blocks: list[Block] = []
        memory, block = self._flow.memory, op.parent_block()
        while block is not None and not isinstance(block.parent_op(), func.FuncOp):
            blocks.append(block)
            block = block.parent_block()
        return [value for block in blocks for value in block.args if memory[value] == memory[op.results[0]]]

    def allocate(
        self, op: pto.AllocTileOp, address: SSAValue | None, held: Sequence[TileHandle]
    ) -> tuple[Buffer, Index]:
        """The buffer and the offset of a new tile, which must not be one of `held`."""
        b, type = self._b, pto.tile_of(op.result)
        if address is not None:
            start = folded(address)
            if not isinstance(start, int):
                start = b.insert(arith.IndexCastOp(start, IndexType())).result
            return self._shared[type.space], self.elements(start, type, op)
        if op not in self._slots:
            return Buffer(type.bytes, op.result.name_hint), 0

        def is_taken(slot: int, tile: TileHandle) -> bool | SSAValue:
            return b.below(b.sub(b.mul(tile.offset, tile.type.element.size), slot), type.bytes)

        return self._shared[type.space], b.div(self._first_free(self._slots[op], held, is_taken), type.element.size)

    def elements(self, address: Index, type: pto.Tile, op: Operation) -> Index:
        """A byte address as an offset in the elements of `type`."""
        size = type.element.size
        if self._checker.enabled:
            is_aligned = self._b.compare("eq", self._b.rem(address, size), 0)
            self._checker.require(is_aligned, op, f"gives a tile of {type.element} a misaligned address")
        return self._b.div(address, size)

    def keep_shape_in_memory(self, tile: TileHandle, held: Sequence[TileHandle]) -> None:
        held = [other for other in held if other.valid is None]
        slots = range(self._shape_slots, self._shape_slots + 2 * len(held) + 1, 2)
        self._shape_slots = slots[-1] + 2
        tile.shape_slot = self._first_free(
            slots, held, lambda slot, other: self._b.compare("eq", other.shape_slot, slot)
        )
        valid, tile.valid = self.valid_shape(tile), None
        self.set_valid_shape(tile, valid)

    def valid_shape(self, tile: TileHandle) -> tuple[Index, Index]:
        if tile.valid is not None:
            return tile.valid
        if tile.shape_slot not in self._known_shapes:
            rows, columns = (self._b.insert(memref.LoadOp.get(*self._cell(tile, axis))).res for axis in range(2))
            self._known_shapes[tile.shape_slot] = rows, columns
        return self._known_shapes[tile.shape_slot]

    def set_valid_shape(self, tile: TileHandle, valid: tuple[Index, Index]) -> None:
        if tile.valid is not None:
            tile.valid = valid
            return
        for axis, extent in enumerate(valid):
            self._b.insert(memref.StoreOp.get(self._b.index(extent), *self._cell(tile, axis)))
        self._known_shapes = {tile.shape_slot: valid}

    def forget_shapes(self) -> None:
        """To be called where control flow enters or leaves a block."""
        self._known_shapes = {}

    def finish(self) -> None:
        """Gives the memory for valid shapes its size, which is known only now."""
        if self._shapes is not None and isinstance(placeholder := self._shapes.owner, Operation):
            self._shapes.replace_all_uses_with(self._storage.scalars(IndexType(), self._shape_slots, "valid_shapes"))
            placeholder.detach()

    def _cell(self, tile: TileHandle, axis: int) -> tuple[SSAValue, list[SSAValue]]:
        if self._shapes is None:
            self._shapes = self._storage.scalars(IndexType(), 0, "valid_shapes")
        return self._shapes, [self._b.index(self._b.add(tile.shape_slot, axis))]

    def _first_free(
        self, slots: Sequence[int], held: Sequence[TileHandle], is_taken: Callable[[int, TileHandle], bool | SSAValue]
    ) -> Index:
        chosen: Index = slots[-1]
        for slot in reversed(slots[:-1]):
            taken: bool | SSAValue = False
            for tile in held:
                taken = self._b.either(taken, is_taken(slot, tile))
            chosen = self._b.select(taken, chosen, slot)
        return chosen


def _end_of(op: pto.AllocTileOp) -> int:
    """Where the memory that `op` addresses ends. A computed address may be anywhere in the memory of any chip."""
    tile = pto.tile_of(op.result)
    size, address = tile.bytes, None if op.addr is None else constant_of(op.addr)
    if size + (address or 0) > MAX_TILE_BYTES:
        raise error_at(op, f"the tile ends past the limit of {MAX_TILE_BYTES >> 20} MiB of tile memory")
    return 0 if op.addr is None else max(size, tile_spaces()[tile.space]) if address is None else address + size
