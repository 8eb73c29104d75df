"""What MLIR's `arith` has and xDSL's lacks: `remf`, `index_castui`, and some ops on whole tensors.

Only ptoc's parser knows these ops, so they clash with nothing. Those on tensors print in the generic form.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Final, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, TensorType, i1, i64
from xdsl.ir import Attribute, Block, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

PREDICATES: Final = {"arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS, "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS}


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    name = "arith.remf"


@irdl_op_definition
class IndexCastUIOp(IRDLOperation):
    name = "arith.index_castui"

    input = operand_def(IntegerType | IndexType)
    result = result_def(IntegerType | IndexType)
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        if isinstance(self.input.type, IndexType) == isinstance(self.result.type, IndexType):
            raise VerifyException(f"expected an index and an integer, found {self.input.type} and {self.result.type}")


ON_SCALARS: Final[Mapping[str, type[Operation]]] = {op.name: op for op in (RemfOp, IndexCastUIOp)}


class _OnTensors(IRDLOperation):
    SCALAR: ClassVar[type[Operation]]

    inputs = var_operand_def(TensorType)
    result = result_def(TensorType)
    predicate = opt_prop_def(IntegerAttr)
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    def verify_(self) -> None:
        *inputs, result = types = cast(list[TensorType[Any]], [*self.operand_types, self.result.type])
        if len({type.get_shape() for type in types}) > 1:
            raise VerifyException("expected the operands and the result to have one shape")
        elements = Block(arg_types=[type.element_type for type in inputs]).args
        self.SCALAR.create(operands=elements, result_types=[result.element_type], properties=self.properties).verify()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        start = parser.pos
        if (predicates := PREDICATES.get(cls.name)) is not None:
            if (word := parser.parse_identifier()) not in predicates:
                parser.raise_error(f"expected one of {', '.join(predicates)}, found '{word}'", start)
            properties["predicate"] = IntegerAttr(predicates.index(word), i64)
            parser.parse_punctuation(",")
        names = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        if parser.parse_optional_keyword("fastmath") is not None:
            properties["fastmath"] = arith.FastMathFlagsAttr(arith.FastMathFlagsAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        first = parser.parse_type()
        if predicates is not None:
            types, result = [first] * 2, TensorType(i1, cast(TensorType[Any], first).get_shape())
        elif cls.SCALAR is arith.SelectOp:
            parser.parse_punctuation(",")
            types = [first, result := parser.parse_type(), result]
        else:
            parser.parse_keyword("to")
            types, result = [first], parser.parse_type()
        operands = parser.resolve_operands(names, types, start)
        return cls.create(operands=operands, result_types=[result], properties=properties, attributes=attributes)


def _on_tensors(scalar: type[Operation]) -> type[Operation]:
    members: dict[str, Any] = {"name": scalar.name, "SCALAR": scalar, "__annotations__": {"SCALAR": ClassVar[type]}}
    return irdl_op_definition(type(f"Tensor{scalar.__name__}", (_OnTensors,), members))


_SCALAR_ONLY: Final = (
    *(arith.CmpiOp, arith.CmpfOp, arith.SelectOp, arith.IndexCastOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp),
    *(arith.SIToFPOp, arith.UIToFPOp, arith.FPToSIOp, arith.FPToUIOp, IndexCastUIOp),
)
ON_TENSORS: Final[Mapping[str, type[Operation]]] = {op.name: _on_tensors(op) for op in _SCALAR_ONLY}
