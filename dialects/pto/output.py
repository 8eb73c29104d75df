"""Ops that print while the kernel runs."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoc.dialects.elements import ElementType
from ptoc.dialects.printouts import Printout, check_format
from ptoc.dialects.pto.attributes import EnumAttr, Pipe
from ptoc.dialects.pto.base import PipeOp, PtoOp
from ptoc.dialects.pto.effects import Prints, ReadsValidShapes
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.syntax import parse_group, parse_typed, print_group, show
from ptoc.dialects.pto.types import TileType, ViewType, tile_of
from ptoc.dialects.pto.views import view_of


class PrintFormat(StrEnum):
    WIDTH8_PRECISION4 = "width8_precision4"
    WIDTH8_PRECISION2 = "width8_precision2"
    WIDTH10_PRECISION6 = "width10_precision6"


@irdl_attr_definition
class PrintFormatAttr(EnumAttr[PrintFormat], SpacedOpaqueSyntaxAttribute):
    name = "pto.print_format"
    VALUES = PrintFormat


@irdl_op_definition
class PrintOp(PtoOp):
    """Prints numbers as `printf` does: `pto.print ins("row %d\\n", %i : index)`."""

    name = "pto.print"

    format = prop_def(StringAttr)
    numbers = var_operand_def()
    traits = traits_def(Prints())

    def __init__(self, format: str, numbers: Sequence[SSAValue] = ()) -> None:
        super().__init__(operands=[numbers], properties={"format": StringAttr(format)})

    @property
    def printout(self) -> Printout:
        return Printout.of(self, self.format.data)

    def verify_(self) -> None:
        check_format(self.format.data, self.numbers.types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        with parser.in_parens():
            format, names = parser.parse_str_literal(), list[UnresolvedOperand]()
            while parser.parse_optional_punctuation(","):
                names.append(parser.parse_unresolved_operand())
            numbers = parse_typed(parser, names)[0] if names else []
        return cls(format, numbers).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, " ins(", self.format)
        if self.numbers:
            show(printer, ", ", self.numbers, " : ")
            printer.print_list(self.numbers.types, printer.print_attribute)
        show(printer, ")")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class TPrintOp(PipeOp):
    """Prints the valid region of a tile, or all of a view. All pipes finish their work first, and then wait for it."""

    name = "pto.tprint"

    source = operand_def(TileType | ViewType)
    workspace = opt_operand_def(ViewType)
    """PTO-ISA prints the cube's tiles through one. Nothing here uses it."""
    print_format = opt_attr_def(PrintFormatAttr, attr_name="printFormat")
    traits = traits_def(Prints(), ReadsValidShapes())

    def __init__(self, source: SSAValue) -> None:
        super().__init__(operands=[source, None])

    @property
    def pipe(self) -> Pipe:
        return Pipe.S

    @property
    def element(self) -> ElementType:
        return tile_of(self.source).element if isinstance(self.source.type, TileType) else view_of(self.source).element

    @property
    def printout(self) -> Printout:
        return Printout.of(self, self.element)

    def reads(self) -> tuple[SSAValue, ...]:
        return (self.source,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        ins, attributes = parse_group(parser, "ins")
        if len(ins) > 2:
            parser.raise_error(str(mismatch("a tile or a view, and at most a workspace", f"{len(ins)} inputs")), start)
        return cls.create(operands=ins, attributes=attributes | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_group(printer, "ins", self.operands)
        printer.print_op_attributes(self.attributes)
