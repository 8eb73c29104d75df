"""The ops of `linalg` that xDSL lacks, or reads in only some of their spellings."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Final, Self

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    SameVariadicOperandSize,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser

from ptoc.dialects.extras import extra_op
from ptoc.dialects.extras.linalg_bodies import Body, added, region_of
from ptoc.dialects.extras.syntax import by_name, parse_group, parse_result_types


class _GenericOp(ops.GenericOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        start, traits = parser.pos, parser.parse_attribute()
        if not isinstance(traits, DictionaryAttr) or not {"indexing_maps", "iterator_types"} <= traits.data.keys():
            parser.raise_error("expected the indexing_maps and the iterator_types of linalg.generic", start)
        attributes: dict[str, Any] = dict(traits.data)
        maps, kinds = attributes.pop("indexing_maps"), attributes.pop("iterator_types")
        kinds = [IteratorTypeAttr(IteratorType(kind.data)) if isinstance(kind, StringAttr) else kind for kind in kinds]
        notes = [attributes.pop(key, None) for key in ("doc", "library_call")]
        inputs, outputs = parse_group(parser, "ins"), parse_group(parser, "outs")
        if parser.parse_optional_keyword("attrs") is not None:
            parser.parse_punctuation("=")
            attributes |= parser.parse_optional_attr_dict()
        op = ops.GenericOp(inputs, outputs, parser.parse_region(), maps, kinds, parse_result_types(parser), *notes)
        op.attributes |= attributes
        return op


@irdl_op_definition
class IndexOp(IRDLOperation):
    """It may stand in any op of linalg, and within a branch there."""

    name = "linalg.index"

    dim = prop_def(IntegerAttr[I64])
    result = result_def(IndexType)

    assembly_format = ops.IndexOp.assembly_format


@irdl_op_definition
class MapOp(IRDLOperation):
    """`linalg.map { arith.addf } ins(…) outs(…)`, or with the arguments and the body after the operands."""

    name = "linalg.map"

    inputs = var_operand_def()
    init = operand_def()
    result = var_result_def(TensorType)
    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload = _parse_payload(parser)
        inputs, outputs = parse_group(parser, "ins"), parse_group(parser, "outs")
        attributes = parser.parse_optional_attr_dict()
        if payload is None:
            body = _parse_body(parser)
        else:
            body = region_of([*inputs, *outputs], partial(_applied, payload, False))
            body.block.erase_arg(body.block.args[-1])
        results = _tensor_types(outputs)
        return cls.build(operands=[inputs, outputs], result_types=[results], regions=[body], attributes=attributes)


@irdl_op_definition
class ReduceOp(IRDLOperation):
    """`linalg.reduce { arith.addf } ins(…) outs(…) dimensions = [1]`, or with the arguments and the body last."""

    name = "linalg.reduce"

    inputs = var_operand_def()
    inits = var_operand_def()
    result = var_result_def(TensorType)
    body = region_def("single_block")
    dimensions = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (SameVariadicOperandSize(),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload, attributes = _parse_payload(parser), parser.parse_optional_attr_dict()
        inputs, outputs = parse_group(parser, "ins"), parse_group(parser, "outs")
        parser.parse_keyword("dimensions")
        parser.parse_punctuation("=")
        dimensions = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
        attributes |= parser.parse_optional_attr_dict()
        if payload is None:
            body = _parse_body(parser)
        else:
            body = region_of([*inputs, *outputs], partial(_applied, payload, True))
        return cls.build(
            operands=[inputs, outputs],
            result_types=[_tensor_types(outputs)],
            regions=[body],
            properties={"dimensions": DenseArrayBase.from_list(i64, dimensions)},
            attributes=attributes,
        )


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    name = "linalg.softmax"

    input = operand_def()
    output = operand_def()
    result = var_result_def(TensorType)
    dimension = prop_def(IntegerAttr[I64])

    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`"
        " `outs` `(` $output `:` type($output) `)` (`->` type($result)^)?"
    )


def _parse_payload(parser: Parser) -> Body | None:
    """`{ arith.addf }`. The result takes a block, the operands and the result's type."""
    if parser.parse_optional_punctuation("{") is None:
        return None
    start, name = parser.pos, parser.parse_identifier()
    if (op := extra_op(name) or parser.ctx.get_optional_op(name)) is None:
        parser.raise_error(f"unknown or unsupported op '{name}'", start)
    properties = parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")

    def payload(block: Block, operands: Sequence[SSAValue], type: Attribute) -> SSAValue:
        return added(block, op.create(operands=operands, result_types=[type], properties=properties))

    return payload


def _applied(payload: Body, takes_output: bool, block: Block, *elements: SSAValue) -> SSAValue:
    *inputs, out = elements
    return payload(block, [out, *inputs] if takes_output else inputs, out.type)


def _parse_body(parser: Parser) -> Region:
    def argument() -> Parser.Argument:
        found = parser.parse_argument()
        parser.parse_optional_location()
        return found

    return parser.parse_region(parser.parse_comma_separated_list(Parser.Delimiter.PAREN, argument))


def _tensor_types(outputs: Sequence[SSAValue]) -> list[Attribute]:
    return [output.type for output in outputs if output.type.name == TensorType.name]


OPS: Final = by_name(_GenericOp, IndexOp, MapOp, ReduceOp, SoftmaxOp)
