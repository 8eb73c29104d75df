"""Ops that read or write the rows, or the elements, of a table in global memory that a tile of indices names."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import reduce
from typing import ClassVar

from xdsl.dialects import arith
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import attr_def, irdl_attr_definition, irdl_op_definition, opt_attr_def

from ptoc.dialects.building import Index, constant_of, folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.analysis.windows import joined, view_ref
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.attributes import AtomicType, AtomicTypeAttr, EnumAttr, Pipe
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.cube_copies import CubeOp, HasCubeForm
from ptoc.dialects.pto.expectations import differ, exceeds, mismatch, spell
from ptoc.dialects.pto.handles import Numbers, ViewAxis, rows_and_columns
from ptoc.dialects.pto.hardware import Space
from ptoc.dialects.pto.indices import IndexingOp
from ptoc.dialects.pto.movement import LoadScalarOp, StoreScalarOp, TLoadOp, TStoreOp
from ptoc.dialects.pto.tile_scalar import TExpandSOp
from ptoc.dialects.pto.tiles import TileHandleOp, has_fixed_shape
from ptoc.dialects.pto.types import BLOCK_BYTES, Extent, PtrType, Tile, ViewType, tile_of
from ptoc.dialects.pto.views import GetTensorViewDimOp, PartitionViewOp, ViewOp, view_of


class Coalesce(StrEnum):
    """What one index names."""

    ROW = "row"
    ELEMENT = "elem"


class OutOfBounds(StrEnum):
    """What an index outside the table does. `clamp` and `wrap` read it as unsigned, so -1 is past the end."""

    ERROR = "undefined"
    CLAMP = "clamp"
    WRAP = "wrap"
    ZERO = "zero"
    SKIP = "skip"


class ScatterAtomic(StrEnum):
    NONE = "none"
    ADD = "add"
    MAX = "max"
    MIN = "min"


class ScatterConflict(StrEnum):
    DEFAULT = "default"
    LAST = "last"


@irdl_attr_definition
class CoalesceAttr(EnumAttr[Coalesce], SpacedOpaqueSyntaxAttribute):
    name = "pto.coalesce"
    VALUES = Coalesce


@irdl_attr_definition
class GatherOobAttr(EnumAttr[OutOfBounds], SpacedOpaqueSyntaxAttribute):
    name = "pto.gather_oob"
    VALUES = OutOfBounds


@irdl_attr_definition
class ScatterOobAttr(EnumAttr[OutOfBounds], SpacedOpaqueSyntaxAttribute):
    name = "pto.scatter_oob"
    VALUES = OutOfBounds


@irdl_attr_definition
class ScatterAtomicAttr(EnumAttr[ScatterAtomic], SpacedOpaqueSyntaxAttribute):
    name = "pto.scatter_atomic_op"
    VALUES = ScatterAtomic


@irdl_attr_definition
class ScatterConflictAttr(EnumAttr[ScatterConflict], SpacedOpaqueSyntaxAttribute):
    name = "pto.scatter_conflict"
    VALUES = ScatterConflict


TABLE_ATTRIBUTES: tuple[type[Attribute], ...] = (
    CoalesceAttr,
    GatherOobAttr,
    ScatterOobAttr,
    ScatterAtomicAttr,
    ScatterConflictAttr,
)


class TableOp(IndexingOp):
    """Moves a tile's valid region from or to a window, whose last axis is its columns.

    With `row`, the indices are one row or one column, and each names a row of the window. With `elem`, they have the
    tile's valid shape, and count the window's elements in row-major order.
    """

    coalesce = opt_attr_def(CoalesceAttr)

    IGNORING: ClassVar[OutOfBounds]
    """The mode in which an index out of range is not used."""

    @property
    @abstractmethod
    def tile(self) -> SSAValue: ...

    @property
    @abstractmethod
    def window(self) -> SSAValue: ...

    @property
    @abstractmethod
    def out_of_bounds(self) -> OutOfBounds: ...

    @property
    def indices(self) -> SSAValue:
        return self.ins[1]

    @property
    def moves_rows(self) -> bool:
        """Without the attribute, indices that have the tile's valid shape name elements."""
        if self.coalesce is not None:
            return self.coalesce.data is Coalesce.ROW
        return any(map(differ, _known_valid(self.indices), _known_valid(self.tile)))

    @property
    def has_column_of_indices(self) -> bool:
        rows, cols = _known_valid(self.indices)
        if {rows, cols}.isdisjoint({0, 1}):
            return not tile_of(self.indices).is_row_major
        return cols in (0, 1) and rows != 0

    @property
    def pipe(self) -> Pipe:
        """What a kernel's own flags take it for."""
        return Pipe.V if arch_of(self) is Arch.A5 else super().pipe

    def verify_(self) -> None:
        super().verify_()
        tile, indices, window = tile_of(self.tile), tile_of(self.indices), view_of(self.window)
        if window.element.signless != tile.element.signless:
            raise mismatch(f"a window of {tile.element}, like the tile", window.element)
        if not indices.element.is_integer:
            raise mismatch("integers as indices", indices.element)
        if self.out_of_bounds not in (modes := (OutOfBounds.ERROR, OutOfBounds.CLAMP, OutOfBounds.WRAP, self.IGNORING)):
            raise mismatch(f"one of {', '.join(modes)} for an index out of range", self.out_of_bounds)
        if not self.moves_rows:
            if any(map(exceeds, tile.valid, _room(indices))):
                raise mismatch(f"an index for each of the {spell(tile.valid)} elements", spell(_room(indices)))
            return
        length, width = _room(indices)[:: 1 if self.has_column_of_indices else -1]
        if exceeds(tile.valid_rows, length) or (None not in indices.valid and width > 1):
            wanted = spell([tile.valid_rows])
            raise mismatch(
                f"indices with the valid shape 1x{wanted} or {wanted}x1, one for each row", spell(indices.valid)
            )

    def expand(self, b: TileBuilder) -> None:
        rows, cols = b.valid_shape(self.tile)
        table = _Table(b, self.window, tile_of(self.tile), has_rows=self.moves_rows)
        if not self.moves_rows:
            with b.positions(rows, cols) as (row, col):
                self.move_element(b, table, row, col, *self._entry(b, table.size, row, col))
            return
        with b.loop(0, rows) as row:
            entry = self._entry(b, table.size, *((row, 0) if self.has_column_of_indices else (0, row)))
            self.move_row(b, table, b.subview(self.tile, (row, 0), (1, tile_of(self.tile).cols), (1, cols)), *entry)

    @abstractmethod
    def move_row(
        self, b: TileBuilder, table: _Table, line: SSAValue, entry: Index, exists: bool | SSAValue
    ) -> None: ...

    @abstractmethod
    def move_element(
        self, b: TileBuilder, table: _Table, row: Index, col: Index, entry: Index, exists: bool | SSAValue
    ) -> None: ...

    def _entry(self, b: TileBuilder, size: Index, row: Index, col: Index) -> tuple[Index, bool | SSAValue]:
        """The entry that one index stands for, and whether the table has it."""
        mode, element = self.out_of_bounds, tile_of(self.indices).element
        if mode not in (OutOfBounds.CLAMP, OutOfBounds.WRAP):
            index = b.get_index(self.indices, row, col)
            if mode is OutOfBounds.ERROR:
                return index, b.check_index(index, size, self.reported_name)
            return index, b.insert(arith.CmpiOp(index, b.index(size), "ult")).result
        index = b.index(b.as_index(b.get(self.indices, row, col), ElementType.integer(element.bits, signed=False)))
        count = b.maximum(size, 1)
        fit, bound = (arith.MinUIOp, b.sub(count, 1)) if mode is OutOfBounds.CLAMP else (arith.RemUIOp, count)
        entry = b.insert(fit(index, b.index(bound))).result
        return entry, count == size or b.check_index(entry, size, self.reported_name)  # an empty table has no entry


@irdl_op_definition
class MatGatherOp(CubeOp):
    """Fills the valid region of a `mat` tile from the first window, at the indices in the second.

    To gather elements, a chip needs a third window in which to arrange them. Its contents are undefined afterwards.
    """

    name = "pto.mgather"
    FORM: ClassVar = (Access.ANY, Access.ANY, Access.SCRATCH)

    coalesce = attr_def(CoalesceAttr)
    gather_oob = opt_attr_def(GatherOobAttr, attr_name="gatherOob")

    @property
    def reported_name(self) -> str:
        return self.name

    @property
    def moves_rows(self) -> bool:
        return self.coalesce.data is Coalesce.ROW

    @property
    def out_of_bounds(self) -> OutOfBounds:
        return OutOfBounds.ERROR if self.gather_oob is None else self.gather_oob.data

    def verify_(self) -> None:
        super().verify_()
        for value in self.ins:
            if not isinstance(value.type, ViewType):
                raise mismatch("only windows of global memory as the inputs of a gather into mat", value.type)
        table, indices, *scratch = map(view_of, self.ins)
        if (tile := tile_of(self.dst)).space is not Space.MAT or not tile.is_nz:
            raise mismatch("a mat tile with blayout=col_major and slayout=row_major, or a plain vec tile", f"<{tile}>")
        for window in (table, *scratch):
            if window.element.signless != tile.element.signless:
                raise mismatch(f"a window of {tile.element}, like the tile", window.element)
        if indices.element.signless != ElementType.I32.signless:
            raise mismatch("indices of type i32", indices.element)
        if self.out_of_bounds is OutOfBounds.SKIP:
            raise mismatch("one of undefined, clamp, wrap, zero for an index out of range", self.out_of_bounds)
        if not self.moves_rows and not scratch:
            raise mismatch("a scratch window, to gather elements into mat", "none")


@irdl_op_definition
class MGatherOp(HasCubeForm, TableOp):
    """Fills dst from the window. A chip gives zeros for an index that is an error."""

    name = "pto.mgather"
    CUBE_FORM: ClassVar = MatGatherOp
    FORM: ClassVar = (Access.ANY, Access.ANY)
    IGNORING: ClassVar = OutOfBounds.ZERO

    gather_oob = opt_attr_def(GatherOobAttr, attr_name="gatherOob")

    @property
    def tile(self) -> SSAValue:
        return self.dst

    @property
    def window(self) -> SSAValue:
        return self.ins[0]

    @property
    def out_of_bounds(self) -> OutOfBounds:
        return OutOfBounds.ERROR if self.gather_oob is None else self.gather_oob.data

    def move_row(self, b: TileBuilder, table: _Table, line: SSAValue, entry: Index, exists: bool | SSAValue) -> None:
        def load() -> None:
            b.insert(TLoadOp([table.entry(entry, b.valid_shape(self.dst)[1])], line))

        def clear() -> None:
            b.compute(TExpandSOp, [0], line)

        b.branch(exists, load, clear)

    def move_element(
        self, b: TileBuilder, table: _Table, row: Index, col: Index, entry: Index, exists: bool | SSAValue
    ) -> None:
        zero = b.constant(0, tile_of(self.dst).element.signless)
        (value,) = b.branch(exists, lambda: [table.get(entry)], lambda: [zero])
        b.set(self.dst, row, col, b.index(value))


@irdl_op_definition
class MScatterOp(TableOp):
    """Writes a to the window in row-major order, so that the last duplicate wins, or combines each atomically.

    A chip skips an index that is an error.
    """

    name = "pto.mscatter"
    FORM: ClassVar = (Access.ELEMENT, Access.ANY)
    IGNORING: ClassVar = OutOfBounds.SKIP

    scatter_oob = opt_attr_def(ScatterOobAttr, attr_name="scatterOob")
    atomic = opt_attr_def(ScatterAtomicAttr, attr_name="scatterAtomicOp")
    conflict = opt_attr_def(ScatterConflictAttr, attr_name="scatterConflict")
    """Either value gives the last duplicate."""

    @property
    def tile(self) -> SSAValue:
        return self.ins[0]

    @property
    def window(self) -> SSAValue:
        return self.dst

    @property
    def out_of_bounds(self) -> OutOfBounds:
        return OutOfBounds.ERROR if self.scatter_oob is None else self.scatter_oob.data

    @property
    def combination(self) -> ScatterAtomic:
        return ScatterAtomic.NONE if self.atomic is None else self.atomic.data

    @property
    def _store_attributes(self) -> Mapping[str, Attribute]:
        kind = AtomicType[self.combination.name]
        return {} if kind is AtomicType.NONE else {"atomicType": AtomicTypeAttr(kind)}

    def move_row(self, b: TileBuilder, table: _Table, line: SSAValue, entry: Index, exists: bool | SSAValue) -> None:
        with b.when(exists):
            b.insert(TStoreOp([line], table.entry(entry, b.valid_shape(self.tile)[1]), self._store_attributes))

    def move_element(
        self, b: TileBuilder, table: _Table, row: Index, col: Index, entry: Index, exists: bool | SSAValue
    ) -> None:
        with b.when(exists):
            table.set(entry, b.get(self.tile, row, col), self._store_attributes)


class _Table:
    """A window as numbered entries, which are its rows or its elements."""

    def __init__(self, b: TileBuilder, window: SSAValue, tile: Tile, *, has_rows: bool) -> None:
        self._b, self._window, self._element = b, window, tile.element
        self._start, self._offset, axes = (
            view_ref(window, Numbers.built_by(b)) if _has_pointer(window) else (None, 0, ())
        )
        if self._start is None:  # only whoever made the view knows its strides
            axes = [ViewAxis[SSAValue](_extent(b, window, axis), 0) for axis in range(len(view_of(window).shape))]
        axes = [ViewAxis[SSAValue](folded(size), folded(stride)) for size, stride in axes]
        self._columns = ViewAxis[SSAValue](1, 1)
        if has_rows and self._start is None:
            *axes, self._columns = axes
        elif has_rows:
            axes, self._columns = rows_and_columns(axes, tile)
        self._axes = axes if self._start is None else joined([axis for axis in axes if axis.size != 1] or axes[:1])
        self.size: Index = b.maximum(reduce(b.mul, (axis.size for axis in self._axes), 1), 0)

    def entry(self, number: Index, width: Index) -> SSAValue:
        """The window of the first `width` columns of an entry."""
        b, width = self._b, self._b.minimum(width, self._columns.size)
        if self._start is None:
            view, rank = self._window, len(view_of(self._window).shape)
            offsets, sizes = [*self._coordinates(number), 0][:rank], [*[1] * (rank - 1), width]
        else:
            stride = self._columns.stride
            view = b.view(b.moved(self._start, self._offset_of(number)), [1, width], [b.mul(width, stride), stride])
            offsets, sizes = [0, 0], [1, width]
        return b.insert(PartitionViewOp(view, [*map(b.index, offsets)], [*map(b.index, sizes)])).result

    def get(self, number: Index) -> SSAValue:
        b = self._b
        if self._start is not None:
            return b.insert(LoadScalarOp(self._start, b.index(self._offset_of(number)))).result
        b.insert(TLoadOp([self.entry(number, 1)], cell := self._cell()))
        return b.get(cell, 0, 0)

    def set(self, number: Index, value: SSAValue, attributes: Mapping[str, Attribute]) -> None:
        b = self._b
        if self._start is not None and not attributes:
            b.insert(StoreScalarOp(value, self._start, b.index(self._offset_of(number))))
            return
        b.set(cell := self._cell(), 0, 0, value)
        b.insert(TStoreOp([cell], self.entry(number, 1), attributes))

    def _cell(self) -> SSAValue:
        return self._b.tile(self._element, (1, BLOCK_BYTES // self._element.size), (1, 1))

    def _coordinates(self, number: Index) -> Sequence[Index]:
        inner: list[Index] = []
        for axis in reversed(self._axes[1:]):
            inner.insert(0, self._b.rem(number, axis.size))
            number = self._b.div(number, axis.size)
        return [number, *inner]

    def _offset_of(self, number: Index) -> Index:
        steps = map(self._b.mul, self._coordinates(number), (axis.stride for axis in self._axes))
        return reduce(self._b.add, steps, self._offset)


def _has_pointer(view: SSAValue) -> bool:
    while isinstance(made := view.owner, ViewOp):
        view = made.source
    return isinstance(view.type, PtrType)


def _extent(b: TileBuilder, view: SSAValue, axis: int) -> Index:
    static = view_of(view).shape[axis]
    return b.insert(GetTensorViewDimOp(view, b.index(axis))).result if static is None else static


def _known_valid(tile: SSAValue) -> tuple[Extent, Extent]:
    """What the type says, or else the constants that the tile was made with and keeps."""
    made = tile.owner
    if not isinstance(made, TileHandleOp) or not has_fixed_shape(tile):
        return tile_of(tile).valid
    rows, cols = map(constant_of, made.valid_shape)
    return rows, cols


def _room(tile: Tile) -> tuple[int, int]:
    """The most that the valid shape can be."""
    rows, cols = (size if valid is None else valid for valid, size in zip(tile.valid, tile.shape, strict=True))
    return rows, cols
