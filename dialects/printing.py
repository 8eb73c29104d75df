"""Writes IR as text that parses back."""

from io import StringIO
from typing import Any, Final, cast

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, i1
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.unread import UnreadOp

_MOST_LISTED: Final = 100


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        """xDSL unpacks a whole table to print it, and takes one of 0.0 and -0.0 for a splat."""
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            table = cast(DenseIntOrFPElementsAttr[Any], attribute)
            data, width = table.data.data, (element := table.get_element_type()).compile_time_size
            if (
                element != i1
                and data[width:] != data[:-width]
                and (len(data) > _MOST_LISTED * width or table.is_splat())
            ):
                self.print_string(f'dense<"0x{data.hex().upper()}"> : {table.type}')
                return
        super().print_attribute(cast(Attribute, attribute))


class _GenericPrinter(_Printer):
    def print_op(self, op: Operation) -> None:
        self.print_generic_format = not isinstance(op, UnreadOp)  # it has only the form in which it was written
        super().print_op(op)


def to_text(op: Operation, *, generic: bool = False) -> str:
    with reporting_stack_overflow():
        (_GenericPrinter if generic else _Printer)(text := StringIO()).print_op(op)
    return f"{text.getvalue()}\n"
