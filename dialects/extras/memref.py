"""What xDSL lacks of `memref`."""

from typing import Any, Final, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    AffineMapAttr,
    DenseArrayBase,
    IndexType,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    UnrankedMemRefType,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.traits import NoMemoryEffect

from ptoc.dialects.extras.syntax import by_name, spelled


@irdl_op_definition
class ReinterpretCastOp(IRDLOperation):
    """Triton's adapters apply it to a memref of unknown rank, which stands for a pointer."""

    name = "memref.reinterpret_cast"

    source = operand_def(base(MemRefType) | base(UnrankedMemRefType))
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    result = result_def(MemRefType)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(NoMemoryEffect())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = memref.ReinterpretCastOp.assembly_format
    custom_directives = (DynamicIndexList,)


@irdl_op_definition
class CopyOp(IRDLOperation):
    """A size may be static in one operand and dynamic in the other."""

    name = "memref.copy"

    source = operand_def(base(MemRefType) | base(UnrankedMemRefType))
    destination = operand_def(base(MemRefType) | base(UnrankedMemRefType))

    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    name = "memref.reshape"

    source = operand_def(MemRefType)
    shape = operand_def(MemRefType)
    result = result_def(MemRefType)

    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"


@irdl_op_definition
class TransposeOp(IRDLOperation):
    name = "memref.transpose"

    source = operand_def(MemRefType)
    result = result_def(MemRefType)
    permutation = prop_def(AffineMapAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, properties = parser.parse_unresolved_operand(), {"permutation": AffineMapAttr(parser.parse_affine_map())}
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(name, parser.parse_type())
        parser.parse_keyword("to")
        return cls.create(
            operands=[source], result_types=[parser.parse_type()], properties=properties, attributes=attributes
        )


class _GlobalOp(memref.GlobalOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        properties: dict[str, Attribute] = {
            "sym_visibility": StringAttr(parser.parse_optional_str_literal() or "public")
        }
        if parser.parse_optional_keyword("constant") is not None:
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        type: Any = parser.parse_type()
        properties |= {"type": type, "initial_value": UnitAttr()}
        if parser.parse_optional_punctuation("=") and not parser.parse_optional_keyword("uninitialized"):
            parser.parse_keyword("dense")
            elements = TensorType(type.element_type, type.get_shape())
            properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(elements)
        attributes = parser.parse_optional_attr_dict()
        if "alignment" in attributes:
            properties["alignment"] = attributes.pop("alignment")
        return memref.GlobalOp.create(properties=properties, attributes=attributes)


OPS: Final = by_name(
    *(ReinterpretCastOp, CopyOp, ReshapeOp, TransposeOp, _GlobalOp),
    spelled(memref.CastOp, "$source attr-dict `:` type($source) `to` type($dest)"),
)
