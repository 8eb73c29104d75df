"""Ops that put whole regions of tiles in other places: transposing, inserting and joining."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.irdl import irdl_op_definition

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.cube_copies import CubeInsertOp, HasCubeForm
from ptoc.dialects.pto.expectations import exceeds, expect_element, expect_valid, mismatch, spell
from ptoc.dialects.pto.indices import IndexingOp
from ptoc.dialects.pto.irregular import IrregularOp, TExtractOp
from ptoc.dialects.pto.types import tile_of


@irdl_op_definition
class TTransOp(IrregularOp):
    """dst[j, i] = a[i, j], over the valid region of a, as far as dst has room."""

    name = "pto.ttrans"
    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)

    def verify_(self) -> None:
        super().verify_()
        expect_element(self.dst, tile_of(self.ins[0]).element, "dst")

    def expand(self, b: TileBuilder) -> None:
        source = self.ins[0]
        with b.positions(*map(b.minimum, b.valid_shape(source), tile_of(self.dst).shape[::-1])) as (row, col):
            b.set(self.dst, col, row, b.get(source, row, col))


@irdl_op_definition
class TInsertOp(HasCubeForm, IndexingOp):
    """dst[i + r, j + c] = a[r, c], over the valid region of a. The rest of dst is kept."""

    name = "pto.tinsert"
    CUBE_FORM: ClassVar = CubeInsertOp
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCALAR)

    def verify_(self) -> None:
        super().verify_()
        source, *offsets = self.ins
        expect_element(self.dst, tile_of(source).element, "dst")
        for offset, extent, size in zip(offsets, tile_of(source).valid, tile_of(self.dst).shape, strict=True):
            if not isinstance(offset.type, IndexType):
                raise mismatch("an index as offset", offset.type)
            if not 0 <= (start := constant_of(offset) or 0) <= size - (extent or 0):
                found = f"{spell(tile_of(source).valid)} elements from {start}"
                raise mismatch(f"offsets that keep the source within dst's {spell(tile_of(self.dst).shape)}", found)

    def expand(self, b: TileBuilder) -> None:
        source, top, left = self.ins
        valid, room = b.valid_shape(source), tile_of(self.dst).shape
        fits = True
        for offset, extent, size in zip((top, left), valid, room, strict=True):
            fits = b.both(fits, b.check_index(offset, b.maximum(b.sub(size + 1, extent), 0), self.reported_name))
        rows, cols = (
            max(min(most, size - (constant_of(offset) or 0)), 1)
            for offset, most, size in zip((top, left), tile_of(source).shape, room, strict=True)
        )
        with b.when(fits):
            window = b.subview(self.dst, (top, left), (rows, cols), valid)
            b.compute(TExtractOp, [source, b.index(0), b.index(0)], window)


@irdl_op_definition
class TConcatOp(IndexingOp):
    """Each valid row of dst receives the valid columns of a, and directly after them those of b."""

    name = "pto.tconcat"
    FORM: ClassVar = (Access.ANY, Access.ANY)

    def verify_(self) -> None:
        super().verify_()
        dst = tile_of(self.dst)
        for source in self.ins:
            expect_element(source, dst.element)
            expect_valid(source, (dst.valid_rows, None))
        if exceeds(width := sum(tile_of(source).valid_cols or 0 for source in self.ins), dst.cols):
            raise mismatch(f"a dst with room for both sources' {width} valid columns", dst.cols)

    def expand(self, b: TileBuilder) -> None:
        rows, start = b.valid_shape(self.dst)[0], 0
        for source in self.ins:
            shape, cols = tile_of(source).shape, b.valid_shape(source)[1]
            part = b.subview(source, (0, 0), shape, (b.minimum(rows, shape[0]), cols))
            b.compute(TInsertOp, [part, b.index(0), b.index(start)], self.dst, self.as_reported)
            start = cols
