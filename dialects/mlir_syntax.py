"""Small parts of the syntax of ops that MLIR reads and xDSL does not."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, LocationAttr, i32
from xdsl.ir import Attribute, Block, Operation
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsTerminator

_Item = TypeVar("_Item")

ROUNDING_MODES: Final = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
"""By their numbers in the `roundingmode` of `arith.truncf`."""
_WITH_FLAGS: Final = {"arith.extf", "arith.truncf", "arith.trunci"}
_ATTRIBUTES_BEFORE_TYPE: Final = {"arith.cmpf", "arith.cmpi"}
_ATTRIBUTES_LAST: Final = {"linalg.broadcast", "linalg.transpose"}
_LATER_PROPERTIES: Final = ("fastmath", "no_inline", "overflowFlags", "roundingmode")
"""Those that MLIR has given to more ops than xDSL has."""


class MlirParser(Parser):
    """A subclass calls `begin` with the class of each op whose name it has read, and `end` with the op."""

    _op: type[Operation] | None = None
    _attributes: dict[str, Attribute]
    """Of that op, which its own parser has not seen."""

    def begin(self, op: type[Operation]) -> type[Operation]:
        self._op, self._attributes = op, {}
        return op

    def naming_op(self, message: str) -> str:
        """`message`, after the name of the op that is being read if that is one of ptoc's."""
        name = self._op_name
        return f"{name}: {message}" if name.startswith("pto.") and name not in message else message

    @property
    def _op_name(self) -> str:
        return "" if self._op is None else self._op.name

    def end(self, op: Operation) -> None:
        op.attributes |= self._attributes
        self._op, self._attributes = None, {}
        for name in _LATER_PROPERTIES:
            if (
                name in op.properties
                and isinstance(op, IRDLOperation)
                and name not in op.get_irdl_definition().properties
            ):
                op.attributes[name] = op.properties.pop(name)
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

    def parse_optional_unresolved_operand(self) -> UnresolvedOperand | None:
        operand = super().parse_optional_unresolved_operand()
        if operand is not None and self._op_name in _WITH_FLAGS:
            if (mode := self.parse_optional_keyword_in(ROUNDING_MODES)) is not None:
                self._attributes["roundingmode"] = IntegerAttr(ROUNDING_MODES.index(mode), i32)
            if self.parse_optional_keyword_in(("fastmath", "overflow")) is not None:  # ptoc takes no such liberty
                self.parse_comma_separated_list(Parser.Delimiter.ANGLE, self.parse_identifier)
        elif self._op_name in _ATTRIBUTES_BEFORE_TYPE:
            self._attributes |= self.parse_optional_attr_dict()
        return operand

    def parse_optional_location(self) -> LocationAttr | None:
        if self._op_name in _ATTRIBUTES_LAST and self._current_token.text == "{":
            self._op = None
            self._attributes |= self.parse_optional_attr_dict()
        return super().parse_optional_location()

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        argument = super().parse_optional_argument(expect_type)
        if argument is not None and not expect_type:
            self.parse_optional_location()  # of a loop's counter
        return argument

    def parse_identifier(self, *, context_msg: str = "") -> str:
        quoted = self.parse_optional_str_literal() if self._op in (arith.CmpiOp, arith.CmpfOp) else None
        return super().parse_identifier(context_msg=context_msg) if quoted is None else quoted
