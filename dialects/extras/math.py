"""The functions that MLIR 21 added to `math`."""

from typing import Any, Final, Self, cast

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import TensorType, i1
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.traits import Pure

from ptoc.dialects.extras.syntax import by_name


@irdl_op_definition
class ErfcOp(math.FloatingPointLikeUnaryMathOperation):
    name = "math.erfc"

    traits = traits_def(Pure())


class _ClassificationOp(IRDLOperation):
    operand = operand_def(arith.floatingPointLike)
    result = result_def()
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        like = ErfcOp.parse(parser)
        type = cast(Any, (operand := like.operand).type)
        like.erase()
        result = TensorType(i1, type.get_shape()) if type.name == TensorType.name else i1
        return cls.create(operands=[operand], result_types=[result], attributes=like.attributes)


def _classification(name: str) -> type[Operation]:
    return irdl_op_definition(type(f"{name.title()}Op", (_ClassificationOp,), {"name": f"math.{name}"}))


OPS: Final = by_name(ErfcOp, *map(_classification, ("isfinite", "isinf", "isnan")))
