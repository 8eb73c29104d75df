"""Where a function need not be as accurate as it is in f32. Only a chip makes use of that."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Final

from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.types import FLOATS

PRECISION_FAMILIES: Final = {
    "div": "div", "reciprocal": "recip", "exp": "exp", "log": "log", "sqrt": "sqrt", "rsqrt": "rsqrt"
}  # fmt: skip
"""The functions that have an intrinsic form, each with what PTOAS calls its kind of precision."""


class Leeway(StrEnum):
    INTRINSIC = "intrinsic"
    """The chip's plain instructions will do, which may be 1 ULP off and flush subnormals to zero."""
    F16 = "f16"
    """The result is rounded to f16 at once."""
    BF16 = "bf16"
    """It, or one product of it, is rounded to bf16. It may be off by 2^-10 of itself."""
    HALF = "half"
    """The result is at most a factor of values that are rounded to f16 or bf16. It may be off by 2^-14 of itself."""


class Subnormals(Enum):
    """Which numbers of a quotient have to be right if they are subnormal."""

    NONE = auto()
    DIVIDEND = auto()
    """And the result, but neither the divisor nor its reciprocal."""
    ALL = auto()
    """The dividend is then at most the divisor, and neither is negative."""


@dataclass(frozen=True)
class Quotient(Function):
    """a / b inside a formula, where it may be 2 ULP off."""

    subnormals: Subnormals

    name = "quotient"
    arity = 2
    types = FLOATS

    def formula(self, a: Expr, b: Expr) -> Expr:
        return a / b


quotient, small_quotient, any_quotient = map(Quotient, Subnormals)
