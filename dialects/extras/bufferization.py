"""The ops of `bufferization`, as MLIR 19 to 21 spell them. They print in the generic form, which all of those read."""

from typing import Any, ClassVar, Final, Self

from xdsl.dialects.builtin import MemRefType, TensorType, UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import IRDLOperation, base, irdl_op_definition, operand_def, opt_prop_def, opt_result_def, result_def
from xdsl.parser import Parser

from ptoc.dialects.extras.syntax import by_name


class _ConversionOp(IRDLOperation):
    """Until MLIR 20 only the memref's type is written."""

    TO: ClassVar[str]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, flags = parser.parse_unresolved_operand(), dict[str, Attribute]()
        while (flag := parser.parse_optional_keyword_in(("restrict", "writable", "read_only"))) is not None:
            flags[flag] = UnitAttr()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        first: Any = parser.parse_type()
        if parser.parse_optional_keyword("to") is not None:
            source, result = first, parser.parse_type()
        else:
            tensor = TensorType(first.element_type, first.get_shape())
            source, result = (first, tensor) if TensorType.name == cls.TO else (tensor, first)
        operand = parser.resolve_operand(name, source)
        return cls.create(operands=[operand], result_types=[result], properties=flags, attributes=attributes)


@irdl_op_definition
class ToTensorOp(_ConversionOp):
    name = "bufferization.to_tensor"
    TO: ClassVar = TensorType.name

    source = operand_def(MemRefType)
    result = result_def(TensorType)
    restrict = opt_prop_def(UnitAttr)
    writable = opt_prop_def(UnitAttr)


@irdl_op_definition
class ToBufferOp(_ConversionOp):
    name = "bufferization.to_buffer"
    TO: ClassVar = MemRefType.name

    source = operand_def(TensorType)
    result = result_def(MemRefType)
    read_only = opt_prop_def(UnitAttr)


class ToMemrefOp(ToBufferOp):
    name = "bufferization.to_memref"


@irdl_op_definition
class MaterializeInDestinationOp(IRDLOperation):
    """A size may be static in one operand and dynamic in the other."""

    name = "bufferization.materialize_in_destination"

    source = operand_def(TensorType)
    dest = operand_def(base(TensorType) | base(MemRefType))
    result = opt_result_def(TensorType)
    restrict = opt_prop_def(UnitAttr)
    writable = opt_prop_def(UnitAttr)

    assembly_format = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest attr-dict"
        " `:` functional-type(operands, results)"
    )


OPS: Final = by_name(ToTensorOp, ToBufferOp, ToMemrefOp, MaterializeInDestinationOp)
