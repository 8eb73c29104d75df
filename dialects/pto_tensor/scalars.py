"""Integers that come from data, and the checks that a function makes of them as it runs."""

from xdsl.dialects.builtin import IndexType, StringAttr, TensorType, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.pto_tensor.deduction import element_of, shape_of
from ptoc.dialects.pto_tensor.syntax import TensorOp


@irdl_op_definition
class ItemOp(TensorOp):
    """The one element of a tensor of integers or bools, as an index: `pto_tensor.item %a : tensor<i32>`.

    A u64 that is too large gives the largest index.
    """

    name = "pto_tensor.item"

    source = operand_def(TensorType)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source)"

    def __init__(self, source: SSAValue) -> None:
        super().__init__(operands=[source], result_types=[IndexType()])

    def deduce(self) -> Attribute:
        if shape_of(self.source) or element_of(self.source).is_float:
            raise VerifyException(f"{self.name} needs integers or bools of rank 0, but got {self.source.type}")
        return IndexType()


class CheckOp(TensorOp):
    """If it fails, the function stops with an error. A chip cannot stop, and skips the rest of the op's block."""

    def deduce(self) -> None:
        """The definitions of the operands say all."""


@irdl_op_definition
class CheckIndexOp(CheckOp):
    """An index from 0 to `limit` - 1, which the user gave to an op: `pto_tensor.check_index %row, %rows, "view"`."""

    name = "pto_tensor.check_index"

    index = operand_def(IndexType)
    limit = operand_def(IndexType)
    reported_as = prop_def(StringAttr)

    assembly_format = "$index `,` $limit `,` $reported_as attr-dict"

    def __init__(self, index: SSAValue, limit: SSAValue, reported_as: str) -> None:
        super().__init__(operands=[index, limit], properties={"reported_as": StringAttr(reported_as)})


@irdl_op_definition
class AssertOp(CheckOp):
    """Any other condition: `pto_tensor.assert %same, "the lengths differ"`."""

    name = "pto_tensor.assert"

    condition = operand_def(i1)
    message = prop_def(StringAttr)

    assembly_format = "$condition `,` $message attr-dict"

    def __init__(self, condition: SSAValue, message: str) -> None:
        super().__init__(operands=[condition], properties={"message": StringAttr(message)})
