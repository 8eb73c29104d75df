"""Spellings of `scf` and `arith` ops that MLIR reads and xDSL does not."""

from collections.abc import Callable
from typing import TypeVar

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation
from xdsl.parser import Parser
from xdsl.traits import IsTerminator

_Item = TypeVar("_Item")


class MlirParser(Parser):
    """A subclass calls `begin` with the class of each op whose name it has read, and `end` with the op."""

    _op: type[Operation] | None = None

    def begin(self, op: type[Operation]) -> type[Operation]:
        self._op = op
        return op

    def naming_op(self, message: str) -> str:
        """`message`, after the name of the op that is being read if that is one of ptoc's."""
        name = "" if self._op is None else self._op.name
        return f"{name}: {message}" if name.startswith("pto.") and name not in message else message

    def end(self, op: Operation) -> None:
        self._op = None
        if isinstance(op, scf.ExecuteRegionOp) and not op.results and len(op.region.blocks) <= 1:
            # xDSL prints it without its terminator.
            if not op.region.blocks:
                op.region.add_block(Block())
            if (last := op.region.block.last_op) is None or not last.has_trait(IsTerminator):
                op.region.block.add_op(scf.YieldOp())

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], _Item], context_msg: str = ""
    ) -> list[_Item]:
        if delimiter is Parser.Delimiter.PAREN and (token := self._current_token.text) != "(":
            if self._op is scf.WhileOp and token == ":":
                return []  # no values are carried
            if self._op in (scf.IfOp, scf.ForOp) and not token.startswith("%"):
                return [parse()]  # the type of a single result
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def parse_identifier(self, *, context_msg: str = "") -> str:
        quoted = self.parse_optional_str_literal() if self._op in (arith.CmpiOp, arith.CmpfOp) else None
        return super().parse_identifier(context_msg=context_msg) if quoted is None else quoted
