"""Ops whose elements depend only on their positions."""

from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.types import F32, I32
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.attributes import Pipe
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.expectations import expect_scalar, mismatch
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.tile_scalar import TAddSOp, TExpandSOp
from ptoc.dialects.pto.types import in_blocks, tile_of


@irdl_op_definition
class TCiOp(IrregularOp):
    """dst[0, j] = start + j, or start - j, for each valid column. Integers wrap, and floats are summed in f32."""

    name = "pto.tci"
    FORM: ClassVar = (Access.SCALAR, Access.SCRATCH)

    descending = opt_attr_def(IntegerAttr)

    @property
    def pipe(self) -> Pipe:
        """As in the PTO-ISA library, where A3 counts in a scalar loop unless it is given a scratch tile."""
        return Pipe.S if self.scratch is None and arch_of(self) is not Arch.A5 else Pipe.V

    @property
    def step(self) -> int:
        return -1 if self.descending is not None and self.descending.value.data else 1

    def verify_(self) -> None:
        super().verify_()
        expect_scalar(self.ins[0].type, tile_of(self.dst).element)

    def expand(self, b: TileBuilder) -> None:
        dst, cols = tile_of(self.dst), b.valid_shape(self.dst)[1]
        if dst.element.is_integer:
            start = b.signless(self.ins[0])
            with b.loop(0, cols) as col:
                distance = b.insert(arith.IndexCastOp(b.index(b.mul(col, self.step)), start.type))
                b.set(self.dst, 0, col, b.insert(arith.AddiOp(start, distance)).result)
            return
        distances, sums = (b.tile(each, (1, in_blocks(dst.cols * 4) // 4), (1, cols)) for each in (I32, F32))
        b.compute(TCiOp, [0], distances, self.attributes)
        b.insert(TCvtOp.of(Cast(F32), distances, sums))
        b.compute(TAddSOp, [sums, self.ins[0]], sums)
        b.insert(TCvtOp.of(Cast(dst.element), sums, b.subview(self.dst, (0, 0), (1, dst.cols), (1, cols))))


@irdl_op_definition
class TTriOp(IrregularOp):
    """Over the valid region, 1 where j <= i + k, or j >= i + k if it is the upper triangle, and 0 elsewhere."""

    name = "pto.ttri"
    FORM: ClassVar = (Access.SCALAR,)
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    upper_or_lower = opt_attr_def(IntegerAttr, attr_name="upperOrLower")

    @property
    def is_upper(self) -> bool:
        return self.upper_or_lower is not None and self.upper_or_lower.value.data == 1

    @property
    def has_attributes_in_ins(self) -> bool:
        return True

    def verify_(self) -> None:
        super().verify_()
        tile_of(self.dst)
        if not isinstance(self.ins[0].type, IntegerType):
            raise mismatch("an integer as diagonal", self.ins[0].type)
        if self.upper_or_lower is not None and (found := self.upper_or_lower.value.data) not in (0, 1):
            raise mismatch("upperOrLower to be 0 for lower or 1 for upper", found)

    def expand(self, b: TileBuilder) -> None:
        (height, width), (rows, cols) = tile_of(self.dst).shape, b.valid_shape(self.dst)
        diagonal = b.minimum(b.maximum(b.as_index(self.ins[0]), -height - 1), width)  # so that no sum overflows
        b.compute(TExpandSOp, [int(self.is_upper)], self.dst)
        with b.loop(0, rows) as row:
            leading = b.minimum(b.maximum(b.add(b.add(row, diagonal), int(not self.is_upper)), 0), cols)
            b.compute(TExpandSOp, [int(not self.is_upper)], b.subview(self.dst, (row, 0), (1, width), (1, leading)))
