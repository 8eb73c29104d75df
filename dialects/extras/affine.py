"""What xDSL lacks of `affine`."""

from functools import partial
from typing import Any, Final, Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, UnitAttr, i64
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser

from ptoc.dialects.extras.syntax import by_name, parse_indices, parse_result_types, parse_sizes, terminated


class MaxOp(affine.MinOp):
    name = "affine.max"

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        like = affine.MinOp.parse(parser)
        op = cls.create(operands=like.operands, result_types=like.result_types, properties=like.properties)
        like.erase()
        return op


class _IfOp(affine.IfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        condition, operands = parser.parse_attribute(), parse_indices(parser)
        operands += (
            parser.parse_optional_comma_separated_list(
                Parser.Delimiter.SQUARE, partial(parser.parse_operand, IndexType())
            )
            or ()
        )
        types, arms = parse_result_types(parser), [terminated(parser.parse_region([]), affine.YieldOp.get())]
        has_else = parser.parse_optional_keyword("else") is not None
        arms.append(terminated(parser.parse_region([]), affine.YieldOp.get()) if has_else else Region())
        return affine.IfOp.create(
            operands=operands,
            result_types=types,
            regions=arms,
            properties={"condition": condition},
            attributes=parser.parse_optional_attr_dict(),
        )


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation):
    """`%i, %j = affine.delinearize_index %n into (4, %m) : index, index`. The first size may be left out."""

    name = "affine.delinearize_index"

    index = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    digits = var_result_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        index, (dynamic, static, attributes) = parser.parse_operand(IndexType()), _parse_basis(parser, "into")
        types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        properties = {"static_basis": static}
        return cls.build(operands=[index, dynamic], result_types=[types], properties=properties, attributes=attributes)


@irdl_op_definition
class LinearizeIndexOp(IRDLOperation):
    """The reverse: `affine.linearize_index [%i, %j] by (4, %m) : index`."""

    name = "affine.linearize_index"

    digits = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    result = result_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))
    disjoint = opt_prop_def(UnitAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = None if parser.parse_optional_keyword("disjoint") is None else UnitAttr()
        digits = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, partial(parser.parse_operand, IndexType()))
        dynamic, static, attributes = _parse_basis(parser, "by")
        return cls.build(
            operands=[digits, dynamic],
            result_types=[parser.parse_type()],
            properties={"static_basis": static, "disjoint": disjoint},
            attributes=attributes,
        )


def _parse_basis(parser: Parser, keyword: str) -> tuple[list[SSAValue], Attribute, dict[str, Attribute]]:
    """And what follows it, up to the colon."""
    parser.parse_keyword(keyword)
    sizes = parse_sizes(parser)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    static = DenseArrayBase.from_list(i64, [n if isinstance(n, int) else DYNAMIC_INDEX for n in sizes])
    return [n for n in sizes if not isinstance(n, int)], static, attributes


OPS: Final = by_name(MaxOp, _IfOp, DelinearizeIndexOp, LinearizeIndexOp)
