"""Prints functions, scalar arithmetic and control flow as C++ that bisheng accepts in device code."""

from ptoc.lowering.ascend.cpp.code import Code, call, cast, infix, integer, member
from ptoc.lowering.ascend.cpp.printer import CppPrinter

__all__ = ["Code", "CppPrinter", "call", "cast", "infix", "integer", "member"]
