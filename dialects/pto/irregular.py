"""Tile ops that are neither elementwise nor reductions. Each says what it means by building simpler ops."""

from abc import abstractmethod
from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.irdl import irdl_op_definition

from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.cube_copies import CubeExtractOp, HasCubeForm, MatFillPadOp
from ptoc.dialects.pto.expectations import exceeds, expect_element, mismatch, spell
from ptoc.dialects.pto.types import Pad, tile_of


class IrregularOp(TileOp):
    """An op whose meaning is `expand`. A back end that has nothing faster for it runs that."""

    FAST_FORMS_ALLOW_OVERLAP: ClassVar[bool] = False
    """Whether the back ends' own entries cope with a source that shares memory with a destination, uncopied."""

    @abstractmethod
    def expand(self, b: TileBuilder) -> None:
        """Builds the same work from simpler ops, such as loops of `b.get` and `b.set`.

        No tile in `sources` overlaps one in `outs`: a source that might has been copied.
        """


@irdl_op_definition
class TExtractOp(HasCubeForm, IrregularOp):
    """dst[r, c] = a[i + r, j + c], over the valid region of dst."""

    name = "pto.textract"
    CUBE_FORM: ClassVar = CubeExtractOp
    FORM: ClassVar = (Access.ANY, Access.SCALAR, Access.SCALAR)
    FAST_FORMS_ALLOW_OVERLAP: ClassVar = True

    def verify_(self) -> None:
        super().verify_()
        source, *offsets = self.ins
        expect_element(self.dst, tile_of(source).element, "dst")
        for offset in offsets:
            if not isinstance(offset.type, IndexType):
                raise mismatch("an index as offset", offset.type)

    def expand(self, b: TileBuilder) -> None:
        source, top, left = self.ins
        with b.positions(*b.valid_shape(self.dst)) as (row, col):
            b.set(self.dst, row, col, b.get(source, b.add(top, row), b.add(left, col)))


@irdl_op_definition
class TFillPadOp(HasCubeForm, IrregularOp):
    """Copies the valid region of a, and fills all the rest of dst with dst's pad value."""

    name = "pto.tfillpad"
    CUBE_FORM: ClassVar = MatFillPadOp
    FORM: ClassVar = (Access.ELEMENT,)
    FAST_FORMS_ALLOW_OVERLAP: ClassVar = True

    @property
    def may_overlap_source(self) -> bool:
        return True

    def verify_(self) -> None:
        super().verify_()
        source, dst = tile_of(self.ins[0]), tile_of(self.dst)
        expect_element(self.dst, source.element, "dst")
        if dst.pad is Pad.UNSET:
            raise mismatch("a dst with pad=1, 2 or 3", "pad=0")
        if any(map(exceeds, source.valid, dst.shape)):
            raise mismatch(f"a dst that holds the source's valid {spell(source.valid)}", spell(dst.shape))

    def expand(self, b: TileBuilder) -> None:
        source, tile = self.ins[0], tile_of(self.dst)
        with b.positions(*tile.shape) as (row, col):
            b.set(self.dst, row, col, b.constant(tile.pad_value, tile.element.signless))
        with b.positions(*map(b.minimum, b.valid_shape(source), tile.shape)) as (row, col):
            b.set(self.dst, row, col, b.get(source, row, col))
