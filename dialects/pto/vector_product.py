"""The matrix product of plain tiles, which tiling uses for a CPU."""

from typing import ClassVar, Final, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.building import Index
from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.types import SUM_TYPES
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.elementwise_op import Input
from ptoc.dialects.pto.expectations import called, differ, expect_row_major, expect_valid, mismatch
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.selection import elementwise
from ptoc.dialects.pto.types import tile_of

PRODUCT_COLUMNS: Final = 32
"""A CPU is fastest with a dst whose columns are a multiple of this, or half of it."""


@irdl_op_definition
class TProductOp(IrregularOp):
    """dst[i, j] = the sum of a[i, p] * b[p, j] over the valid shapes, in any order. The rest of its rows is undefined.

    dst has f32 for floats of any types, and i32 for i8. A `_transposed` factor has its axes the other way round.
    """

    name = "pto.tproduct"
    FORM: ClassVar = (Access.ANY, Access.ANY)

    left_transposed = opt_attr_def(UnitAttr)
    right_transposed = opt_attr_def(UnitAttr)
    accumulates = opt_attr_def(UnitAttr)
    """The sums are added to what dst holds."""

    @classmethod
    def of(cls, left: SSAValue, right: SSAValue, dst: SSAValue, **flags: bool) -> Self:
        return cls([left, right], dst, {name: UnitAttr() for name, is_set in flags.items() if is_set})

    @property
    def depth_axes(self) -> tuple[int, int]:
        """The axis of each factor that is summed over."""
        return int(self.left_transposed is None), int(self.right_transposed is not None)

    def reads(self) -> tuple[SSAValue, ...]:
        return (*self.ins, *([self.dst] if self.accumulates is not None else []))

    def verify_(self) -> None:
        super().verify_()
        sums = tile_of(self.dst).element
        for factor in self.ins:
            if SUM_TYPES.get(element := tile_of(factor).element) is not sums:
                raise mismatch(f"{called(factor, 'factors')} whose sums are of {sums}", f"elements of {element}")
        expect_row_major(self.dst, "dst")
        (rows, depth), (columns, other) = (
            (tile_of(factor).valid[1 - axis], tile_of(factor).valid[axis])
            for factor, axis in zip(self.ins, self.depth_axes, strict=True)
        )
        if differ(depth, other):
            raise mismatch("factors of one depth", f"{depth} and {other}")
        expect_valid(self.dst, (rows, columns), "dst")

    def expand(self, b: TileBuilder) -> None:
        element, (left_axis, right_axis) = tile_of(self.dst).element, self.depth_axes
        left, right = (self._widened(b, factor) for factor in self.ins)
        multiply, add = (arith.MulfOp, arith.AddfOp) if element.is_float else (arith.MuliOp, arith.AddiOp)
        (rows, depth), (columns, other) = (
            b.valid_shape(factor)[:: 1 if axis else -1] for factor, axis in zip(self.ins, self.depth_axes, strict=True)
        )
        room = b.valid_shape(self.dst)
        with b.positions(b.minimum(rows, room[0]), b.minimum(columns, room[1])) as (row, column):

            def add_term(step: SSAValue, total: SSAValue) -> list[Index]:
                x = b.get(left, *((row, step) if left_axis else (step, row)))
                y = b.get(right, *((column, step) if right_axis else (step, column)))
                return [b.insert(add(total, b.insert(multiply(x, y)))).result]

            start = b.constant(0, element.signless) if self.accumulates is None else b.get(self.dst, row, column)
            b.set(self.dst, row, column, b.index(b.fold(0, b.minimum(depth, other), [start], add_term)[0]))

    def _widened(self, b: TileBuilder, factor: SSAValue) -> SSAValue:
        tile, element = tile_of(factor), tile_of(self.dst).element
        if tile.element is element:
            return factor
        wide = b.tile(element, tile.shape, b.valid_shape(factor), tile.layout)
        return b.insert(elementwise(Cast(element), [Input(factor, Access.ELEMENT)], wide)).dst
