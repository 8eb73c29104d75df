"""Ops that reduce the rows, or the columns, of a tile."""

from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.expectations import (
    expect_element,
)
from ptoc.dialects.pto.types import tile_of


class ReductionOp(TileOp):
    """Reduces the source's valid region along `axis`, in any order. Half types work in f32 and round once."""

    FUNCTION: ClassVar[Function]
    AXIS: ClassVar[int]
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    @property
    def function(self) -> Function:
        return self.FUNCTION

    @property
    def axis(self) -> int:
        """The axis that disappears: 1 for a row reduction, which leaves a column."""
        return self.AXIS

    @property
    def source(self) -> SSAValue:
        return self.ins[0]

    def verify_(self) -> None:
        super().verify_()
        for operand in self.operands:
            tile_of(operand)
        expect_element(self.dst, tile_of(self.source).element, "dst")


class RowReductionOp(ReductionOp):
    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)
    AXIS: ClassVar = 1


class ColumnReductionOp(ReductionOp):
    FORM: ClassVar = (Access.ELEMENT,)
    AXIS: ClassVar = 0


@irdl_op_definition
class TRowSumOp(RowReductionOp):
    """dst[i, 0] is the sum of row i."""

    name = "pto.trowsum"
    FUNCTION: ClassVar = primitives.Add()


@irdl_op_definition
class TRowProdOp(RowReductionOp):
    """dst[i, 0] is the product of row i."""

    name = "pto.trowprod"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TRowMaxOp(RowReductionOp):
    """dst[i, 0] is the maximum of row i."""

    name = "pto.trowmax"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TRowMinOp(RowReductionOp):
    """dst[i, 0] is the minimum of row i."""

    name = "pto.trowmin"
    FUNCTION: ClassVar = primitives.Minimum()


@irdl_op_definition
class TColSumOp(ColumnReductionOp):
    """dst[0, j] is the sum of column j."""

    name = "pto.tcolsum"
    FUNCTION: ClassVar = primitives.Add()
    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)

    is_binary = opt_attr_def(BoolAttr, attr_name="isBinary")
    """Asks for a pairwise tree."""

    @property
    def has_attributes_in_ins(self) -> bool:
        return self.scratch is not None


@irdl_op_definition
class TColProdOp(ColumnReductionOp):
    """dst[0, j] is the product of column j."""

    name = "pto.tcolprod"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TColMaxOp(ColumnReductionOp):
    """dst[0, j] is the maximum of column j."""

    name = "pto.tcolmax"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TColMinOp(ColumnReductionOp):
    """dst[0, j] is the minimum of column j."""

    name = "pto.tcolmin"
    FUNCTION: ClassVar = primitives.Minimum()
