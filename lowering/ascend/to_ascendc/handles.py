"""What pointers, views and tiles become: a tensor, and the numbers that Ascend C's tensors do not hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.ascendc.control import TrapOp
from ptoc.dialects.ascendc.tensors import AssignOp, LocalTensorOp, ReadOp, VariableOp
from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType, VariableType
from ptoc.dialects.building import Index
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import PtrType, TileType, ViewType, tile_of
from ptoc.dialects.pto.analysis.flow import Holder
from ptoc.dialects.pto.handles import Numbers, TileRef, ViewAxis, ViewRef, is_handle, offset_of
from ptoc.dialects.pto.hardware import BLOCK_BYTES, BOX_ROWS, REPEAT_BYTES, memory_of
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.ascend.computed_addresses import highest_address
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.flow import TileFlow

GlobalView: TypeAlias = ViewRef[SSAValue, SSAValue]
"""A view or a pointer, whose base is a global tensor."""


@dataclass(frozen=True)
class LocalTile:
    tensor: SSAValue
    pitch: Index
    """Elements from one row to the next, or from one column to the next in a column-major tile."""
    valid: tuple[Index, ...]
    """The valid rows and columns, or the variables that hold them."""


class ValidRegion(NamedTuple):
    """The valid region of a tile at one point of the program."""

    tensor: SSAValue
    pitch: Index
    rows: Size
    cols: Size


class Handles:
    """The lowered form of each handle in a function."""

    def __init__(self, builder: CoreBuilder, flow: TileFlow, entry: Block) -> None:
        self._b, self._flow, self._entry = builder, flow, entry
        self._numbers = Numbers.built_by(builder)
        self.views: dict[SSAValue, GlobalView] = {}
        self.buffers: dict[SSAValue, LocalTile] = {}

    def grid(self, tile: SSAValue) -> ValidRegion:
        buffer = self.buffers[tile]
        rows, cols = map(Size.of, map(self._read, buffer.valid), tile_of(tile).shape)
        return ValidRegion(buffer.tensor, buffer.pitch, rows, cols)

    def stored_pitch(self, tile: SSAValue) -> Index:
        """A compact accumulator is packed by its valid rows."""
        if tile_of(tile).space is not pto.Space.ACC or tile_of(tile).compact != 1:
            return self.buffers[tile].pitch
        return self._b.scaled(self._b.whole_units(self.grid(tile).rows, BOX_ROWS), BOX_ROWS).value

    def element_at(self, tile: SSAValue, row: Index = 0, column: Index = 0) -> SSAValue:
        """The tensor that starts there."""
        offset = offset_of(self._numbers, tile_of(tile), TileRef(0, self.stored_pitch(tile)), row, column)
        return self._b.offset(self.buffers[tile].tensor, offset)

    def lower(self, op: pto.AnyHandleOp) -> Sequence[Index]:
        """Follows an op on handles, and gives its scalar results."""
        b = self._b
        match op:
            case pto.AllocTileOp():
                self._define(op, self._allocate(op))
            case pto.TileAliasOp():
                source = self.buffers[op.source]
                self._define(op, source.tensor, source.pitch)
            case pto.SetValidShapeOp():
                self._set_valid(op.tile, op.valid_shape)
            case pto.GetValidShapeOp():
                return [*map(self._read, self.buffers[op.tile].valid)]
            case pto.ViewOp():
                self.views[op.results[0]] = op.derive(self._numbers, self.views[op.source])
            case pto.ViewQueryOp():
                *choices, answer = op.choices(self.views[op.view])
                for position, choice in enumerate(choices):
                    answer = b.select(b.compare("eq", op.dimension, position), choice, answer)
                return [answer]
            case _:
                raise error_at(op, f"{op.name} has no counterpart in Ascend C")
        return ()

    def _allocate(self, op: pto.AllocTileOp) -> SSAValue:
        if op.addr is None:
            raise error_at(op, "this tile has no address; --schedule plans one")
        if (highest := highest_address(op)) is not None:
            is_too_high = arith.CmpiOp(op.addr, self._b.constant(highest, op.addr.type), "ugt")
            with self._b.when(self._b.insert(is_too_high).result):
                self._b.insert(TrapOp())
        tile = tile_of(op.result)
        size = round_up(tile.bytes, memory_of(op, tile.space).alignment) + (
            REPEAT_BYTES - BLOCK_BYTES if self._flow.is_overread(op.result) else 0
        )
        count = self._b.index(size // tile.element.size)
        return self._b.insert(LocalTensorOp(op.addr, count, tile.element, tile.space)).result

    def _define(self, op: pto.TileHandleOp, source: SSAValue, source_pitch: Index = 0) -> None:
        value, (start, pitch) = op.result, op.derive(self._numbers, 0, source_pitch)
        tensor = self._b.viewed_as(self._b.offset(source, start), tile_of(value).element)
        tensor.name_hint = tensor.name_hint or value.name_hint
        variables: list[Index] = []
        if self._flow.is_mutable(value):
            with self._b.inside(InsertPoint.at_start(self._entry)):
                for extent in ("rows", "cols"):
                    variables.append(variable := self._b.insert(VariableOp()).result)
                    variable.name_hint = f"{value.name_hint or 'valid'}_{extent}"
        self.buffers[value] = LocalTile(tensor, pitch, tuple(variables))
        self._set_valid(value, op.valid_shape)

    def _set_valid(self, value: SSAValue, extents: Sequence[Index]) -> None:
        b, buffer = self._b, self.buffers[value]
        valid = tuple(b.size(extent, most).value for extent, most in zip(extents, tile_of(value).shape, strict=True))
        if not self._flow.is_mutable(value):
            self.buffers[value] = replace(buffer, valid=valid)
            return
        for variable, extent in zip(buffer.valid, valid, strict=True):
            b.insert(AssignOp(b.index(variable), b.index(extent)))

    def _read(self, extent: Index) -> Index:
        is_variable = isinstance(extent, SSAValue) and isinstance(extent.type, VariableType)
        return self._b.insert(ReadOp(self._b.index(extent))).result if is_variable else extent

    # Control flow and calls pass a handle on as several values.

    def flatten(self, value: SSAValue, user: Operation) -> list[SSAValue]:
        b = self._b
        if not is_handle(value):
            return [value]
        if not isinstance(value.type, TileType):
            view = self.views[value]
            numbers = (number for axis in view.dimensions(value.type, user) for number in axis)
            return [b.offset(view.base, view.offset), *map(b.index, numbers)]
        buffer = self.buffers[value]
        numbers = [buffer.valid[axis] for axis in _carried_axes(self._flow, value, tile_of(value))]
        return [buffer.tensor, *map(b.index, numbers + [buffer.pitch] * (self._flow.pitch(value) is None))]

    def unflatten(self, value: SSAValue, parts: Iterator[SSAValue]) -> None:
        """Has the next of `parts` stand for `value`, and names them after it."""

        def take(suffix: str = "") -> SSAValue:
            part = next(parts)
            part.name_hint = value.name_hint and value.name_hint + suffix
            return part

        first = take()
        if isinstance(value.type, TileType):
            carried = _carried_axes(self._flow, value, tile_of(value))
            valid = [
                take(suffix) if axis in carried else static or 0
                for axis, (static, suffix) in enumerate(zip(tile_of(value).valid, ("_rows", "_cols"), strict=True))
            ]
            self.buffers[value] = LocalTile(first, self._flow.pitch(value) or take("_pitch"), tuple(valid))
        elif is_handle(value):
            shape = value.type.shape if isinstance(value.type, ViewType) else ()
            axes = [ViewAxis(take(f"_size{axis}"), take(f"_stride{axis}")) for axis in range(len(shape))]
            known = (
                axis if size is None else ViewAxis(size, axis.stride) for axis, size in zip(axes, shape, strict=True)
            )
            self.views[value] = ViewRef(first, 0, tuple(known))
        else:
            value.replace_all_uses_with(first)


def flat_types(flow: TileFlow, holder: Holder) -> list[Attribute]:
    """The types of the values that `Handles.flatten` gives."""
    type = holder.type
    if isinstance(type, PtrType | ViewType):
        rank = len(type.shape) if isinstance(type, ViewType) else 0
        return [GlobalTensorType.of(type.element), *[IndexType()] * (2 * rank)]
    if not isinstance(type, TileType):
        return [type]
    extent = VariableType() if flow.is_mutable(holder) else IndexType()
    extents = [extent for _ in _carried_axes(flow, holder, type.data)]
    return [LocalTensorType.of(type.data.element), *extents, *[IndexType()] * (flow.pitch(holder) is None)]


def _carried_axes(flow: TileFlow, holder: Holder, tile: pto.Tile) -> list[int]:
    return [axis for axis, static in enumerate(tile.valid) if static is None or flow.is_mutable(holder)]
