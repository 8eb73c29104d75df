"""What xDSL lacks of `tensor`."""

from typing import Any, Final

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import DynamicIndexList, parse_dynamic_index_list_without_types
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.traits import Pure

from ptoc.dialects.extras.syntax import by_name, spelled


@irdl_op_definition
class GenerateOp(IRDLOperation):
    name = "tensor.generate"

    sizes = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(Pure())

    assembly_format = "$sizes $body attr-dict `:` type($result)"


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    """xDSL's refuses dynamic sizes."""

    name = "tensor.reshape"

    source = operand_def(TensorType)
    shape = operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"


@irdl_op_definition
class BitcastOp(IRDLOperation):
    name = "tensor.bitcast"

    source = operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    name = "tensor.parallel_insert_slice"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = tensor.InsertSliceOp.assembly_format
    custom_directives = (DynamicIndexList,)


class PadOp(tensor.PadOp):
    """xDSL's wants the result to be dynamic just where a count or the source is."""

    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)


class _ExpandShapeOp(tensor.ExpandShapeOp):
    """Before MLIR 19 it had no `output_shape`, which a static result does not need."""

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        start, name, groups = parser.pos, parser.parse_unresolved_operand(), parser.parse_attribute()
        is_stated = parser.parse_optional_keyword("output_shape") is not None
        names, sizes = parse_dynamic_index_list_without_types(parser, DYNAMIC_INDEX) if is_stated else ((), ())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(name, parser.parse_type())
        parser.parse_keyword("into")
        result: Any = parser.parse_type()
        shape = DenseArrayBase.from_list(i64, sizes if is_stated else result.get_shape())
        return tensor.ExpandShapeOp.create(
            operands=[source, *parser.resolve_operands(names, [IndexType()] * len(names), start)],
            result_types=[result],
            properties={"reassociation": groups, "static_output_shape": shape},
            attributes=attributes,
        )


OPS: Final = by_name(
    *(GenerateOp, ReshapeOp, BitcastOp, ParallelInsertSliceOp, PadOp, _ExpandShapeOp),
    spelled(tensor.EmptyOp, "`(` $dynamic_sizes `)` attr-dict `:` type($tensor)"),
)
