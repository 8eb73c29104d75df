"""Printing while the function runs."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, IndexType, MemRefType, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, var_operand_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.pto_tensor.syntax import TensorOp


@irdl_op_definition
class TensorPrintOp(TensorOp):
    """Prints buffers and indices between texts: `pto_tensor.print ["row ", "\\0A"] (%i) : index`."""

    name = "pto_tensor.print"

    texts = prop_def(ArrayAttr[StringAttr])
    values = var_operand_def(MemRefType | IndexType)

    assembly_format = "$texts (` ` `(` $values^ `)` `:` type($values))? attr-dict"

    def __init__(self, texts: Sequence[str], values: Sequence[SSAValue]) -> None:
        super().__init__(operands=[values], properties={"texts": ArrayAttr([*map(StringAttr, texts)])})

    def deduce(self) -> None:
        if len(self.texts) != len(self.values) + 1:
            raise VerifyException(f"{self.name} needs a text before each of its values, and one after the last")
