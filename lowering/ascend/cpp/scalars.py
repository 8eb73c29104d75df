"""The `arith` ops as C++ expressions that are exact, and defined for every operand."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Final

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnrealizedConversionCastOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.arith_extras import IndexCastUIOp, RemfOp
from ptoc.dialects.elements.types import BF16, BOOL, F16, F32, ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.analysis.ranges import INT32, Range, Ranges, cannot_wrap
from ptoc.lowering.ascend.cpp.code import Code, call, cast, conditional, infix, integer, prefix, scalar_type, type_name

_ByOp = Mapping[type[Operation], str]

_WRAPPING: Final[_ByOp] = {arith.AddiOp: "+", arith.SubiOp: "-", arith.MuliOp: "*"}
_BITWISE: Final[_ByOp] = {arith.AndIOp: "&", arith.OrIOp: "|", arith.XOrIOp: "^"}
_LOGICAL: Final[_ByOp] = {arith.AndIOp: "&&", arith.OrIOp: "||", arith.XOrIOp: "!="}
_FLOATING: Final[_ByOp] = {arith.AddfOp: "+", arith.SubfOp: "-", arith.MulfOp: "*", arith.DivfOp: "/"}
_DIVIDING: Final[_ByOp] = {arith.DivSIOp: "/", arith.RemSIOp: "%"}
_SIGNED_ROUTINES: Final[_ByOp] = {
    arith.MinSIOp: "MinOf",
    arith.MaxSIOp: "MaxOf",
    arith.DivSIOp: "Quotient",
    arith.RemSIOp: "Remainder",
    arith.FloorDivSIOp: "QuotientDown",
    arith.CeilDivSIOp: "QuotientUp",
    arith.ShRSIOp: "ShiftedRight",
}
_UNSIGNED_ROUTINES: Final[_ByOp] = {
    arith.MinUIOp: "UnsignedMin",
    arith.MaxUIOp: "UnsignedMax",
    arith.DivUIOp: "UnsignedQuotient",
    arith.RemUIOp: "UnsignedRemainder",
    arith.CeilDivUIOp: "UnsignedQuotientUp",
    arith.ShLIOp: "ShiftedLeft",
    arith.ShRUIOp: "UnsignedShiftedRight",
}
_FLOAT_ROUTINES: Final[_ByOp] = {
    RemfOp: "FloatRemainder",
    arith.MaximumfOp: "MaximumOrNan",
    arith.MinimumfOp: "MinimumOrNan",
    arith.MaxnumfOp: "MaximumNumber",
    arith.MinnumfOp: "MinimumNumber",
}
_RELATIONS: Final = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES: Final = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}


class Scalars:
    """Spells scalar values, and records which of `routines` that takes."""

    def __init__(self, code_of: Callable[[SSAValue], Code], ranges: Ranges) -> None:
        self._code_of, self._ranges = code_of, ranges
        self.routines: set[str] = set()

    def routine(self, name: str, *arguments: Code | int, type: str) -> Code:
        self.routines.add(name)
        return call(name, *arguments, type=type)

    def bitcast(self, code: Code, type: str) -> Code:
        self.routines.add("BitCast")
        return call(f"BitCast<{type}>", code, type=type)

    def literal(self, value: int | float, type: ElementType) -> Code:
        """A constant of exactly this type."""
        if type is BOOL:
            return Code("true" if value else "false", "bool")
        if type.is_integer:
            return cast(integer((int(value) - int(type.lowest)) % (1 << type.bits) + int(type.lowest)), type_name(type))
        shortest = _shortest(number := type.nearest(value))
        if type is BF16 or not math.isfinite(number):
            bits = f"uint{type.bits}_t(0x{type.encoded(number):X} /* {shortest} */)"
            return self.bitcast(Code(bits), type_name(type))
        code = Code(f"{shortest.lstrip('-')}f", "float")
        return cast(prefix("-", code, "float") if shortest[0] == "-" else code, type_name(type))

    def converted(self, value: SSAValue, to: ElementType) -> Code:
        """The value in exactly the type `to`. Integers wrap, floats round to nearest, float to integer truncates."""
        source, code = _type_of(value), self._code_of(value)
        if not source.is_float and not to.is_float:
            match value.owner:
                case arith.ConstantOp(value=IntegerAttr(value=number)) if source is not BOOL:
                    return self.literal(number.data, to)
                case _:
                    return cast(code, type_name(to))
        if source is to:
            return code
        if not source.is_float:
            return self._from_integer(code, source, to, self._ranges.of(value))
        if to.is_float:
            return self.narrowed(self._widened(value), to)
        return _truncated(self.routine("IntegerPart", self._widened(value), type="uint64_t"), to)

    def narrowed(self, code: Code, to: ElementType) -> Code:
        """A `float`, rounded to a float type."""
        return self.routine("NearestBfloat16", code, type="bfloat16_t") if to is BF16 else cast(code, type_name(to))

    def expressions(self, op: Operation) -> Sequence[Code]:
        """The results of an `arith` op. Nothing for any other op."""
        if isinstance(op, arith.AddUIExtendedOp | arith.MulExtendedBase):
            return self._extended(op)
        return () if (code := self._expression(op)) is None else (code,)

    def _extended(self, op: arith.AddUIExtendedOp | arith.MulExtendedBase) -> Sequence[Code]:
        """The low and the high part of a sum or a product."""
        type, is_signed = _type_of(op.lhs), isinstance(op, arith.MulSIExtendedOp)
        left, right = (cast((self._signed if is_signed else self._unsigned)(x), "uint64_t") for x in op.operands)
        is_sum = isinstance(op, arith.AddUIExtendedOp)
        low = infix(left, "+" if is_sum else "*", right, "uint64_t")
        if type.bits < 64:
            high = infix(low, ">>", integer(type.bits), "uint64_t")
        elif is_sum:
            high = cast(infix(low, "<", left, "bool"), "uint64_t")
        else:
            high = self.routine("HighProduct" if is_signed else "UnsignedHighProduct", left, right, type="uint64_t")
        return _truncated(low, type), _truncated(high, _type_of(op.results[1]))

    def _expression(self, op: Operation) -> Code | None:
        match op:
            case arith.ConstantOp(value=IntegerAttr(value=number)):
                type = _type_of(op.result)
                return integer(self._ranges.of(op.result).low) if type.is_signed else self.literal(number.data, type)
            case arith.ConstantOp(value=FloatAttr(value=real)):
                return self.literal(real.data, _type_of(op.result))
            case arith.SignlessIntegerBinaryOperation():
                return self._integer_binary(op, _type_of(op.result))
            case arith.FloatingPointLikeBinaryOperation():
                return self._float_binary(op)
            case arith.NegfOp():
                return self.narrowed(prefix("-", self._widened(op.operand), "float"), _type_of(op.result))
            case Operation(name="math.absf"):  # by name, since its dialect is slow to import
                magnitude = self.routine("Magnitude", self._widened(op.operands[0]), type="float")
                return self.narrowed(magnitude, _type_of(op.results[0]))
            case arith.CmpiOp():
                predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
                read = {"s": self._signed, "u": self._unsigned}.get(predicate[0], self._code_of)
                return infix(read(op.lhs), _RELATIONS[predicate[-2:]], read(op.rhs), "bool")
            case arith.CmpfOp():
                predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
                return self._float_comparison(predicate, self._widened(op.lhs), self._widened(op.rhs))
            case arith.SelectOp():
                chosen, other = self._code_of(op.lhs), self._code_of(op.rhs)
                common = chosen.type if chosen.type == other.type else _promoted(chosen, other)
                return conditional(self._code_of(op.cond), chosen, other, common)
            case _:
                return self._conversion(op)

    def _conversion(self, op: Operation) -> Code | None:
        match op:
            case arith.IndexCastOp() | arith.ExtSIOp() | arith.TruncIOp():
                return self._fitted(self._signed(op.input), op.result)
            case arith.ExtUIOp() | IndexCastUIOp():
                return _truncated(self._unsigned(op.input), _type_of(op.result))
            case arith.SIToFPOp():
                source = ElementType.integer(max(_type_of(op.input).bits, 8))
                return self._from_integer(
                    self._signed(op.input), source, _type_of(op.result), self._ranges.of(op.input)
                )
            case arith.UIToFPOp():
                source = ElementType.integer(max(_type_of(op.input).bits, 8), signed=False)
                return self._from_integer(self._unsigned(op.input), source, _type_of(op.result), Range(0, 0))
            case arith.FloatingPointToIntegerBaseOp() | arith.ExtFOp() | arith.TruncFOp():
                return self.converted(op.input, _type_of(op.result))
            case arith.BitcastOp():
                return self.bitcast(self.converted(op.input, _type_of(op.input)), type_name(_type_of(op.result)))
            case UnrealizedConversionCastOp(inputs=[source], outputs=[result]) if scalar_type(source.type) is not None:
                return self.converted(source, _type_of(result))
            case _:
                return None

    def _from_integer(self, code: Code, source: ElementType, to: ElementType, bounds: Range) -> Code:
        is_small = source.bits <= 16
        # What f32 has to round overflows f16 anyway; bf16 has the range, and must not be rounded twice.
        if is_small or (source.is_signed and bounds.within(INT32) and to in (F32, F16)):
            return self.narrowed(cast(cast(code, "int32_t"), "float"), to)
        name = "FromSigned" if source.is_signed else "FromUnsigned"
        return self.narrowed(self.routine(name, code, 30 if to is F32 else 24, type="float"), to)

    def _integer_binary(self, op: arith.SignlessIntegerBinaryOperation, result: ElementType) -> Code | None:
        kind = type(op)
        if result is BOOL and kind in _LOGICAL:
            left, right = self._code_of(op.lhs), self._code_of(op.rhs)
            if kind is arith.XOrIOp and right.text == "true":
                return prefix("!", left, "bool")
            return infix(left, _LOGICAL[kind], right, "bool")
        if kind in _UNSIGNED_ROUTINES:
            operands = self._unsigned(op.lhs), self._unsigned(op.rhs)
            return _truncated(self.routine(_UNSIGNED_ROUTINES[kind], *operands, type="uint64_t"), result)
        left, right = self._signed(op.lhs), self._signed(op.rhs)
        if kind in _WRAPPING:
            return self._wrapping(op, left, _WRAPPING[kind], right)
        if kind in _BITWISE:
            return infix(left, _BITWISE[kind], right, _promoted(left, right))
        if kind in _DIVIDING and self._ranges.of(op.rhs).low > 0:
            return infix(left, _DIVIDING[kind], right, _promoted(left, right))
        if kind in _SIGNED_ROUTINES:
            return self._fitted(self.routine(_SIGNED_ROUTINES[kind], left, right, type="int64_t"), op.result)
        return None

    def _wrapping(self, op: arith.SignlessIntegerBinaryOperation, left: Code, operator: str, right: Code) -> Code:
        """Plain signed arithmetic where it cannot overflow; elsewhere unsigned arithmetic, cast back."""
        result = _type_of(op.result)
        if result is not BOOL and (cannot_wrap(op) or self._fits(op.result)):
            if _promoted(left, right) != "int64_t" and not self._ranges.of(op.result).within(INT32):
                left = cast(left, "int64_t")
            return infix(left, operator, right, _promoted(left, right))
        carrier = "uint64_t" if result.bits == 64 else "uint32_t"
        left, right = (
            code.unwrapped if code.unwrapped and code.unwrapped.type == carrier else code for code in (left, right)
        )
        if right.type == "int64_t" and carrier == "uint32_t":
            right = cast(right, carrier)
        unwrapped = infix(
            left if right.type == carrier != "uint32_t" else cast(left, carrier), operator, right, carrier
        )
        return replace(_truncated(unwrapped, result), unwrapped=unwrapped if result.bits >= 32 else None)

    def _float_binary(self, op: arith.FloatingPointLikeBinaryOperation) -> Code | None:
        left, right, kind = self._widened(op.lhs), self._widened(op.rhs), type(op)
        if kind in _FLOATING:
            return self.narrowed(infix(left, _FLOATING[kind], right, "float"), _type_of(op.result))
        if kind in _FLOAT_ROUTINES:
            return self.narrowed(self.routine(_FLOAT_ROUTINES[kind], left, right, type="float"), _type_of(op.result))
        return None

    def _float_comparison(self, predicate: str, left: Code, right: Code) -> Code:
        match predicate:
            case "true" | "false":
                return Code(predicate, "bool")
            case "uno":
                first, second = (self.routine("IsNan", side, type="bool") for side in (left, right))
                return infix(first, "||", second, "bool")
            case "one":
                return infix(infix(left, "<", right), "||", infix(left, ">", right), "bool")
            case "ord" | "ueq":
                return prefix("!", self._float_comparison("uno" if predicate == "ord" else "one", left, right), "bool")
            case "ult" | "ule" | "ugt" | "uge":
                return prefix("!", infix(left, _OPPOSITES[predicate[1:]], right), "bool")
            case _:
                return infix(left, _RELATIONS[predicate[1:]], right, "bool")

    def _fits(self, result: SSAValue) -> bool:
        exact = self._ranges.unwrapped(result)
        return exact is not None and exact.within(Range.of_type(result.type))

    def _fitted(self, code: Code, result: SSAValue) -> Code:
        """A signed expression, cut down to the result's type if it could exceed it."""
        type = _type_of(result)
        return code if type is not BOOL and self._fits(result) else _truncated(code, type)

    def _signed(self, value: SSAValue) -> Code:
        code = self._code_of(value)
        return prefix("-", cast(code, "int32_t"), "int32_t") if _type_of(value) is BOOL else code

    def _unsigned(self, value: SSAValue) -> Code:
        code, type = self._code_of(value), _type_of(value)
        return cast(code, f"uint{max(type.bits, 8)}_t")

    def _widened(self, value: SSAValue) -> Code:
        code = self._code_of(value)
        return self.routine("FromBfloat16", code, type="float") if _type_of(value) is BF16 else cast(code, "float")


def _type_of(value: SSAValue) -> ElementType:
    if (type := scalar_type(value.type)) is not None:
        return type
    owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    assert owner is not None
    raise error_at(owner, f"the scalar unit of an Ascend core cannot compute in {value.type}")


def _promoted(left: Code, right: Code) -> str:
    return "int64_t" if "int64_t" in (left.type, right.type) else "int32_t"


def _truncated(code: Code, type: ElementType) -> Code:
    if type is BOOL:
        return infix(infix(code, "&", integer(1)), "!=", integer(0), "bool")
    return cast(code, type_name(type))


def _shortest(number: float) -> str:
    """The fewest digits that read back as this f32."""
    candidates = (float(f"{number:.{digits}e}") for digits in range(9))
    return repr(next((each for each in candidates if ElementType.F32.nearest(each) == number), number))
