"""The functions that every target implements. All others are formulas over these."""

from dataclasses import dataclass

from ptoc.dialects.elements.expr import (
    Abs,
    Add,
    BitAnd,
    BitNot,
    BitOr,
    BitXor,
    Div,
    Expr,
    Function,
    Ge,
    Gt,
    Le,
    LogicalAnd,
    LogicalNot,
    LogicalOr,
    LogicalXor,
    Lt,
    Mul,
    Neg,
    ShiftLeft,
    ShiftRight,
    Sub,
)
from ptoc.dialects.elements.types import FLOATS, INTEGERS, ElementType

OPERATORS = (
    *(Add, Sub, Mul, Div, Neg, Abs, Lt, Le, Gt, Ge),
    *(BitAnd, BitOr, BitXor, BitNot, ShiftLeft, ShiftRight, LogicalAnd, LogicalOr, LogicalNot, LogicalXor),
)
"""Those that Python's operators build on expressions, and that are therefore defined with `Expr`."""


class Maximum(Function):
    """The greater operand. Passes on a NaN from either side; a tie of +0 and -0 may give either."""

    name = "maximum"
    arity = 2


class Minimum(Function):
    """The lesser operand. Passes on a NaN from either side; a tie of +0 and -0 may give either."""

    name = "minimum"
    arity = 2


class Sqrt(Function):
    """The square root, correctly rounded. Keeps -0; a negative number gives NaN."""

    name = "sqrt"
    arity = 1
    types = FLOATS
    promotes_integers = True


class Exp(Function):
    """e to the power a. Overflows to infinity and underflows gradually to 0."""

    name = "exp"
    arity = 1
    types = FLOATS
    promotes_integers = True


class Log(Function):
    """The natural logarithm. Either zero gives -inf; a negative number gives NaN."""

    name = "log"
    arity = 1
    types = FLOATS
    promotes_integers = True


class Sin(Function):
    """The sine of any finite angle in radians. Keeps -0; an infinity gives NaN."""

    name = "sin"
    arity = 1
    types = FLOATS
    promotes_integers = True


class Cos(Function):
    """The cosine of any finite angle in radians. An infinity gives NaN."""

    name = "cos"
    arity = 1
    types = FLOATS
    promotes_integers = True


class Pow(Function):
    """a to the power b. Floats follow C's `pow`. Integers wrap; a negative exponent gives 0 unless a is 1 or -1."""

    name = "pow"
    arity = 2


class Fmod(Function):
    """The exact remainder with the dividend's sign. A zero divisor gives NaN, or 0 for integers."""

    name = "fmod"
    arity = 2
    divisor = 1


class Gcd(Function):
    """The greatest common divisor of |a| and |b|; gcd(0, 0) is 0. Only a result of 2^(bits-1) wraps."""

    name = "gcd"
    arity = 2
    types = INTEGERS


class Floor(Function):
    """Rounds down to a whole number. Keeps NaN, infinities and the sign of a zero."""

    name = "floor"
    arity = 1


class Ceil(Function):
    """Rounds up to a whole number. Keeps NaN, infinities and the sign: -0.5 gives -0."""

    name = "ceil"
    arity = 1


class Trunc(Function):
    """Rounds towards zero. Keeps NaN, infinities and the sign: -0.5 gives -0."""

    name = "trunc"
    arity = 1


class Rint(Function):
    """Rounds to the nearest whole number, ties to even. Keeps NaN, infinities and the sign."""

    name = "rint"
    arity = 1


class Eq(Function):
    """a == b. False if either is NaN; +0 equals -0."""

    name = "eq"
    arity = 2
    is_predicate = True


class Ne(Function):
    """a != b. True if either is NaN; +0 equals -0."""

    name = "ne"
    arity = 2
    is_predicate = True


class Where(Function):
    """a where the condition holds, else b. The other operand has no effect, even if it is NaN."""

    name = "where"
    arity = 3
    conditions = 1


@dataclass(frozen=True)
class Conversion(Function):
    """A function whose result has the type `to`."""

    to: ElementType
    arity = 1

    def result_type(self, element: ElementType) -> ElementType:
        return self.to


class Convert(Conversion):
    """The plain conversion between numbers, on which `Cast` is built.

    To a float it rounds to nearest even, and between integers it wraps. From a float to an integer it truncates, and
    is defined only where the result fits. Formulas take f16 and bf16 only to and from f32.
    """

    name = "convert"


class Bitcast(Conversion):
    """The same bits as another type of the same size."""

    name = "bitcast"


def convert(x: Expr, to: ElementType) -> Expr:
    return x if x.type is to else Convert(to)(x)


def bitcast(x: Expr, to: ElementType) -> Expr:
    return x if x.type is to else Bitcast(to)(x)


maximum, minimum, where = Maximum(), Minimum(), Where()
sqrt, exp, log, sin, cos = Sqrt(), Exp(), Log(), Sin(), Cos()
power, fmod, gcd = Pow(), Fmod(), Gcd()
floor, ceil, trunc, rint = Floor(), Ceil(), Trunc(), Rint()
eq, ne = Eq(), Ne()
