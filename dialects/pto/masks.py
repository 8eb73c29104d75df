"""Ops that make masks and ops that use them. A mask holds one bit for each element, row by row."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.pto.attributes import CmpMode, CmpModeAttr
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.elementwise_op import ElementwiseOp

COMPARISONS: dict[CmpMode, Function] = {
    CmpMode.EQ: primitives.Eq(),
    CmpMode.NE: primitives.Ne(),
    CmpMode.LT: primitives.Lt(),
    CmpMode.LE: primitives.Le(),
    CmpMode.GT: primitives.Gt(),
    CmpMode.GE: primitives.Ge(),
}


class CompareOp(ElementwiseOp):
    """Writes a mask. Bits past the last valid column are unspecified."""

    mode_attribute = opt_attr_def(CmpModeAttr, attr_name="cmpMode")

    @property
    def mode(self) -> CmpMode:
        return CmpMode.EQ if self.mode_attribute is None else self.mode_attribute.data

    @property
    def function(self) -> Function:
        return COMPARISONS[self.mode]

    @property
    def has_attributes_in_ins(self) -> bool:
        return True


@irdl_op_definition
class TCmpOp(CompareOp):
    """Compares a with b."""

    name = "pto.tcmp"
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT)


@irdl_op_definition
class TCmpSOp(CompareOp):
    """Compares a with the scalar k."""

    name = "pto.tcmps"
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR)


@irdl_op_definition
class TSelOp(ElementwiseOp):
    """a where the mask's bit is set, else b."""

    name = "pto.tsel"
    FUNCTION: ClassVar = primitives.Where()
    FORM: ClassVar = (Access.MASK, Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)


@irdl_op_definition
class TSelSOp(ElementwiseOp):
    """a where the mask's bit is set, else the scalar k."""

    name = "pto.tsels"
    FUNCTION: ClassVar = primitives.Where()
    FORM: ClassVar = (Access.MASK, Access.ELEMENT, Access.SCRATCH, Access.SCALAR)
