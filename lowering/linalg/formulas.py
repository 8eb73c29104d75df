"""What each op of `arith` and `math` is in `pto_tensor`."""

import math
from collections.abc import Mapping, Sequence
from typing import Final

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.arith_extras import PREDICATES
from ptoc.dialects.building import Builder
from ptoc.dialects.elements import FUNCTIONS, Cast, ElementType, RoundMode
from ptoc.dialects.elements.types import BF16, BOOL, F32, I8
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.tensors import literal_of

_NAMESAKES: Final = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor log log10 log1p
    log2 rsqrt sin sinh sqrt tan tanh trunc isfinite isnan
"""

# fmt: off
_DIRECT: Final[Mapping[str, str]] = {
    **{f"math.{name}": name for name in _NAMESAKES.split()},
    "math.absf": "abs", "math.absi": "abs", "math.powf": "pow", "math.ipowi": "pow", "math.roundeven": "rint",
    "arith.addf": "add", "arith.subf": "sub", "arith.mulf": "mul", "arith.divf": "div", "arith.negf": "neg",
    "arith.remf": "fmod",
    "arith.addi": "add", "arith.subi": "sub", "arith.muli": "mul",
    "arith.floordivsi": "floor_div", "arith.ceildivsi": "ceil_div", "arith.remsi": "fmod",
    "arith.divui": "floor_div", "arith.ceildivui": "ceil_div", "arith.remui": "fmod",
    "arith.maxsi": "maximum", "arith.minsi": "minimum", "arith.maxui": "maximum", "arith.minui": "minimum",
    "arith.andi": "bitwise_and", "arith.ori": "bitwise_or", "arith.xori": "bitwise_xor",
    "arith.shli": "bitwise_left_shift", "arith.shrsi": "bitwise_right_shift", "arith.shrui": "bitwise_right_shift",
}
_CASTS: Final = {
    "arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "arith.trunci", "arith.index_cast",
    "arith.index_castui", "arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui",
}
READ_AS_UNSIGNED: Final = {
    "arith.divui", "arith.ceildivui", "arith.remui", "arith.maxui", "arith.minui", "arith.shrui", "arith.extui",
    "arith.uitofp", "arith.index_castui",
}
# fmt: on
_LOGICAL: Final = {"arith.andi": "logical_and", "arith.ori": "logical_or", "arith.xori": "logical_xor"}
_ROUNDINGS: Final = (RoundMode.RINT, RoundMode.FLOOR, RoundMode.CEIL, RoundMode.TRUNC, RoundMode.ROUND)
_OPPOSITES: Final = {"eq": "one", "ne": "oeq", "lt": "oge", "le": "ogt", "gt": "ole", "ge": "olt", "no": "ord"}


class Formulas:
    """Builds on tensors that broadcast against each other."""

    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self.with_either_zero: dict[SSAValue, SSAValue] = {}
        """For some tensors, a cheaper one that differs at most in the signs of its zeros."""

    def apply(self, op: Operation, operands: Sequence[SSAValue], to: ElementType) -> SSAValue:
        """The op's result, which has elements of type `to`."""
        if (mode := rounding_of(op)) is not None:
            return self.cast(operands[0], to, mode)
        return self.named(op.name, operands, to, predicate_of(op))

    def named(self, name: str, operands: Sequence[SSAValue], to: ElementType, predicate: str = "") -> SSAValue:
        if name in _LOGICAL and to is BOOL:
            return self.call(_LOGICAL[name], *operands)
        if name == "arith.select":
            return self.chosen(*operands)
        if name == "arith.cmpf":
            return self._compare_floats(predicate, *operands)
        if name.endswith(".bitcast"):
            is_same = element_of(operands[0]) is to
            return operands[0] if is_same else self._b.insert(pto_tensor.BitcastOp(to, *operands)).result
        is_unsigned = name in READ_AS_UNSIGNED or predicate.startswith("u")
        numbers = [self.number(operand, is_unsigned) for operand in operands]
        if predicate:
            return self.call(predicate[-2:], *numbers)
        if name == "arith.fptoui" and to is not BOOL:
            return self.cast(self.cast(numbers[0], ElementType.integer(to.bits, signed=False)), to)
        if name in _CASTS:
            return self.fitted(numbers[0], to)
        result = self._arithmetic(name, numbers)
        # pto_tensor would carry bf16 in f32 up to the next cast, but each of these ops rounds.
        return self.cast(result, BF16) if to is BF16 else self.fitted(result, to)

    def chosen(self, condition: SSAValue, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.fitted(self.call("where", condition, self.number(a), self.number(b)), element_of(a))

    def converted(self, value: SSAValue, to: ElementType) -> SSAValue:
        """As a named op of linalg converts an operand by default: integers are signed."""
        return value if element_of(value) is to else self.fitted(self.number(value), to)

    def literal(self, value: float, element: ElementType) -> SSAValue:
        return self._b.insert(pto_tensor.FullOp(self._b.constant(value, element.signless), element)).result

    def _arithmetic(self, name: str, operands: Sequence[SSAValue]) -> SSAValue:
        call, (a, *others) = self.call, operands
        match name, others:
            case "arith.divsi", [b]:
                return call("floor_div", call("sub", a, call("fmod", a, b)), b)
            case "arith.maxnumf" | "arith.minnumf", [b]:
                extreme = call("maximum" if name == "arith.maxnumf" else "minimum", a, b)
                return call("where", call("isnan", a), b, call("where", call("isnan", b), a, extreme))
            case "arith.maximumf" | "arith.minimumf", [b]:
                extreme = call("maximum" if name == "arith.maximumf" else "minimum", a, b)
                self.with_either_zero[exact := self._ordering_zeros(name == "arith.maximumf", a, b, extreme)] = extreme
                return exact
            case "math.fma", _:
                if element_of(a) is F32:
                    return call("fma", *operands)
                return call("fma_to_odd", *(self.cast(operand, F32) for operand in operands))
            case "math.round", []:
                return self.cast(a, element_of(a), RoundMode.ROUND)
            case "math.fpowi", [exponent]:
                return self._integer_power(a, exponent)
            case "math.isinf", []:
                return call("eq", call("abs", a), self.literal(math.inf, element_of(a)))
            case _ if name in _DIRECT:
                return call(_DIRECT[name], *operands)
            case _:
                raise VerifyException("this op has no counterpart in pto_tensor")

    def _ordering_zeros(self, is_maximum: bool, a: SSAValue, b: SSAValue, extreme: SSAValue) -> SSAValue:
        """MLIR puts -0 below +0. A sum of two zeros is -0 only if both are."""
        call, zero = self.call, self.literal(0.0, element_of(a))
        literals = [literal for literal in map(literal_of, (a, b)) if literal is not None]
        if any(literals):
            return extreme
        if is_maximum and any(math.copysign(1, literal) > 0 for literal in literals):
            return call("add", extreme, zero)
        tie = call("add", a, b) if is_maximum else call("neg", call("sub", call("neg", a), b))
        return call("where", call("eq", call("add", call("abs", a), call("abs", b)), zero), tie, extreme)

    def _integer_power(self, base: SSAValue, exponent: SSAValue) -> SSAValue:
        """The sign comes from the integer, whose last bit a float may not hold."""
        if literal_of(exponent) == 2:
            return self.call("mul", base, base)
        wide, one = self.cast(base, F32), self.literal(1, element_of(exponent))
        size = self.call("pow", self.call("abs", wide), self.cast(exponent, F32))
        is_odd = self.call("eq", self.call("bitwise_and", exponent, one), one)
        return self.call("where", is_odd, self.call("copysign", size, wide), size)

    def _compare_floats(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        call = self.call
        match predicate:
            case "true" | "false":
                return self.literal(predicate == "true", BOOL)
            case "ord":
                return call("logical_and", call("eq", a, a), call("eq", b, b))
            case "one":
                return call("logical_or", call("lt", a, b), call("gt", a, b))
            case _ if predicate.startswith("o"):
                return call(predicate[1:], a, b)
            case _:
                return call("logical_not", self._compare_floats(_OPPOSITES[predicate[1:]], a, b))

    def number(self, value: SSAValue, is_unsigned: bool = False) -> SSAValue:
        """An `i1` counts as an integer of one bit, so when it is signed, true is -1."""
        element = element_of(value)
        if element is BOOL:
            return self.cast(value, I8) if is_unsigned else self.call("neg", self.cast(value, I8))
        return self.cast(value, ElementType.integer(element.bits, signed=False)) if is_unsigned else value

    def fitted(self, value: SSAValue, to: ElementType) -> SSAValue:
        if element_of(value) is to:
            return value
        if to is BOOL:
            value = self.call("bitwise_and", self.cast(value, I8), self.literal(1, I8))
        return self.cast(value, to)

    def cast(self, value: SSAValue, to: ElementType, mode: RoundMode = RoundMode.NONE) -> SSAValue:
        return self._b.insert(pto_tensor.CastOp(Cast(to, mode), value)).result

    def call(self, name: str, *operands: SSAValue) -> SSAValue:
        return self._b.insert(pto_tensor.elementwise(FUNCTIONS[name], operands)).result


def rounding_of(op: Operation) -> RoundMode | None:
    """That of an `arith.truncf` that names one."""
    if not isinstance(number := op.attributes.get("roundingmode"), IntegerAttr):
        return None
    if number.value.data not in range(len(_ROUNDINGS)):
        raise VerifyException(f"expected a rounding mode from 0 to {len(_ROUNDINGS) - 1}")
    return _ROUNDINGS[number.value.data]


def predicate_of(op: Operation) -> str:
    if (names := PREDICATES.get(op.name)) is None:
        return ""
    number = op.properties.get("predicate")
    if not isinstance(number, IntegerAttr) or number.value.data not in range(len(names)):
        raise VerifyException(f"expected a predicate from 0 to {len(names) - 1}")
    return names[number.value.data]
