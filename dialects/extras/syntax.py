"""Pieces of syntax that several of MLIR's ops share."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator


def by_name(*ops: type[Operation]) -> Mapping[str, type[Operation]]:
    return {op.name: op for op in ops}


def spelled(base: type[IRDLOperation], format: str) -> type[Operation]:
    """One of xDSL's ops, which is also read in this assembly format."""
    program = FormatProgram.from_str(format, base.get_irdl_definition())

    def parse(_: Any, parser: Parser) -> Operation:
        return program.parse(parser, base)

    return type(base.__name__, (base,), {"parse": classmethod(parse)})


def parse_group(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    """`ins(%a, %b : f32, f32)`, or nothing."""
    return () if parser.parse_optional_keyword(keyword) is None else parse_typed_operands(parser)


def parse_typed_operands(parser: Parser) -> Sequence[SSAValue]:
    """`(%a, %b : f32, f32)`, `()`, or nothing."""
    if parser.parse_optional_punctuation("(") is None or parser.parse_optional_punctuation(")") is not None:
        return ()
    start, names = parser.pos, parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
    parser.parse_punctuation(":")
    types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
    parser.parse_punctuation(")")
    return parser.resolve_operands(names, types, start)


def print_group(printer: Printer, keyword: str, values: Sequence[SSAValue]) -> None:
    printer.print_string(f" {keyword}")
    with printer.in_parens():
        printer.print_list(values, printer.print_ssa_value)
        printer.print_string(" : ")
        printer.print_list([value.type for value in values], printer.print_attribute)


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    """`-> f32`, `-> (f32, f32)`, or nothing."""
    if parser.parse_optional_punctuation("->") is None:
        return ()
    listed = parser.parse_optional_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_type)
    return parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type) if listed is None else listed


def parse_indices(parser: Parser) -> list[SSAValue]:
    """`(%i, %j)`"""
    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parser.parse_operand(IndexType()))


def parse_sizes(parser: Parser) -> list[int | SSAValue]:
    """`(4, %n)`"""

    def size() -> int | SSAValue:
        return parser.parse_operand(IndexType()) if (number := parser.parse_optional_integer()) is None else number

    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, size)


def parse_index_arguments(parser: Parser) -> list[Parser.Argument]:
    """`(%i, %j)`, where they are defined."""
    names = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False))
    return [name.resolve(IndexType()) for name in names]


def terminated(body: Region, end: Operation) -> Region:
    """With `end`, where MLIR leaves that out."""
    if not body.blocks:
        body.add_block(Block())
    if (last := body.block.last_op) is None or not last.has_trait(IsTerminator):
        body.block.add_op(end)
    return body
