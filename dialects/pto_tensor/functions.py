"""Ops that compute each element of the result from the matching elements of their operands."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import FUNCTIONS, Cast, ElementType, Function, RoundMode
from ptoc.dialects.elements.primitives import Bitcast
from ptoc.dialects.elements.types import BF16, BOOL, F32
from ptoc.dialects.pto_tensor.deduction import (
    broadcast_shapes,
    check_kind,
    element_of,
    shape_of,
    tensor_type,
    working_type,
)
from ptoc.dialects.pto_tensor.syntax import TensorOp, parse_operands, print_operands


class ElementwiseOp(TensorOp):
    """Applies `function` to operands that broadcast against each other.

    Only a static 1 stretches. Other extents must be equal, unless one is clipped: then the smaller one counts.
    """

    inputs = var_operand_def()
    result = result_def(TensorType)
    scalar_pipe = opt_prop_def(UnitAttr)
    """Asks for the same arithmetic on a chip's scalar pipe."""

    traits = traits_def(Pure())

    @property
    def function(self) -> Function:
        raise NotImplementedError

    @property
    def element(self) -> ElementType:
        """The type that it computes in. Operands of another type, conditions apart, are cast to it first."""
        return working_type(self.function, [element_of(operand) for operand in self.inputs])

    def deduce(self) -> Attribute:
        return _result_type(self.function, self.inputs)


def _result_type(function: Function, operands: Sequence[SSAValue]) -> TensorType:
    check_kind(function.name, operands, TensorType)
    element = working_type(function, [element_of(operand) for operand in operands])
    shape = broadcast_shapes(function.name, [shape_of(operand) for operand in operands])
    return tensor_type(function.result_type(element), shape)


class FunctionOp(ElementwiseOp):
    """The base of the op that each of `FUNCTIONS` gets: `pto_tensor.add %a, %b : tensor<4x8xf32>, tensor<8xf32>`."""

    FUNCTION: ClassVar[Function]

    intrinsic = opt_prop_def(UnitAttr)
    """Lets a chip use its plain division, `exp`, `log` or `sqrt`, which may be 1 ULP off and flush subnormals."""

    def __init__(self, *operands: SSAValue, scalar_pipe: bool = False, intrinsic: bool = False) -> None:
        super().__init__(
            operands=[operands],
            result_types=[_result_type(self.FUNCTION, operands)],
            properties={
                "scalar_pipe": UnitAttr() if scalar_pipe else None,
                "intrinsic": UnitAttr() if intrinsic else None,
            },
        )

    @property
    def function(self) -> Function:
        return self.FUNCTION

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        printer.print_string(
            " scalar_pipe" * (self.scalar_pipe is not None) + " intrinsic" * (self.intrinsic is not None)
        )
        self.print_types(printer, self.inputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parse_operands(parser)
        flags = {flag: parser.parse_optional_keyword(flag) is not None for flag in ("scalar_pipe", "intrinsic")}
        return cls.parse_types(parser, names, lambda operands, _: cls(*operands, **flags))


def _define(function: Function) -> type[FunctionOp]:
    members = {
        "__doc__": function.__doc__,
        "__annotations__": {"FUNCTION": ClassVar[Function]},
        "name": f"pto_tensor.{function.name}",
        "FUNCTION": function,
    }
    return irdl_op_definition(type(f"{type(function).__name__}Op", (FunctionOp,), members))


FUNCTION_OPS: Mapping[str, type[FunctionOp]] = MappingProxyType({name: _define(f) for name, f in FUNCTIONS.items()})


@irdl_op_definition
class CastOp(ElementwiseOp):
    """Converts the elements and keeps the shape: `pto_tensor.cast %a to i8 RINT saturate : tensor<4xf32>`."""

    name = "pto_tensor.cast"

    mode = prop_def(StringAttr)
    saturate = opt_prop_def(UnitAttr)

    def __init__(self, cast: Cast, *operands: SSAValue) -> None:
        super().__init__(
            operands=[operands],
            result_types=[_result_type(cast, operands)],
            properties={"mode": StringAttr(cast.mode.value), "saturate": UnitAttr() if cast.saturate else None},
        )

    @property
    def function(self) -> Cast:
        return Cast(element_of(self.result), _round_mode(self.mode.data), self.saturate is not None)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        printer.print_string(f" to {element_of(self.result).ir}")
        printer.print_string(f" {self.mode.data}" * (self.mode.data != RoundMode.NONE))
        printer.print_string(" saturate" * (self.saturate is not None))
        self.print_types(printer, self.inputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parse_operands(parser)
        to = _parse_target(parser, "cast")
        words = list(iter(parser.parse_optional_identifier, None))
        saturate = words[-1:] == ["saturate"]
        mode = " ".join(words[: len(words) - saturate]) or RoundMode.NONE
        return cls.parse_types(parser, names, lambda operands, _: cls(Cast(to, _round_mode(mode), saturate), *operands))


def _parse_target(parser: Parser, what: str) -> ElementType:
    if parser.parse_optional_keyword("to") is None:
        parser.raise_error(f"{what} needs a target type, as in `to f16`")
    start = parser.pos
    if (to := ElementType.find(spelling := parser.parse_type())) is None:
        parser.raise_error(f"{what} cannot convert to {spelling}, which is not an element type", start)
    return to


def _round_mode(spelling: str) -> RoundMode:
    if spelling not in RoundMode.__members__:
        raise VerifyException(f"'{spelling}' is not a mode of cast: expected one of {', '.join(RoundMode)}")
    return RoundMode(spelling)


@irdl_op_definition
class BitcastOp(ElementwiseOp):
    """The same bits as another type of the same width: `pto_tensor.bitcast %a to i32 : tensor<4xf32>`.

    A bf16 operand is rounded first, as by a cast.
    """

    name = "pto_tensor.bitcast"

    def __init__(self, to: ElementType, *operands: SSAValue) -> None:
        super().__init__(operands=[operands], result_types=[self._result_type(Bitcast(to), operands)])

    @property
    def function(self) -> Bitcast:
        return Bitcast(element_of(self.result))

    @staticmethod
    def _result_type(function: Bitcast, operands: Sequence[SSAValue]) -> TensorType:
        result, source = _result_type(function, operands), element_of(operands[0])
        if BOOL in (source, function.to) or source.bits != function.to.bits:
            raise VerifyException(f"bitcast needs two number types of one width, but got {source} and {function.to}")
        return result

    def deduce(self) -> Attribute:
        return self._result_type(self.function, self.inputs)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        printer.print_string(f" to {element_of(self.result).ir}")
        self.print_types(printer, self.inputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, to = parse_operands(parser), _parse_target(parser, "bitcast")
        return cls.parse_types(parser, names, lambda operands, _: cls(to, *operands))


@irdl_op_definition
class CarryOp(TensorOp):
    """Takes a bf16 value as the f32 that carries it, or the reverse: `pto_tensor.carry %a : tensor<4xbf16>`.

    Unlike a cast it rounds nothing, so a composite can work in f32 inside a bf16 computation that is rounded once.
    """

    name = "pto_tensor.carry"

    inputs = var_operand_def()
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=[operands], result_types=[self._result_type(operands)])

    @staticmethod
    def _result_type(operands: Sequence[SSAValue]) -> TensorType:
        check_kind("carry", operands, TensorType)
        if len(operands) != 1 or element_of(operands[0]) not in (BF16, F32):
            raise VerifyException("carry takes exactly 1 operand, of bf16 or f32")
        return tensor_type(F32 if element_of(operands[0]) is BF16 else BF16, shape_of(operands[0]))

    def deduce(self) -> Attribute:
        return self._result_type(self.inputs)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        self.print_types(printer, self.inputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_types(parser, parse_operands(parser), lambda operands, _: cls(*operands))


def elementwise(function: Function, operands: Sequence[SSAValue], **flags: bool) -> ElementwiseOp:
    """The op that applies `function`. The flags are those of `FunctionOp`."""
    if isinstance(function, Cast):
        return CastOp(function, *operands)
    return FUNCTION_OPS[function.name](*operands, **flags)
