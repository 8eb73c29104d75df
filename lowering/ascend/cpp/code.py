"""C++ expressions, which know their type and when they need parentheses."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute

from ptoc.dialects.elements.types import BF16, BOOL, F16, F32, I64, ElementType

_PRIMARY, _PREFIX, _CONDITIONAL = range(3)
_BINDING: Final = {"*": 3, "/": 3, "%": 3, "+": 4, "-": 4, "<<": 5, ">>": 5, "&": 5, "|": 5, "^": 5, "&&": 7, "||": 8}
_RELATION: Final = 6


@dataclass(frozen=True)
class Code:
    """An expression. That of a signed integer has the IR's value, but may have any signed type that holds it."""

    text: str
    type: str = ""
    binding: int = _PRIMARY
    unwrapped: Code | None = None
    """The unsigned expression that this one casts back to a signed type, for further arithmetic to build on."""

    def __str__(self) -> str:
        return self.text

    def words(self) -> list[str]:
        return re.findall(r"\w+", self.text)

    def operand(self, *bindings: int) -> str:
        """The text, in parentheses unless it is primary or has one of these bindings."""
        return self.text if self.binding == _PRIMARY or self.binding in bindings else f"({self.text})"


def scalar_type(type: Attribute) -> ElementType | None:
    return I64 if isinstance(type, IndexType) else ElementType.find(type)


def type_name(type: ElementType) -> str:
    if type.is_integer:
        return f"{'' if type.is_signed else 'u'}int{type.bits}_t"
    return {F32: "float", F16: "half", BF16: "bfloat16_t", BOOL: "bool"}[type]


def integer(value: int) -> Code:
    for bits in (32, 64):
        if abs(value) < 1 << (bits - 1):
            return Code(str(value), f"int{bits}_t", _PREFIX if value < 0 else _PRIMARY)
        if value == -(1 << (bits - 1)):
            return Code(f"INT{bits}_MIN", f"int{bits}_t")
    return Code(f"{value}u", "uint64_t")


def call(function: str, *arguments: Code | str | int, type: str = "") -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})", type)


def member(owner: Code, suffix: str) -> str:
    """`owner` followed by `.name` or `[index]`."""
    return owner.operand() + suffix


def cast(code: Code, type: str) -> Code:
    return code if code.type == type else call(type, code, type=type)


def prefix(operator: str, code: Code, type: str) -> Code:
    return Code(operator + code.operand(), type, _PREFIX)


def infix(left: Code, operator: str, right: Code, type: str = "") -> Code:
    """Parenthesises wherever a reader might hesitate, and not only where C++ would."""
    binding = _BINDING.get(operator, _RELATION)
    product, total = _BINDING["*"], _BINDING["+"]
    if binding > _RELATION:
        tighter, chained = (_PREFIX, _RELATION), (binding,)
    elif binding == _RELATION:
        tighter, chained = (_PREFIX, product, total), ()
    else:
        tighter = (_PREFIX, product) if binding == total else (_PREFIX,)
        chained = (binding,) if binding <= total else ()
    return Code(f"{left.operand(*tighter, *chained)} {operator} {right.operand(*tighter)}", type, binding)


def conditional(condition: Code, chosen: Code, other: Code, type: str) -> Code:
    plain = (_PREFIX, _BINDING["*"], _BINDING["+"])
    text = f"{condition.operand(_PREFIX, _RELATION)} ? {chosen.operand(*plain)} : {other.operand(*plain)}"
    return Code(text, type, _CONDITIONAL)
