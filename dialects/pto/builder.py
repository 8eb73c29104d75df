"""Builds tile kernels without spelling out their types."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IndexType, ModuleOp, StringAttr, UnrealizedConversionCastOp, i64
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, Index, constant_of
from ptoc.dialects.checks import INDEX_ATTRIBUTE
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.base import TileOp
from ptoc.dialects.pto.cores import GetBlockIdxOp, GetBlockNumOp
from ptoc.dialects.pto.movement import TGetValOp, TLoadOp, TSetValOp, TStoreOp
from ptoc.dialects.pto.tiles import AllocTileOp, BitcastOp, GetValidShapeOp, SubviewOp, TileAliasOp, has_fixed_shape
from ptoc.dialects.pto.types import Layout, Tile, TileType, tile_of
from ptoc.dialects.pto.views import AddPtrOp, MakeTensorViewOp, PartitionViewOp


class TileBuilder(Builder):
    """Appends to a function of tile IR. Loops, branches and index arithmetic are `Builder`'s."""

    parameters: tuple[SSAValue, ...] = ()

    @classmethod
    def kernel(cls, module: ModuleOp, name: str, /, **parameters: Attribute) -> Self:
        """Adds a function with these parameters to `module`, and builds its body."""
        types = list(parameters.values())
        body = Block([end := func.ReturnOp()], arg_types=types)
        module.body.block.add_op(func.FuncOp(name, (types, ()), Region(body)))
        for argument, hint in zip(body.args, parameters, strict=True):
            argument.name_hint = hint if hint.isascii() and hint.isidentifier() else None
        builder = cls(InsertPoint.before(end))
        builder.parameters = body.args
        return builder

    def block_index(self) -> SSAValue:
        return self.insert(arith.IndexCastOp(self.insert(GetBlockIdxOp()), IndexType())).result

    def block_count(self) -> SSAValue:
        return self.insert(arith.IndexCastOp(self.insert(GetBlockNumOp()), IndexType())).result

    def moved(self, pointer: SSAValue, elements: Index) -> SSAValue:
        return pointer if constant_of(elements) == 0 else self.insert(AddPtrOp(pointer, self.index(elements))).result

    def view(self, pointer: SSAValue, shape: Sequence[Index], strides: Sequence[Index] | None = None) -> SSAValue:
        """Global memory as a tensor, by default a dense row-major one."""
        if strides is None:
            strides = [1]
            for size in reversed(shape[1:]):
                strides = [self.mul(size, strides[0]), *strides]
        return self.insert(MakeTensorViewOp(pointer, [*map(self.index, shape)], [*map(self.index, strides)])).result

    def tile(
        self,
        element: ElementType,
        shape: tuple[int, int],
        valid: tuple[Index, Index] | None = None,
        layout: Layout = Layout.ROW_MAJOR,
    ) -> SSAValue:
        """A new tile, all of which is valid by default. Scheduling gives it an address."""
        extents = valid or shape
        rows, cols = map(constant_of, extents)
        dynamic = (self.index(extent) if constant_of(extent) is None else None for extent in extents)
        return self.insert(AllocTileOp(Tile(element, *shape, rows, cols, layout).type, *dynamic)).result

    def load(self, tile: SSAValue, view: SSAValue, offsets: Sequence[Index]) -> SSAValue:
        """Fills the valid region of `tile` from the last two axes of `view`, and returns the tile."""
        return self.compute(TLoadOp, [self._window(tile, view, offsets)], tile)

    def store(self, tile: SSAValue, view: SSAValue, offsets: Sequence[Index]) -> None:
        self.compute(TStoreOp, [tile], self._window(tile, view, offsets))

    def compute(
        self,
        op: type[TileOp],
        ins: Sequence[SSAValue | float],
        dst: SSAValue,
        attributes: Mapping[str, Attribute] | None = None,
    ) -> SSAValue:
        """Adds `op ins(…) outs(dst)`, and returns `dst`. A number takes the element type of the last tile before it."""
        operands: list[SSAValue] = []
        for operand in ins:
            if not isinstance(operand, SSAValue):
                operand = self.constant(operand, tile_of(next(filter(_is_tile, operands[::-1]), dst)).element.signless)
            operands.append(operand)
        self.insert(op.form_for([*operands, dst])(operands, dst, attributes))
        return dst

    def valid_shape(self, tile: SSAValue) -> tuple[Index, Index]:
        """The valid rows and columns that `tile` has at this point."""
        made, static = tile.owner, tile_of(tile).valid
        if None not in static:
            dynamic = (None, None)
        elif isinstance(made, AllocTileOp) and has_fixed_shape(tile):
            dynamic = made.valid_row, made.valid_col
        else:
            dynamic = self.insert(GetValidShapeOp(tile)).results
        rows, cols = ((known or 0) if extent is None else extent for known, extent in zip(static, dynamic, strict=True))
        return rows, cols

    def subview(
        self,
        tile: SSAValue,
        origin: tuple[Index, Index],
        shape: tuple[int, int],
        valid: tuple[Index, Index] | None = None,
    ) -> SSAValue:
        """A window of `tile`, all of which is valid by default."""
        rows, cols = map(constant_of, valid or shape)
        type = tile_of(tile).replace(rows=shape[0], cols=shape[1], valid_rows=rows, valid_cols=cols).type
        extents = [*map(self.index, valid)] if valid is not None and None in (rows, cols) else []
        return self.insert(SubviewOp(tile, self.index(origin[0]), self.index(origin[1]), type, extents)).result

    def bitcast(self, tile: SSAValue, element: ElementType) -> SSAValue:
        """All of `tile`, as elements of another type of the same size."""
        type = tile_of(tile)
        whole = type.replace(element=element, valid_rows=type.rows, valid_cols=type.cols)
        return tile if type.element is element else self.insert(BitcastOp(tile, whole.type)).result

    def pitch_of(self, tile: SSAValue) -> int:
        """Elements from one line of `tile` to the next, which a subview takes from its parent."""
        made = tile.owner
        return self.pitch_of(made.source) if isinstance(made, TileAliasOp) and made.keeps_pitch else tile_of(tile).pitch

    @contextmanager
    def positions(self, rows: Index, cols: Index) -> Generator[tuple[SSAValue, SSAValue]]:
        """Builds the body of two loops, which visit a rectangle row by row."""
        with self.loop(0, rows) as row, self.loop(0, cols) as col:
            yield row, col

    def get(self, tile: SSAValue, row: Index, col: Index) -> SSAValue:
        """One element of a tile of any layout and pitch. An integer is signless."""
        return self.insert(TGetValOp(*self._element(tile, row, col))).result

    def set(self, tile: SSAValue, row: Index, col: Index, value: SSAValue) -> None:
        memory, offset = self._element(tile, row, col)
        self.insert(TSetValOp(offset, value, memory))

    def get_index(self, tile: SSAValue, row: Index, col: Index) -> SSAValue:
        """An element of a tile of integers, as an index."""
        return self.index(self.as_index(self.get(tile, row, col), tile_of(tile).element))

    def set_index(self, tile: SSAValue, row: Index, col: Index, value: Index) -> None:
        element = tile_of(tile).element
        self.set(tile, row, col, self.insert(arith.IndexCastOp(self.index(value), element.signless)).result)

    def signless(self, scalar: SSAValue) -> SSAValue:
        """The same bits, in a type that `arith` computes in."""
        element = ElementType.find(scalar.type)
        if element is None or scalar.type == element.signless:
            return scalar
        return self.insert(UnrealizedConversionCastOp.get([scalar], [element.signless])).results[0]

    def as_index(self, scalar: SSAValue, element: ElementType | None = None) -> Index:
        """An integer as an index. `element` says whether it is signed, if its type does not."""
        if isinstance(scalar.type, IndexType):
            return scalar
        element, scalar = element or ElementType.find(scalar.type), self.signless(scalar)
        if element is not None and not element.is_signed and element.bits < 64:
            scalar = self.insert(arith.ExtUIOp(scalar, i64)).result
        known = constant_of(scalar)
        return self.insert(arith.IndexCastOp(scalar, IndexType())).result if known is None else known

    def check_index(self, index: Index, limit: Index, op_name: str) -> bool | SSAValue:
        """Whether 0 <= index < limit, for a limit that is not negative. If not, it is an error in `op_name`.

        A chip cannot report it and goes on, so guard the access with the result.
        """
        if (known := constant_of(index)) is not None and 0 <= known < (constant_of(limit) or 0):
            return True
        test = arith.CmpiOp(self.index(index), self.index(limit), "ult")
        test.attributes[INDEX_ATTRIBUTE] = StringAttr(op_name)
        return self.insert(test).result

    def _element(self, tile: SSAValue, row: Index, col: Index) -> tuple[SSAValue, SSAValue]:
        type = tile_of(tile)
        if isinstance(tile.owner, AllocTileOp):
            return tile, self.index(self.add(*map(self.mul, (row, col), type.strides)))
        # Any other handle may have a pitch that its type does not show. Within one line that does not matter.
        if type.is_row_major:
            return self.subview(tile, (row, 0), (1, type.cols)), self.index(col)
        return self.subview(tile, (0, col), (type.rows, 1)), self.index(row)

    def _window(self, tile: SSAValue, view: SSAValue, offsets: Sequence[Index]) -> SSAValue:
        sizes = [*[1] * len(offsets), *self.valid_shape(tile)][-len(offsets) :]
        return self.insert(PartitionViewOp(view, [*map(self.index, offsets)], [*map(self.index, sizes)])).result


def _is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TileType)
