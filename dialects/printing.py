"""Writes IR as text that parses back."""

from io import StringIO

from xdsl.ir import Operation
from xdsl.printer import Printer

from ptoc.dialects.limits import reporting_stack_overflow


def to_text(op: Operation, *, generic: bool = False) -> str:
    with reporting_stack_overflow():
        Printer(text := StringIO(), print_generic_format=generic).print_op(op)
    return f"{text.getvalue()}\n"
