"""What each op of `arith` and `math` is in `pto_tensor`."""

import math
from collections.abc import Mapping, Sequence
from typing import Final

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.arith_extras import PREDICATES
from ptoc.dialects.building import Builder
from ptoc.dialects.elements import FUNCTIONS, Cast, ElementType, RoundMode
from ptoc.dialects.elements.types import BF16, BOOL, F32, I8
from ptoc.dialects.pto_tensor import element_of

_NAMESAKES: Final = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor log log10 log1p
    log2 rsqrt sin sinh sqrt tan tanh trunc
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
_READ_AS_UNSIGNED: Final = {
    "arith.divui", "arith.ceildivui", "arith.remui", "arith.maxui", "arith.minui", "arith.shrui", "arith.extui",
    "arith.uitofp", "arith.index_castui",
}
# fmt: on
_LOGICAL: Final = {"arith.andi": "logical_and", "arith.ori": "logical_or", "arith.xori": "logical_xor"}
_OPPOSITES: Final = {"eq": "one", "ne": "oeq", "lt": "oge", "le": "ogt", "gt": "ole", "ge": "olt", "no": "ord"}


class Formulas:
    """Builds on tensors that broadcast against each other."""

    def __init__(self, builder: Builder) -> None:
        self._b = builder

    def apply(self, op: Operation, operands: Sequence[SSAValue], to: ElementType) -> SSAValue | None:
        """The op's result, which has elements of type `to`. None if it has no counterpart."""
        if op.name in _LOGICAL and to is BOOL:
            return self._call(_LOGICAL[op.name], *operands)
        if op.name == "arith.select":
            return self._fitted(self._call("where", operands[0], *map(self._number, operands[1:])), to)
        predicate = _predicate(op)
        if op.name == "arith.cmpf":
            return self._compare_floats(predicate, *operands)
        is_unsigned = op.name in _READ_AS_UNSIGNED or predicate.startswith("u")
        numbers = [self._number(operand, is_unsigned) for operand in operands]
        if predicate:
            return self._call(predicate[-2:], *numbers)
        if op.name in _CASTS:
            return self._fitted(numbers[0], to)
        if (result := self._arithmetic(op.name, numbers)) is None:
            return None
        # pto_tensor would carry bf16 in f32 up to the next cast, but each of these ops rounds.
        return self._cast(result, BF16) if to is BF16 else self._fitted(result, to)

    def converted(self, value: SSAValue, to: ElementType) -> SSAValue:
        """As a named op of linalg converts an operand by default: integers are signed."""
        return value if element_of(value) is to else self._fitted(self._number(value), to)

    def literal(self, value: float, element: ElementType) -> SSAValue:
        return self._b.insert(pto_tensor.FullOp(self._b.constant(value, element.signless), element)).result

    def _arithmetic(self, name: str, operands: Sequence[SSAValue]) -> SSAValue | None:
        call, (a, *others) = self._call, operands
        match name, others:
            case "arith.divsi", [b]:
                return call("floor_div", call("sub", a, call("fmod", a, b)), b)
            case "arith.maxnumf" | "arith.minnumf", [b]:
                extreme = call("maximum" if name == "arith.maxnumf" else "minimum", a, b)
                return call("where", call("isnan", a), b, call("where", call("isnan", b), a, extreme))
            case "arith.maximumf" | "arith.minimumf", [b]:
                return self._ordering_zeros(name == "arith.maximumf", a, b)
            case "math.fma", _:
                if element_of(a) is F32:
                    return call("fma", *operands)
                return call("fma_to_odd", *(self._cast(operand, F32) for operand in operands))
            case "math.round", []:
                return self._cast(a, element_of(a), RoundMode.ROUND)
            case "math.fpowi", [exponent]:
                return self._integer_power(a, exponent)
            case _:
                return call(_DIRECT[name], *operands) if name in _DIRECT else None

    def _ordering_zeros(self, is_maximum: bool, a: SSAValue, b: SSAValue) -> SSAValue:
        """MLIR puts -0 below +0. A sum of two zeros is -0 only if both are."""
        call, zero = self._call, self.literal(0.0, element_of(a))
        extreme = call("maximum" if is_maximum else "minimum", a, b)
        literals = [literal for literal in map(_literal_of, (a, b)) if literal is not None]
        if any(literals):
            return extreme
        if is_maximum and any(math.copysign(1, literal) > 0 for literal in literals):
            return call("add", extreme, zero)
        tie = call("add", a, b) if is_maximum else call("neg", call("sub", call("neg", a), b))
        return call("where", call("eq", call("add", call("abs", a), call("abs", b)), zero), tie, extreme)

    def _integer_power(self, base: SSAValue, exponent: SSAValue) -> SSAValue:
        """The sign comes from the integer, whose last bit a float may not hold."""
        wide, one = self._cast(base, F32), self.literal(1, element_of(exponent))
        size = self._call("pow", self._call("abs", wide), self._cast(exponent, F32))
        is_odd = self._call("eq", self._call("bitwise_and", exponent, one), one)
        return self._call("where", is_odd, self._call("copysign", size, wide), size)

    def _compare_floats(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        call = self._call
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

    def _number(self, value: SSAValue, is_unsigned: bool = False) -> SSAValue:
        """An `i1` counts as an integer of one bit, so when it is signed, true is -1."""
        element = element_of(value)
        if element is BOOL:
            return self._cast(value, I8) if is_unsigned else self._call("neg", self._cast(value, I8))
        return self._cast(value, ElementType.integer(element.bits, signed=False)) if is_unsigned else value

    def _fitted(self, value: SSAValue, to: ElementType) -> SSAValue:
        if element_of(value) is to:
            return value
        if to is BOOL:
            value = self._call("bitwise_and", self._cast(value, I8), self.literal(1, I8))
        return self._cast(value, to)

    def _cast(self, value: SSAValue, to: ElementType, mode: RoundMode = RoundMode.NONE) -> SSAValue:
        return self._b.insert(pto_tensor.CastOp(Cast(to, mode), value)).result

    def _call(self, name: str, *operands: SSAValue) -> SSAValue:
        return self._b.insert(pto_tensor.elementwise(FUNCTIONS[name], operands)).result


def _literal_of(tensor: SSAValue) -> float | None:
    """The number that fills a tensor, if it is a known float."""
    if isinstance(full := tensor.owner, pto_tensor.FullOp):
        match full.operands[0].owner:
            case arith.ConstantOp(value=FloatAttr(value=number)):
                return number.data
            case _:
                pass
    return None


def _predicate(op: Operation) -> str:
    if (names := PREDICATES.get(op.name)) is None:
        return ""
    number = op.properties.get("predicate")
    if not isinstance(number, IntegerAttr) or number.value.data not in range(len(names)):
        raise VerifyException(f"expected a predicate from 0 to {len(names) - 1}")
    return names[number.value.data]
