"""Writes IR as text that parses back."""

from io import StringIO

from xdsl.ir import Operation
from xdsl.printer import Printer

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.unread import UnreadOp


class _GenericPrinter(Printer):
    def print_op(self, op: Operation) -> None:
        self.print_generic_format = not isinstance(op, UnreadOp)  # it has only the form in which it was written
        super().print_op(op)


def to_text(op: Operation, *, generic: bool = False) -> str:
    with reporting_stack_overflow():
        (_GenericPrinter if generic else Printer)(text := StringIO()).print_op(op)
    return f"{text.getvalue()}\n"
