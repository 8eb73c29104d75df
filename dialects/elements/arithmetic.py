"""Functions that are short formulas over the arithmetic primitives."""

from ptoc.dialects.elements.expr import Expr, Function
from ptoc.dialects.elements.leeway import quotient
from ptoc.dialects.elements.primitives import eq, exp, fmod, maximum, minimum, ne, sqrt, where
from ptoc.dialects.elements.types import ALL_TYPES, FLOATS


class Identity(Function):
    """a itself: a copy, a fill or a broadcast."""

    name = "identity"
    arity = 1
    types = ALL_TYPES

    def formula(self, a: Expr) -> Expr:
        return a


class MulAdd(Function):
    """a * b + c, rounded once or twice as the target likes. For the inside of formulas only."""

    name = "mul_add"
    arity = 3
    types = FLOATS

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return a * b + c


class Axpy(Function):
    """c + a * b, with each step rounded."""

    name = "axpy"
    arity = 3

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return c + a * b


class AddAdd(Function):
    """(a + b) + c, with each step rounded."""

    name = "add_add"
    arity = 3

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return (a + b) + c


class SubAdd(Function):
    """(a - b) + c, with each step rounded."""

    name = "sub_add"
    arity = 3

    def formula(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return (a - b) + c


class MulNoNan(Function):
    """+0 where b is either zero, even if a is NaN or infinite; else a * b."""

    name = "mul_no_nan"
    arity = 2

    def formula(self, a: Expr, b: Expr) -> Expr:
        return where(eq(b, 0), 0, a * b) if a.type.is_float else a * b


class Clip(Function):
    """minimum(maximum(a, low), high). Passes on a NaN from any operand; gives high if low is greater."""

    name = "clip"
    arity = 3

    def formula(self, a: Expr, low: Expr, high: Expr) -> Expr:
        return minimum(maximum(a, low), high)


class Relu(Function):
    """maximum(a, 0). Passes on a NaN."""

    name = "relu"
    arity = 1

    def formula(self, a: Expr) -> Expr:
        return maximum(a, 0)


class AddRelu(Function):
    """maximum(a + b, 0). Passes on a NaN; an integer sum wraps first."""

    name = "add_relu"
    arity = 2

    def formula(self, a: Expr, b: Expr) -> Expr:
        return maximum(a + b, 0)


class LeakyRelu(Function):
    """a where it is positive, else a * slope. Passes on a NaN."""

    name = "lrelu"
    arity = 2

    def formula(self, a: Expr, slope: Expr) -> Expr:
        return where(a > 0, a, a * slope)


class Reciprocal(Function):
    """1 / a, correctly rounded. A zero gives the infinity of its sign."""

    name = "reciprocal"
    arity = 1
    types = FLOATS
    promotes_integers = True
    divisor = 0

    def formula(self, a: Expr) -> Expr:
        return 1 / a


class Rsqrt(Function):
    """1 / sqrt(a). A zero gives the infinity of its sign; a negative number gives NaN."""

    name = "rsqrt"
    arity = 1
    types = FLOATS
    promotes_integers = True
    widens_halves = True
    divisor = 0

    def formula(self, a: Expr) -> Expr:
        return quotient(1, sqrt(a))


class ExpDif(Function):
    """exp(a - b), with the difference rounded to the operands' type."""

    name = "expand_exp_dif"
    arity = 2
    types = FLOATS
    promotes_integers = True

    def formula(self, a: Expr, b: Expr) -> Expr:
        return exp(a - b)


class Remainder(Function):
    """The remainder with the divisor's sign, a zero too. A zero divisor gives NaN, or 0 for integers."""

    name = "remainder"
    arity = 2
    widens_halves = True
    divisor = 1

    def formula(self, a: Expr, b: Expr) -> Expr:
        rest = fmod(a, b)
        if not (a.type.is_float or a.type.is_signed):
            return rest
        moved = where(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest)
        return where(ne(rest, 0), moved, where(b < 0, a.like(-0.0), 0)) if a.type.is_float else moved


class SelectByScalar(Function):
    """a where the selector is exactly 1, else b."""

    name = "select_by_scalar"
    arity = 3

    def formula(self, selector: Expr, a: Expr, b: Expr) -> Expr:
        return where(ne(selector, 1), b, a)


mul_add, clip = MulAdd(), Clip()
