"""The parallel loops of `scf`."""

from collections.abc import Sequence
from typing import Any, Final, Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import parse_assignment
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsTerminator, NoTerminator

from ptoc.dialects.extras.syntax import (
    by_name,
    parse_index_arguments,
    parse_indices,
    parse_result_types,
    parse_sizes,
    parse_typed_operands,
    terminated,
)


class _ParallelOp(scf.ParallelOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        arguments = parse_index_arguments(parser)
        bounds: list[Sequence[SSAValue]] = []
        for word in ("=", "to", "step"):
            parser.parse_characters(word)
            bounds.append(parse_indices(parser))
        start, names = parser.pos, list[UnresolvedOperand]()
        if parser.parse_optional_keyword("init") is not None:
            names = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_unresolved_operand)
        initial = parser.resolve_operands(names, types := parse_result_types(parser), start)
        body = terminated(parser.parse_region(arguments), scf.ReduceOp())
        attributes = parser.parse_optional_attr_dict()
        return scf.ParallelOp.build(
            operands=[*bounds, initial], result_types=[types], regions=[body], attributes=attributes
        )


@irdl_op_definition
class InParallelOp(IRDLOperation):
    name = "scf.forall.in_parallel"

    body = region_def("single_block")

    traits = traits_def(IsTerminator(), NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(regions=[parser.parse_region([])], attributes=parser.parse_optional_attr_dict())


@irdl_op_definition
class ForallOp(IRDLOperation):
    """`scf.forall (%i) in (4) shared_outs(%o = %t) -> (T) {…}`, or with `= (0) to (%n) step (8)` in place of `in`."""

    name = "scf.forall"

    starts = var_operand_def(IndexType)
    stops = var_operand_def(IndexType)
    steps = var_operand_def(IndexType)
    outputs = var_operand_def(TensorType)
    res = var_result_def(TensorType)
    body = region_def("single_block")
    static_starts = prop_def(DenseArrayBase.constr(i64), prop_name="staticLowerBound")
    static_stops = prop_def(DenseArrayBase.constr(i64), prop_name="staticUpperBound")
    static_steps = prop_def(DenseArrayBase.constr(i64), prop_name="staticStep")
    mapping = opt_prop_def(ArrayAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def bounds(word: str) -> list[int | SSAValue]:
            parser.parse_characters(word)
            return parse_sizes(parser)

        start, arguments = parser.pos, parse_index_arguments(parser)
        if parser.parse_optional_punctuation("=") is None:
            lists = [[0] * len(arguments), bounds("in"), [1] * len(arguments)]
        else:
            first = parse_sizes(parser)
            lists = [first, bounds("to"), bounds("step")]
        shared = parser.parse_optional_keyword("shared_outs") is not None
        pairs = (
            parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parse_assignment(parser))
            if shared
            else []
        )
        types = parse_result_types(parser)
        outputs = parser.resolve_operands([value for _, value in pairs], types, start)
        arguments += (name.resolve(type) for (name, _), type in zip(pairs, types, strict=True))
        body = terminated(parser.parse_region(arguments), InParallelOp.create(regions=[Region(Block())]))
        statics = ([n if isinstance(n, int) else DYNAMIC_INDEX for n in each] for each in lists)
        names = ("staticLowerBound", "staticUpperBound", "staticStep")
        return cls.build(
            operands=[*([n for n in each if not isinstance(n, int)] for each in lists), outputs],
            result_types=[types],
            regions=[body],
            properties={name: DenseArrayBase.from_list(i64, each) for name, each in zip(names, statics, strict=True)},
            attributes=parser.parse_optional_attr_dict(),
        )


class _ReduceOp(scf.ReduceOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        operands, regions = parse_typed_operands(parser), list[Region]()
        for position in range(len(operands)):
            if position:
                parser.parse_punctuation(",")
            regions.append(parser.parse_region())
        return scf.ReduceOp.build(operands=[operands], regions=[regions], attributes=parser.parse_optional_attr_dict())


OPS: Final = by_name(_ParallelOp, _ReduceOp, ForallOp, InParallelOp)
