"""The pieces of custom syntax that the ops share. A result type may be left out, since it is deduced."""

from collections.abc import Callable, Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.nominal import NominalOp
from ptoc.dialects.pto_tensor.deduction import Index


class TensorOp(NominalOp):
    """An op of this dialect: `NAME what {attributes} : operand types -> result type`."""

    def deduce(self) -> Attribute | None:
        """Checks the operands and returns the type that the result must have."""
        raise NotImplementedError

    def verify_(self) -> None:
        expected = self.deduce()
        if expected is not None and self.results[0].type != expected:
            raise VerifyException(f"{self.name} gives {expected} here, not {self.results[0].type}")

    def print_types(self, printer: Printer, operands: Sequence[SSAValue]) -> None:
        """Prints the signature, with a type that all share only once."""
        printer.print_op_attributes(self.attributes)
        types = [operand.type for operand in operands]
        printer.print_string(" : ")
        printer.print_list(types[:1] if len(set(types)) == 1 else types, printer.print_attribute)
        if self.results and self.results[0].type != types[0]:
            printer.print_string(" -> ")
            printer.print_attribute(self.results[0].type)

    @classmethod
    def parse_types(
        cls,
        parser: Parser,
        names: Sequence[UnresolvedOperand],
        build: Callable[[Sequence[SSAValue], Attribute | None], Self],
    ) -> Self:
        """Parses the signature, and builds the op from its operands and the result type that was written, if any."""
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start = parser.pos
        types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        operands = parser.resolve_operands(names, types * len(names) if len(types) == 1 else types, start)
        written = parser.parse_type() if parser.parse_optional_punctuation("->") is not None else None
        try:
            op = build(operands, written)
        except VerifyException as error:
            parser.raise_error(str(error), start)
        if written is not None and op.result_types != (written,):
            deduced = op.results[0].type if op.results else "no result"
            parser.raise_error(f"{cls.name} gives {deduced} here, not {written}", start)
        op.attributes.update(attributes)
        return op


def print_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    printer.print_string(" ")
    printer.print_list(operands, printer.print_ssa_value)


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    return parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)


def print_indices(printer: Printer, indices: Sequence[Index], prefix: str = " ") -> None:
    def print_index(index: Index) -> None:
        if isinstance(index, int):
            printer.print_int(index)
        else:
            printer.print_ssa_value(index)

    printer.print_string(prefix)
    with printer.in_square_brackets():
        printer.print_list(indices, print_index)


def parse_indices(parser: Parser) -> list[Index]:
    def parse_index() -> Index:
        name = parser.parse_optional_unresolved_operand()
        return parse_number(parser) if name is None else parser.resolve_operand(name, IndexType())

    return parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parse_index)


def parse_number(parser: Parser) -> int:
    start = parser.pos
    number = parser.parse_integer(allow_boolean=False)
    if abs(number) >= 2**63:
        parser.raise_error(f"{number} does not fit a 64-bit index", start)
    return number
