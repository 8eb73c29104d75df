"""What each value of a tile function has become, and the ops that make handles."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeGuard, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.analysis.flow import HandleFlow, Holder, Port
from ptoc.dialects.pto.handles import (
    Numbers,
    TileRef,
    ViewAxis,
    ViewRef,
    completed,
    is_handle,
    offset_of,
    run_time_numbers,
)
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.handles import ArrayView, TileHandle
from ptoc.lowering.loops.memory import AliasSet, Buffer, Index
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.tiles import TileMemory
from ptoc.lowering.signature import flat_memref, signless


class Values:
    """Maps the old function's scalars to new ones, and its handles to what is left of them."""

    def __init__(self, builder: NumberingBuilder, checker: Checker, tiles: TileMemory, flow: HandleFlow) -> None:
        self._b, self._checker, self._tiles, self._flow = builder, checker, tiles, flow
        self._numbers = Numbers[SSAValue](builder.add, builder.mul, self.index)
        self.scalars: dict[SSAValue, SSAValue] = {}
        self._handles: dict[SSAValue, ArrayView | TileHandle] = {}
        self._parameters: list[SSAValue] = []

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

    def tile(self, value: SSAValue) -> TileHandle:
        return cast(TileHandle, self._handles[value])

    def view(self, value: SSAValue) -> ArrayView:
        return cast(ArrayView, self._handles[value])

    def add_parameter(self, old: BlockArgument, entry: Block, space: AliasSet) -> None:
        """Adds to `entry` what stands for `old`: a scalar, or a memref and the indices that its type leaves open."""

        def parameter(type: Attribute) -> SSAValue:
            return entry.insert_arg(type, len(entry.args))

        self._parameters.append(old)
        if not is_handle(old):
            self.scalars[old] = first = parameter(signless(old.type))
        else:
            type = old.type.data if isinstance(old.type, pto.TileType) else cast(pto.PtrType | pto.ViewType, old.type)
            first = parameter(flat_memref(type.element.signless))
            buffer = Buffer(first, f"'{old.name_hint or f'arg{old.index}'}'", space)
            extents = type.valid if isinstance(type, pto.Tile) else type.shape if isinstance(type, pto.ViewType) else ()
            sizes = tuple(parameter(IndexType()) if extent is None else extent for extent in extents)
            if isinstance(type, pto.Tile):
                self._define_tile(old, TileHandle(buffer, type, 0, type.pitch, (sizes[0], sizes[1])))
            else:
                self._handles[old] = ViewRef(buffer, 0, tuple(ViewAxis(size, parameter(IndexType())) for size in sizes))
        first.name_hint = old.name_hint

    def flatten(self, values: Iterable[SSAValue], targets: Iterable[SSAValue], op: Operation) -> list[SSAValue]:
        """The scalars and memrefs that carry `values` through the control flow of `op` into `targets`."""
        flat: list[SSAValue] = []
        for value, target in zip(values, targets, strict=True):
            if not is_handle(value):
                flat.append(self.scalar(value))
            elif self._invariant(target, op) is None:
                if self._carries_memref(value, op):
                    flat.append(cast(SSAValue, self._buffer(value).source))
                if isinstance(handle := self._handles[value], TileHandle):
                    flat += map(self._b.index, handle.indices())
                else:
                    flat += map(self._b.index, (handle.offset, *run_time_numbers(handle.axes, self._flow.axes(value))))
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
                buffer = self._buffer(value)
                if self._carries_memref(value, op):
                    buffer = Buffer(next(flat), "one of its pointers", buffer.space)
                if isinstance(handle := self._handles[value], TileHandle):
                    self._handles[target] = handle.with_indices(buffer, flat)
                else:
                    self._handles[target] = ViewRef(buffer, next(flat), completed(self._flow.axes(value), flat))

    def _buffer(self, value: SSAValue) -> Buffer:
        return handle.buffer if isinstance(handle := self._handles[value], TileHandle) else handle.base

    def _invariant(self, value: SSAValue, op: Operation) -> SSAValue | None:
        """The handle from outside `op` that `value` always is, if there is one."""
        match self._flow.origins(value):
            case [Port(position=position)]:
                return self._parameters[position]
            case [SSAValue() as origin] if not op.is_ancestor(origin.owner):
                return origin
            case _:
                return None

    def _carries_memref(self, value: SSAValue, op: Operation) -> bool:
        roots = self._flow.roots(value)
        parameters = [root for root in roots if isinstance(root, Port)]
        if parameters and (len(parameters) < len(roots) or len({_element_of(root) for root in parameters}) > 1):
            raise error_at(op, f"unsupported: '{op.name}' chooses between a parameter and memory of another kind")
        slots = {step.ring_key for root in roots if isinstance(root, SSAValue) and _is_slot(step := root.owner)}
        return len(parameters) > 1 or len(slots) > 1

    def convert(self, op: Operation) -> None:
        """Converts an op that makes or reads handles and touches no memory."""
        match op:
            case pto.ViewOp():
                self._handles[op.results[0]] = op.derive(self._numbers, self.view(op.source))
            case pto.ViewQueryOp():
                self.set_index(op.result, self._query(op))
            case pto.AllocTileOp():
                address = None if op.addr is None else self.scalar(op.addr)
                self._make_tile(op, *self._tiles.allocate(op, address, self._held(op)))
            case pto.TileAliasOp():
                self._alias(op)
            case pto.SetValidShapeOp():
                self._set_valid_shape(op)
            case pto.GetValidShapeOp():
                for result, extent in zip(op.results, self._tiles.valid_shape(self.tile(op.tile)), strict=True):
                    self.set_index(result, extent)
            case _:
                raise error_at(op, f"cannot lower '{op.name}' to loops")

    def define_view(self, value: SSAValue, view: ArrayView) -> None:
        self._handles[value] = view

    def bind_popped(self, op: pto.PopOp, start: Index) -> None:
        """`start` counts elements from address 0."""
        type, (rows, columns) = pto.tile_of(op.result), map(self._numbers.of, op.valid_shape)
        buffer = self._tiles.addressed(type.space)
        self._define_tile(op.result, TileHandle(buffer, type, start, type.pitch, (rows, columns)))

    def offset_in(self, tile: TileHandle, *position: SSAValue) -> Index:
        """The offset of the element in this row and column."""
        return offset_of(self._numbers, tile.type, TileRef(tile.offset, tile.pitch), *map(self.index, position))

    def require_box_start(self, tile: pto.Tile, origin: Sequence[Index], op: Operation) -> None:
        for what, at, step in zip(("row", "column"), origin, tile.grain, strict=True):
            if step > 1:
                fault = f"needs a first {what} that is a multiple of {step}, at which a box starts"
                self._checker.require(self._b.compare("eq", self._b.rem(at, step), 0), op, fault)

    def _query(self, op: pto.ViewQueryOp) -> Index:
        b, choices, dimension = self._b, op.choices(self.view(op.view)), self.index(op.dimension)
        self._checker.require(b.below(dimension, len(choices)), op, f"needs a dimension from 0 to {len(choices) - 1}")
        chosen: Index = 0
        for axis, value in enumerate(choices):
            chosen = b.select(b.compare("eq", dimension, axis), value, chosen)
        return chosen

    def _alias(self, op: pto.TileAliasOp) -> None:
        source, type = self.tile(op.source), pto.tile_of(op.result)
        start, size = source.offset, source.type.element.size
        self.require_box_start(source.type, [*map(self._numbers.of, op.origin)], op)
        if size != type.element.size:
            if not source.buffer.is_private:
                raise error_at(
                    op,
                    f"'{op.name}' cannot change a parameter's element size in a function that nothing calls",
                )
            start = self._tiles.elements(self._b.mul(start, size), type, op)
        self._make_tile(op, source.buffer, start, source.pitch)

    def _make_tile(self, op: pto.TileHandleOp, buffer: Buffer, start: Index, pitch: Index = 0) -> None:
        ref, (rows, columns) = op.derive(self._numbers, start, pitch), map(self._numbers.of, op.valid_shape)
        self._define_tile(op.result, TileHandle(buffer, pto.tile_of(op.result), ref.start, ref.pitch, (rows, columns)))

    def _set_valid_shape(self, op: pto.SetValidShapeOp) -> None:
        rows, columns = map(self._numbers.of, op.valid_shape)
        for extent, given in (rows, self.index(op.valid_row)), (columns, self.index(op.valid_col)):
            if self._checker.enabled and extent != given:
                is_kept = self._b.compare("eq", given, extent)
                self._checker.require(is_kept, op, "changes an extent that the tile's type states")
        self._tiles.set_valid_shape(self.tile(op.tile), (rows, columns))

    def _held(self, op: Operation) -> list[TileHandle]:
        return [self.tile(value) for value in self._tiles.holders(op)]

    def _define_tile(self, value: SSAValue, tile: TileHandle) -> None:
        self._handles[value] = tile
        if self._flow.is_mutable(value):
            self._tiles.keep_shape_in_memory(
                tile, self._held(value.owner) if isinstance(value.owner, Operation) else []
            )


def _is_slot(op: object) -> TypeGuard[pto.QueueOp]:
    return isinstance(op, pto.QueueOp) and op.is_slot


def _element_of(handle: Holder) -> ElementType:
    type = handle.type
    return type.data.element if isinstance(type, pto.TileType) else cast(pto.PtrType | pto.ViewType, type).element
