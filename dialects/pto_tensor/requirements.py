"""What a tensor function asks of its caller."""

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_attr_def

from ptoc.dialects.pto_tensor.syntax import TensorOp


@irdl_op_definition
class RequireEqualOp(TensorOp):
    """Two sizes that the arguments decide: `pto_tensor.require_equal %rows, %count`.

    A call in which they differ is refused before anything runs.
    """

    name = "pto_tensor.require_equal"

    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)

    reason = opt_attr_def(StringAttr)
    """What the error starts with."""

    assembly_format = "$lhs `,` $rhs attr-dict"

    def __init__(self, lhs: SSAValue, rhs: SSAValue, reason: str | None = None) -> None:
        super().__init__(operands=[lhs, rhs], attributes={} if reason is None else {"reason": StringAttr(reason)})

    def deduce(self) -> None:
        """The definitions of the operands say all."""
