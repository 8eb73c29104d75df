"""What pointers, views and tiles become: a tensor, and the numbers that Ascend C's tensors do not hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.ascendc.limits import BLOCK, REPEAT
from ptoc.dialects.ascendc.tensors import AssignOp, LocalTensorOp, ReadOp, VariableOp
from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType, VariableType
from ptoc.dialects.building import Index, folded
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import PtrType, TileType, ViewType, tile_of, view_of
from ptoc.dialects.pto.chips.windows import Axis
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder, Size
from ptoc.lowering.ascend.to_ascendc.flow import Port, TileFlow, keeps_pitch


@dataclass(frozen=True)
class View:
    """Global memory from `tensor[offset]` on. A pointer is a view without axes."""

    tensor: SSAValue
    offset: Index = 0
    axes: tuple[Axis, ...] = ()


@dataclass(frozen=True)
class Buffer:
    tensor: SSAValue
    pitch: Index
    """Elements from one row to the next, or from one column to the next in a column-major tile."""
    valid: tuple[Index, ...]
    """The valid rows and columns, or the variables that hold them."""


class Grid(NamedTuple):
    """The valid region of a tile at one point of the program."""

    tensor: SSAValue
    pitch: Index
    rows: Size
    cols: Size


def is_handle(type: Attribute) -> bool:
    return isinstance(type, TileType | PtrType | ViewType)


class Handles:
    """The lowered form of each handle in a function."""

    def __init__(self, builder: CoreBuilder, flow: TileFlow, entry: Block) -> None:
        self._b, self._flow, self._entry = builder, flow, entry
        self.views: dict[SSAValue, View] = {}
        self.buffers: dict[SSAValue, Buffer] = {}

    def grid(self, tile: SSAValue) -> Grid:
        buffer = self.buffers[tile]
        rows, cols = map(Size.of, map(self._read, buffer.valid), tile_of(tile).shape)
        return Grid(buffer.tensor, buffer.pitch, rows, cols)

    def lower(self, op: Operation) -> Sequence[Index] | None:
        """Follows an op on handles, and gives its scalar results. None for any other op."""
        b = self._b
        match op:
            case pto.AllocTileOp():
                self._define(op.result, self._allocate(op), tile_of(op.result).pitch, (op.valid_row, op.valid_col))
            case pto.TileAliasOp():
                self._alias(op)
            case pto.SetValidShapeOp():
                self._set_valid(op.tile, (op.valid_row, op.valid_col))
            case pto.GetValidShapeOp():
                return [*map(self._read, self.buffers[op.tile].valid)]
            case pto.AddPtrOp():
                pointer = self.views[op.pointer]
                self.views[op.result] = replace(pointer, offset=b.add(pointer.offset, op.offset))
            case pto.MakeTensorViewOp():
                axes = tuple(map(Axis, map(folded, op.shape), map(folded, op.strides)))
                self.views[op.result] = replace(self.views[op.pointer], axes=axes)
            case pto.PartitionViewOp():
                self.views[op.result] = self._partition(op)
            case pto.ViewQueryOp():
                axes = self._axes(op.view, op)
                *choices, answer = (
                    axis.size if isinstance(op, pto.GetTensorViewDimOp) else axis.stride for axis in axes
                )
                for position, choice in enumerate(choices):
                    answer = b.select(b.compare("eq", op.dimension, position), choice, answer)
                return [answer]
            case _:
                return None
        return ()

    def _allocate(self, op: pto.AllocTileOp) -> SSAValue:
        if op.addr is None:
            raise error_at(op, "this tile has no address; --schedule plans one")
        tile = tile_of(op.result)
        size = -(-tile.bytes // BLOCK) * BLOCK + (REPEAT - BLOCK if self._flow.is_overread(op.result) else 0)
        return self._b.insert(LocalTensorOp(op.addr, self._b.index(size // tile.element.size), tile.element)).result

    def _alias(self, op: pto.TileAliasOp) -> None:
        b, parent, tile = self._b, self.buffers[op.source], tile_of(op.result)
        pitch = parent.pitch if keeps_pitch(op) else tile.pitch
        if isinstance(op, pto.SubviewOp):
            line, start = (op.row, op.col) if tile.is_row_major else (op.col, op.row)
            self._define(op.result, b.offset(parent.tensor, b.add(b.mul(line, pitch), start)), pitch, op.valid)
        else:
            self._define(op.result, b.viewed_as(parent.tensor, tile.element), pitch, ())

    def _define(self, value: SSAValue, tensor: SSAValue, pitch: Index, given: Sequence[SSAValue | None]) -> None:
        tile = tile_of(value)
        tensor.name_hint = tensor.name_hint or value.name_hint
        valid = [
            static if static is not None else most if dynamic is None else dynamic
            for static, dynamic, most in zip(tile.valid, given or (None, None), tile.shape, strict=True)
        ]
        variables: list[Index] = []
        if self._flow.is_mutable(value):
            with self._b.inside(InsertPoint.at_start(self._entry)):
                for extent in ("rows", "cols"):
                    variables.append(variable := self._b.insert(VariableOp()).result)
                    variable.name_hint = f"{value.name_hint or 'valid'}_{extent}"
        self.buffers[value] = Buffer(tensor, pitch, tuple(variables))
        self._set_valid(value, valid)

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

    def _partition(self, op: pto.PartitionViewOp) -> View:
        b, source, shape = self._b, self.views[op.source], view_of(op.result).shape
        strides = [axis.stride for axis in self._axes(op.source, op)]
        offset = source.offset
        for start, stride in zip(op.offsets, strides, strict=True):
            offset = b.add(offset, b.mul(start, stride))
        axes = list(map(Axis, map(folded, op.sizes), strides))
        if len(axes) == len(shape):
            axes = [axis if size is None else Axis(size, axis.stride) for axis, size in zip(axes, shape, strict=True)]
        # A result of another rank has dropped or gained axes of size 1.
        while len(axes) > len(shape) and axes[-1].size == 1 and shape[-1] != 1:
            axes.pop()
        while len(axes) > len(shape) and (unit := next((axis for axis in axes[:-1] if axis.size == 1), None)):
            axes.remove(unit)
        return View(source.tensor, offset, (*[Axis(1, 0)] * (len(shape) - len(axes)), *axes))

    def _axes(self, view: SSAValue, user: Operation) -> tuple[Axis, ...]:
        axes = self.views[view].axes
        if len(axes) != _rank(view.type):
            raise error_at(user, "a window that merges dimensions of its view can only be loaded or stored")
        return axes

    # Control flow and calls pass a handle on as several values.

    def flatten(self, value: SSAValue, user: Operation) -> list[SSAValue]:
        b = self._b
        if not is_handle(value.type):
            return [value]
        if not isinstance(value.type, TileType):
            view = self.views[value]
            return [b.offset(view.tensor, view.offset), *(b.index(n) for axis in self._axes(value, user) for n in axis)]
        buffer = self.buffers[value]
        numbers = [buffer.valid[axis] for axis in _carried_axes(self._flow, value, value.type)]
        return [buffer.tensor, *map(b.index, numbers + [buffer.pitch] * (self._flow.pitch(value) is None))]

    def unflatten(self, value: SSAValue, parts: Iterator[SSAValue]) -> None:
        """Has the next of `parts` stand for `value`, and names them after it."""

        def take(suffix: str = "") -> SSAValue:
            part = next(parts)
            part.name_hint = value.name_hint and value.name_hint + suffix
            return part

        first = take()
        if isinstance(value.type, TileType):
            carried = _carried_axes(self._flow, value, value.type)
            valid = [
                take(suffix) if axis in carried else static or 0
                for axis, (static, suffix) in enumerate(zip(tile_of(value).valid, ("_rows", "_cols"), strict=True))
            ]
            self.buffers[value] = Buffer(first, self._flow.pitch(value) or take("_pitch"), tuple(valid))
        elif is_handle(value.type):
            shape = value.type.shape if isinstance(value.type, ViewType) else ()
            axes = [Axis(take(f"_size{axis}"), take(f"_stride{axis}")) for axis in range(len(shape))]
            known = (axis if size is None else Axis(size, axis.stride) for axis, size in zip(axes, shape, strict=True))
            self.views[value] = View(first, 0, tuple(known))
        else:
            value.replace_all_uses_with(first)


def flat_types(flow: TileFlow, holder: SSAValue | Port, type: Attribute) -> list[Attribute]:
    """The types of the values that `Handles.flatten` gives."""
    if isinstance(type, PtrType | ViewType):
        return [GlobalTensorType.of(type.element), *[IndexType()] * (2 * _rank(type))]
    if not isinstance(type, TileType):
        return [type]
    extent = VariableType() if flow.is_mutable(holder) else IndexType()
    extents = [extent for _ in _carried_axes(flow, holder, type)]
    return [LocalTensorType.of(type.data.element), *extents, *[IndexType()] * (flow.pitch(holder) is None)]


def _carried_axes(flow: TileFlow, holder: SSAValue | Port, type: TileType) -> list[int]:
    return [axis for axis, static in enumerate(type.data.valid) if static is None or flow.is_mutable(holder)]


def _rank(type: Attribute) -> int:
    return len(type.shape) if isinstance(type, ViewType) else 0
