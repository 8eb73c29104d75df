"""`tapply`, which is not PTOAS's: any function in any form. `--schedule` expands it into ops that PTOAS has."""

import difflib
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import FUNCTIONS, Function
from ptoc.dialects.elements.primitives import Bitcast
from ptoc.dialects.elements.types import BOOLS
from ptoc.dialects.pto.attributes import Pipe
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.types import TileType, tile_of


@irdl_op_definition
class TApplyOp(ElementwiseOp):
    """Applies the named function. An operand is a scalar, a mask, or a tile whose static extents of 1 broadcast.

    `pto.tapply fmod ins(%k, %column : f32, !c) outs(%d : !t)`

    The function `bitcast` copies the bits of a tile to one of another element type.
    """

    name = "pto.tapply"

    function_name = prop_def(StringAttr, prop_name="function")
    scalar_pipe = opt_attr_def(UnitAttr)
    """Asks for the same arithmetic on the scalar pipe."""

    def __init__(self, function: Function, ins: Sequence[SSAValue], dst: SSAValue, *, scalar_pipe: bool = False):
        super().__init__(ins, dst, {"scalar_pipe": UnitAttr()} if scalar_pipe else None)
        self.function_name = StringAttr(function.name)

    @property
    def function(self) -> Function:
        name = self.function_name.data
        return Bitcast(tile_of(self.dst).element) if name == Bitcast.name else FUNCTIONS[name]

    @property
    def pipe(self) -> Pipe:
        return Pipe.V if self.scalar_pipe is None else Pipe.S

    @property
    def form(self) -> tuple[Access, ...]:
        function = self.function
        masks = function.arity if function.types == BOOLS else function.conditions
        data = [tile_of(value).valid for value in self.ins[masks:] if isinstance(value.type, TileType)]
        # A mask's columns count bytes, so for a predicate the other operands say how wide the op is.
        whole = [*data, (tile_of(self.dst).valid_rows, 1) if function.is_predicate else tile_of(self.dst).valid]
        is_tall, is_wide = (any(valid[axis] != 1 for valid in whole) for axis in range(2))

        def access(position: int, value: SSAValue) -> Access:
            if position < masks:
                return Access.MASK
            if not isinstance(value.type, TileType):
                return Access.SCALAR
            rows, cols = value.type.data.valid
            return Access.broadcasting(is_tall and rows == 1, is_wide and cols == 1)

        return tuple(access(position, value) for position, value in enumerate(self.ins))

    def verify_(self) -> None:
        if (name := self.function_name.data) not in FUNCTIONS and name != Bitcast.name:
            hint = "".join(f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, FUNCTIONS, 1))
            raise VerifyException(f"unknown function '{name}'{hint}")
        if len(self.ins) != self.function.arity:
            expected = f"{self.function.arity} input{'s' * (self.function.arity != 1)}"
            raise VerifyException(f"expected {expected} for {name}, found {len(self.ins)}")
        if self.function.is_predicate and Access.ELEMENT not in self.form:
            raise VerifyException(f"expected a full tile among the inputs of {name}, to give the mask its shape")
        if name == Bitcast.name and not self._is_as_wide_as_dst(self.ins[0]):
            raise VerifyException("expected a tile whose elements are as wide as those of dst, for bitcast")
        super().verify_()

    def _is_as_wide_as_dst(self, value: SSAValue) -> bool:
        return isinstance(value.type, TileType) and tile_of(value).element.size == tile_of(self.dst).element.size

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_identifier(context_msg=" naming a function")
        op = super().parse(parser)
        op.function_name = StringAttr(name)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function_name.data}")
        super().print(printer)
