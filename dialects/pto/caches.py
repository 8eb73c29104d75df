"""The scalar pipe's cache of global memory, and the fence. Neither changes a value in program order."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_operand_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.pto.attributes import Pipe
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.sync import DrainOp, SyncOp
from ptoc.dialects.pto.syntax import attributes_of, show
from ptoc.dialects.pto.types import PtrType, ViewType


def _parse_choice(parser: Parser, attribute: str, *choices: str) -> str:
    """`#attribute<choice>`, or only `<choice>`."""
    parser.parse_optional_characters(f"#{attribute}")
    with parser.in_angle_brackets():
        start = parser.pos
        if (word := parser.parse_identifier()) not in choices:
            parser.raise_error(f"expected {' or '.join(choices)}, found '{word}'", start)
    return word


@irdl_op_definition
class CacheInvalidOp(SyncOp):
    """Writes back and drops the line that holds the first element of `start`, or without one, every line."""

    name = "pto.cmo.cacheinvalid"

    start = opt_operand_def()

    def __init__(self, start: SSAValue | None = None) -> None:
        super().__init__(operands=[start])

    def verify_(self) -> None:
        if self.start is not None and not isinstance(self.start.type, PtrType | ViewType):
            raise mismatch("a pointer or a view", self.start.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if parser.parse_optional_keyword("all") is not None:
            _parse_choice(parser, "pto.address_space", "gm")
            return cls().with_attributes(parser.parse_optional_attr_dict())
        operand = parser.parse_unresolved_operand()
        parser.parse_keyword("single_cache_line")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls(parser.resolve_operand(operand, parser.parse_type())).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        if self.start is None:
            show(printer, " all #pto.address_space<gm>", attributes_of(printer, self))
        else:
            show(printer, " ", self.start, " single_cache_line", attributes_of(printer, self), " : ", self.start.type)


@irdl_op_definition
class FenceOp(DrainOp):
    """Waits for every pipe, and then for global memory. That covers every scope."""

    name = "pto.fence.barrier_all"
    SCOPES: ClassVar = ("gm", "local_memory", "all")

    scope = prop_def(StringAttr)

    def __init__(self, scope: str = "gm") -> None:
        super().__init__(properties={"scope": StringAttr(scope)})

    @property
    def pipe(self) -> Pipe:
        return Pipe.ALL

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        scope = _parse_choice(parser, "pto.fence_scope", *cls.SCOPES)
        return cls(scope).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, f" #pto.fence_scope<{self.scope.data}>", attributes_of(printer, self))
