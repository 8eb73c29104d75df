"""What each value of a tile function has become, and the ops that make handles."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.lowering.loops.aliasing import Aliasing
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.handles import Handle, Tile, View
from ptoc.lowering.loops.memory import Buffer, Index, Space
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.storage import pointer_type
from ptoc.lowering.loops.tiles import TileMemory
from ptoc.lowering.signature import is_handle, signless


class Values:
    """Maps the old function's scalars to new ones, and its handles to `Handle`s."""

    def __init__(self, builder: NumberingBuilder, checker: Checker, tiles: TileMemory, aliasing: Aliasing) -> None:
        self._b, self._checker, self._tiles, self._aliasing = builder, checker, tiles, aliasing
        self.scalars: dict[SSAValue, SSAValue] = {}
        self._handles: dict[SSAValue, Handle] = {}

    def scalar(self, value: SSAValue) -> SSAValue:
        if value not in self.scalars:
            literal = cast(IntegerAttr | FloatAttr, cast(arith.ConstantOp, value.owner).value)
            self.scalars[value] = self._b.constant(literal.value.data, value.type)
        return self.scalars[value]

    def index(self, value: SSAValue) -> Index:
        if value not in self.scalars:
            return folded(value)
        return folded(self.scalars[value])

    def set_index(self, value: SSAValue, index: Index) -> None:
        self.scalars[value] = self._b.index(index)

    def tile(self, value: SSAValue) -> Tile:
        return cast(Tile, self._handles[value])

    def view(self, value: SSAValue) -> View:
        return cast(View, self._handles[value])

    def add_parameter(self, old: BlockArgument, entry: Block, space: Space) -> None:
        """Adds to `entry` what stands for `old`: a scalar, or a memref and the indices that its type leaves open."""

        def parameter(type: Attribute) -> SSAValue:
            return entry.insert_arg(type, len(entry.args))

        if not is_handle(old):
            self.scalars[old] = first = parameter(signless(old.type))
        else:
            type = old.type.data if isinstance(old.type, pto.TileType) else cast(pto.PtrType | pto.ViewType, old.type)
            first = parameter(pointer_type(type.element))
            buffer = Buffer(first, f"'{old.name_hint or f'arg{old.index}'}'", space)
            extents = type.valid if isinstance(type, pto.Tile) else type.shape if isinstance(type, pto.ViewType) else ()
            sizes = tuple(parameter(IndexType()) if extent is None else extent for extent in extents)
            if isinstance(type, pto.Tile):
                self._define_tile(old, Tile(buffer, type, 0, type.strides, (sizes[0], sizes[1])))
            else:
                self._handles[old] = View(buffer, type.element, 0, sizes, tuple(parameter(IndexType()) for _ in sizes))
        first.name_hint = old.name_hint

    def flatten(self, values: Iterable[SSAValue], targets: Iterable[SSAValue], op: Operation) -> list[SSAValue]:
        """The scalars and memrefs that carry `values` through the control flow of `op` into `targets`."""
        flat: list[SSAValue] = []
        for value, target in zip(values, targets, strict=True):
            if not is_handle(value):
                flat.append(self.scalar(value))
            elif self._invariant(target, op) is None:
                handle = self._template(value)
                if self._carries_memref(value, op):
                    flat.append(cast(SSAValue, handle.buffer.source))
                flat += map(self._b.index, handle.indices())
        return flat

    def unflatten(
        self, targets: Iterable[SSAValue], like: Iterable[SSAValue], flat: Iterator[SSAValue], op: Operation
    ) -> None:
        """The inverse of `flatten(like, targets, op)`."""
        for target, value in zip(targets, like, strict=True):
            if not is_handle(target):
                self.scalars[target] = new = next(flat)
                new.name_hint = target.name_hint
            elif (origin := self._invariant(target, op)) is not None:
                self._handles[target] = self._handles[origin]
            else:
                handle = self._template(value)
                if self._carries_memref(value, op):
                    handle = replace(handle, buffer=Buffer(next(flat), "one of its pointers", handle.buffer.space))
                self._handles[target] = handle.with_indices(flat)

    def _invariant(self, value: SSAValue, op: Operation) -> SSAValue | None:
        origin = self._aliasing.sole_origin(value)
        return None if origin is None or op.is_ancestor(origin.owner) else origin

    def _template(self, value: SSAValue) -> Handle:
        handle = self._handles[value]
        return handle.with_rank(self._aliasing.rank(value)) if isinstance(handle, View) and handle.sizes else handle

    def _carries_memref(self, value: SSAValue, op: Operation) -> bool:
        roots = self._aliasing.roots(value)
        parameters = [root for root in roots if isinstance(root.owner, Block)]
        if parameters and (len(parameters) < len(roots) or len({_element_of(root) for root in parameters}) > 1):
            raise error_at(op, f"unsupported: '{op.name}' chooses between a parameter and memory of another kind")
        return len(parameters) > 1

    def convert(self, op: Operation) -> bool:
        """Converts an op that makes or reads handles and touches no memory. False if `op` is not one."""
        b, index = self._b, self.index
        match op:
            case pto.AddPtrOp():
                pointer = self.view(op.pointer)
                self._handles[op.result] = replace(pointer, offset=b.add(pointer.offset, index(op.offset)))
            case pto.MakeTensorViewOp():
                sizes, strides = tuple(map(index, op.shape)), tuple(map(index, op.strides))
                self._handles[op.result] = replace(self.view(op.pointer), sizes=sizes, strides=strides)
            case pto.PartitionViewOp():
                self._handles[op.result] = self._partition(op)
            case pto.ViewQueryOp():
                self.set_index(op.result, self._query(op))
            case pto.AllocTileOp():
                self._allocate(op)
            case pto.SubviewOp():
                parent, type = self.tile(op.source), pto.tile_of(op.result)
                valid = self._valid(type, op.valid or (None, None))
                offset = self.offset_in(parent, op.row, op.col)
                self._define_tile(op.result, Tile(parent.buffer, type, offset, parent.strides, valid))
            case pto.ReinterpretOp():
                self._define_tile(op.result, self._reinterpret(op))
            case pto.SetValidShapeOp():
                tile = self.tile(op.tile)
                self._tiles.set_valid_shape(tile, self._valid(tile.type, (op.valid_row, op.valid_col)))
            case pto.GetValidShapeOp():
                for result, extent in zip(op.results, self._tiles.valid_shape(self.tile(op.tile)), strict=True):
                    self.set_index(result, extent)
            case _:
                return False
        return True

    def offset_in(self, handle: Handle, *position: SSAValue) -> Index:
        """The offset of an element of a tile or a view, given its last coordinates."""
        offset = handle.offset
        for coordinate, stride in zip(reversed(position), reversed(handle.strides), strict=False):
            offset = self._b.add(offset, self._b.mul(self.index(coordinate), stride))
        return offset

    def _partition(self, op: pto.PartitionViewOp) -> View:
        source, shape = self.view(op.source), pto.view_of(op.result).shape
        sizes = tuple(map(self.index, op.sizes))
        strides = source.with_rank(len(sizes)).strides[-len(sizes) :]
        window = replace(source, offset=self.offset_in(source, *op.offsets), sizes=sizes, strides=strides)
        return window if len(shape) == len(sizes) else window.reshaped(self._b, shape)

    def _query(self, op: pto.ViewQueryOp) -> Index:
        b, rank, dimension = self._b, len(pto.view_of(op.view).shape), self.index(op.dimension)
        view = self.view(op.view).with_rank(rank)
        self._checker.require(b.below(dimension, rank), op, f"needs a dimension from 0 to {rank - 1}")
        chosen: Index = 0
        for axis, value in enumerate((view.sizes if isinstance(op, pto.GetTensorViewDimOp) else view.strides)[-rank:]):
            chosen = b.select(b.compare("eq", dimension, axis), value, chosen)
        return chosen

    def _allocate(self, op: pto.AllocTileOp) -> None:
        type = pto.tile_of(op.result)
        buffer, offset = self._tiles.allocate(op, None if op.addr is None else self.scalar(op.addr), self._held(op))
        valid = self._valid(type, (op.valid_row, op.valid_col))
        self._define_tile(op.result, Tile(buffer, type, offset, type.strides, valid))

    def _reinterpret(self, op: pto.ReinterpretOp) -> Tile:
        source, type = self.tile(op.source), pto.tile_of(op.result)
        before, after = source.type.element.size, type.element.size
        if before != after and not source.buffer.is_private:
            raise error_at(op, f"unsupported: '{op.name}' changes the element size of a parameter that no call binds")
        offset = (
            source.offset if before == after else self._tiles.elements(self._b.mul(source.offset, before), type, op)
        )
        # Under another element type, a subview still has its parent's pitch.
        keeps_pitch = (before, source.type.shape, source.type.layout) == (after, type.shape, type.layout)
        return Tile(
            source.buffer,
            type,
            offset,
            source.strides if keeps_pitch else type.strides,
            self._valid(type, (None, None)),
        )

    def _valid(self, type: pto.Tile, given: Sequence[SSAValue | None]) -> tuple[Index, Index]:
        rows, columns = (
            self.index(value) if value is not None else whole if static is None else static
            for value, static, whole in zip(given, type.valid, type.shape, strict=True)
        )
        return rows, columns

    def _held(self, op: Operation) -> list[Tile]:
        return [self.tile(value) for value in self._tiles.holders(op)]

    def _define_tile(self, value: SSAValue, tile: Tile) -> None:
        self._handles[value] = tile
        if self._aliasing.keeps_shape_in_memory(value):
            self._tiles.keep_shape_in_memory(
                tile, self._held(value.owner) if isinstance(value.owner, Operation) else []
            )


def _element_of(handle: SSAValue) -> ElementType:
    type = handle.type
    return type.data.element if isinstance(type, pto.TileType) else cast(pto.PtrType | pto.ViewType, type).element
