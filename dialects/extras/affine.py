"""`affine.max`."""

from typing import Any, Final

from xdsl.dialects import affine
from xdsl.parser import Parser

from ptoc.dialects.extras.syntax import by_name


class MaxOp(affine.MinOp):
    name = "affine.max"

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        like = affine.MinOp.parse(parser)
        op = cls.create(operands=like.operands, result_types=like.result_types, properties=like.properties)
        like.erase()
        return op


OPS: Final = by_name(MaxOp)
