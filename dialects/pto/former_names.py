"""Names from PTOAS 0.27 that parse to today's ops, and so never occur in a module."""

from typing import ClassVar, Self, cast

from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.irregular import TFillPadOp
from ptoc.dialects.pto.tiles import SubviewOp


class FormerName(IRDLOperation):
    SUCCESSOR: ClassVar[type[PtoOp]]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cast(Self, cls.SUCCESSOR.parse(parser))

    def verify_(self) -> None:
        raise VerifyException(f"has no generic form; write {self.SUCCESSOR.name}")


@irdl_op_definition
class Subset(FormerName):
    name = "pto.subset"
    SUCCESSOR: ClassVar = SubviewOp


@irdl_op_definition
class TFillPadInplace(FormerName):
    name = "pto.tfillpad_inplace"
    SUCCESSOR: ClassVar = TFillPadOp


@irdl_op_definition
class TFillPadExpand(FormerName):
    name = "pto.tfillpad_expand"
    SUCCESSOR: ClassVar = TFillPadOp
