"""Pieces of custom syntax that several ops share."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoc.dialects.pto.types import PartitionViewType, PtrType, TensorViewType, TileType

TypeT = TypeVar("TypeT", PtrType, TensorViewType, PartitionViewType, TileType)


def parse_type(parser: Parser, expected: type[TypeT]) -> TypeT:
    """A type of a known kind, whose `!pto.…` prefix may therefore be left out."""
    start = parser.pos
    if parser.lexer.input.at(start) != "<":
        found = parser.parse_type()
    elif issubclass(expected, TileType):
        found = TileType(TileType.parse_parameter(parser))
    else:
        found = expected.new(expected.parse_parameters(parser))
    if not isinstance(found, expected):
        parser.raise_error(f"expected a !{expected.name}, found {found}", start)
    return cast(TypeT, found)


def parse_index(parser: Parser) -> SSAValue:
    return parser.resolve_operand(parser.parse_unresolved_operand(), IndexType())


def parse_indices(parser: Parser) -> list[SSAValue]:
    """`[%i, %j]`"""
    return parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, lambda: parse_index(parser))


def parse_named_indices(parser: Parser, key: str) -> list[SSAValue]:
    """`, key = [%i, %j]`. Older versions of PTOAS wrote no comma before `strides`."""
    (parser.parse_optional_punctuation if key == "strides" else parser.parse_punctuation)(",")
    parser.parse_keyword(key)
    parser.parse_punctuation("=")
    return parse_indices(parser)


def parse_tail(
    parser: Parser, operand: UnresolvedOperand, expected: type[TypeT]
) -> tuple[SSAValue, TypeT, dict[str, Attribute]]:
    """`{attributes} : type`, where the type is that of an operand which came earlier."""
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    type = parse_type(parser, expected)
    return parser.resolve_operand(operand, type), type, attributes


def parse_group(parser: Parser, keyword: str) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """`keyword(%a, %b {attributes} : type, type)`"""
    parser.parse_keyword(keyword)
    with parser.in_parens():
        operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        return parse_typed(parser, operands)


def parse_typed(parser: Parser, operands: Sequence[UnresolvedOperand]) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """`{attributes} : type, type`"""
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    start = parser.pos
    types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
    if len(types) != len(operands):
        parser.raise_error(f"expected {len(operands)} types, one for each operand, found {len(types)}", start)
    return [parser.resolve_operand(*pair) for pair in zip(operands, types, strict=True)], attributes


def parse_typed_operand(parser: Parser) -> SSAValue:
    """`%a : type`"""
    operand = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    return parser.resolve_operand(operand, parser.parse_type())


Piece = str | SSAValue | Attribute | Sequence[SSAValue] | Callable[[], object]


def show(printer: Printer, *pieces: Piece) -> None:
    """Prints text, values, types and comma-separated lists of values, one after another."""
    for piece in pieces:
        if isinstance(piece, str):
            printer.print_string(piece)
        elif isinstance(piece, SSAValue):
            printer.print_ssa_value(cast(SSAValue, piece))
        elif isinstance(piece, Attribute):
            printer.print_attribute(piece)
        elif callable(piece):
            piece()
        else:
            printer.print_list(piece, printer.print_ssa_value)


def attributes_of(printer: Printer, op: Operation, *reserved: str) -> Piece:
    return lambda: printer.print_op_attributes(op.attributes, reserved_attr_names=reserved)


def print_group(printer: Printer, keyword: str, operands: Sequence[SSAValue], attributes: Piece = "") -> None:
    show(printer, f" {keyword}(", operands, attributes, " : ")
    printer.print_list([operand.type for operand in operands], printer.print_attribute)
    printer.print_string(")")
