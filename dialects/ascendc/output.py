"""The calls that print from a core."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    SameVariadicOperandSize,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)

from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType
from ptoc.dialects.printouts import check_format


class OutputOp(IRDLOperation):
    """An op that prints."""


@irdl_op_definition
class PrintfOp(OutputOp):
    """The chip's `printf`, which knows no width and no precision."""

    name = "ascendc.printf"

    format = prop_def(StringAttr)
    numbers = var_operand_def()
    assembly_format = "$format (` ` `(` $numbers^ `)` `:` type($numbers))? attr-dict"

    def __init__(self, format: str, numbers: Sequence[SSAValue] = ()) -> None:
        super().__init__(operands=[numbers], properties={"format": StringAttr(format)})

    def verify_(self) -> None:
        check_format(self.format.data, self.numbers.types)


@irdl_op_definition
class DumpOp(OutputOp):
    """Prints an array: with `DumpTensor` if it is small, dense and aligned, and otherwise element by element."""

    name = "ascendc.dump"

    tensor = operand_def(GlobalTensorType | LocalTensorType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    aligned = opt_prop_def(UnitAttr)
    irdl_options = (SameVariadicOperandSize(),)
    assembly_format = "$tensor `[` $sizes `]` `[` $strides `]` (`aligned` $aligned^)? attr-dict `:` type($tensor)"

    def __init__(
        self, tensor: SSAValue, sizes: Sequence[SSAValue], strides: Sequence[SSAValue], is_aligned: bool
    ) -> None:
        super().__init__(operands=[tensor, sizes, strides], properties={"aligned": UnitAttr() if is_aligned else None})
