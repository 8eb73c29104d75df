"""The elementwise functions, under PyPTO's names and signatures.

A function with nothing special about its operands is exported by one line here and its name in `__all__`.
"""

import builtins
from collections.abc import Callable
from typing import Protocol

from ptoc.dialects.elements import FUNCTIONS, Cast, ElementType, RoundMode
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES
from ptoc.dialects.elements.types import BOOL, F16, F32, I64
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import CastMode, DataType, Element, PrecisionType, SaturationMode, element_type
from ptoc.frontend.language.operands import (
    apply,
    beside_f16,
    common_element,
    converted,
    filled,
    fits,
    in_one_type,
    is_float,
    may_exceed_f16,
    narrowed,
    plain_number,
    promoted,
    storage_of,
    value_of,
    widened,
)
from ptoc.frontend.language.sizes import as_size
from ptoc.frontend.language.symbolic import SymbolicScalar
from ptoc.frontend.language.tensor import Operand, Scalar, Tensor
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import applied

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "axpy_", "bitwise_and",
    "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cast", "cbrt", "ceil",
    "ceil_div", "clip", "copysign", "cos", "cosh", "div", "eq", "erf", "erfc", "exp", "exp2", "expand_exp_dif", "expm1",
    "floor", "floor_div", "fmod", "gcd", "ge", "gelu", "greater", "gt", "hypot", "isfinite", "isnan", "le", "log",
    "log1p", "log2", "log10", "logical_and", "logical_not", "logical_or", "logical_xor", "lrelu", "lt", "maximum",
    "minimum", "mul", "mul_no_nan", "ne", "neg", "pow", "prelu", "reciprocal", "relu", "remainder", "round", "rsqrt",
    "sigmoid", "sign", "signbit", "silu", "sin", "sinh", "sqrt", "sub", "tan", "tanh", "trunc", "where",
]  # fmt: skip


class Unary(Protocol):
    def __call__(self, input: Tensor, precision_type: PrecisionType | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(
        self, input: Operand, other: Operand, precision_type: PrecisionType | None = None, *, scalar_pipe: bool = False
    ) -> Tensor: ...


def _is_intrinsic(name: str, precision_type: object) -> bool:
    if precision_type is not None and not isinstance(precision_type, PrecisionType):
        arity = FUNCTIONS[name].arity
        raise error(f"{name} takes exactly {arity} operand{'s' * (arity > 1)}, but got {arity + 1}")
    return precision_type is PrecisionType.INTRINSIC and name in PRECISION_FAMILIES


def _named(function: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = FUNCTIONS[name].__doc__
    return function


def _unary(name: str, *, on_bools: Callable[[Tensor], Tensor] | None = None) -> Unary:
    def function(input: Tensor, precision_type: PrecisionType | None = None) -> Tensor:
        intrinsic = _is_intrinsic(name, precision_type)
        if on_bools is not None and storage_of(input, name).element is BOOL:
            return on_bools(input)
        return apply(FUNCTIONS[name], input, intrinsic=intrinsic)

    return builtin(self="input", a="input", x="input")(_named(function, name))


def _binary(name: str, *, on_bools: Callable[[Operand, Operand], Tensor] | None = None, **aliases: str) -> Binary:
    def function(
        input: Operand, other: Operand, precision_type: PrecisionType | None = None, *, scalar_pipe: bool = False
    ) -> Tensor:
        intrinsic = _is_intrinsic(name, precision_type)
        if on_bools is not None and common_element([input, other], name) is BOOL:
            return on_bools(_bool(input, name), _bool(other, name))
        return apply(FUNCTIONS[name], input, other, scalar_pipe=scalar_pipe, intrinsic=intrinsic)

    return builtin(self="input", input_tensor="input", **aliases)(_named(function, name))


def _bool(operand: Operand, what: str) -> Tensor:
    """An operand beside a tensor of bools. A number must be 0 or 1, since NumPy would not take 2 for true here."""
    if isinstance(operand, SymbolicScalar) and not fits(operand.size, BOOL):
        raise error(f"{what} got {operand}, which does not always fit bool: cast the tensor to a wider type")
    return operand if isinstance(operand, Tensor) else Tensor.of(filled(operand, BOOL, what))


def _truth(operand: Operand) -> Operand:
    if isinstance(operand, Tensor):
        return operand if operand.storage.element is BOOL else apply(FUNCTIONS["ne"], operand, 0)
    return operand if (number := plain_number(operand)) is None else number != 0


@builtin()
def logical_not(input: Tensor) -> Tensor:
    """Whether `input` is zero or false."""
    return apply(FUNCTIONS["logical_not"], _truth(input))


@builtin()
def logical_and(input: Operand, other: Operand) -> Tensor:
    """Whether both are true. A number of any type is true unless it is zero."""
    return apply(FUNCTIONS["logical_and"], _truth(input), _truth(other))


@builtin()
def logical_or(input: Operand, other: Operand) -> Tensor:
    """Whether either is true."""
    return apply(FUNCTIONS["logical_or"], _truth(input), _truth(other))


@builtin()
def logical_xor(input: Operand, other: Operand) -> Tensor:
    """Whether exactly one is true."""
    return apply(FUNCTIONS["logical_xor"], _truth(input), _truth(other))


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atan2 = _binary("atan2", y="input", x="other")
atanh = _unary("atanh")
bitwise_and = _binary("bitwise_and", on_bools=logical_and)
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_not = _unary("bitwise_not", on_bools=logical_not)
bitwise_or = _binary("bitwise_or", on_bools=logical_or, input1="input", input2="other")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor", on_bools=logical_xor, first="input", second="other")
cbrt = _unary("cbrt")
ceil = _unary("ceil")
ceil_div = _binary("ceil_div")
copysign = _binary("copysign")
cos = _unary("cos")
cosh = _unary("cosh")
eq = _binary("eq", on_bools=lambda a, b: logical_not(logical_xor(a, b)))
erf = _unary("erf")
erfc = _unary("erfc")
exp = _unary("exp")
exp2 = _unary("exp2")
expand_exp_dif = _binary("expand_exp_dif")
expm1 = _unary("expm1")
floor = _unary("floor")
floor_div = _binary("floor_div")
fmod = _binary("fmod")
gcd = _binary("gcd")
ge = _binary("ge")
gt = _binary("gt")
hypot = _binary("hypot")
isfinite = _unary("isfinite")
isnan = _unary("isnan")
le = _binary("le")
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
lt = _binary("lt")
maximum = _binary("maximum", on_bools=logical_or)
minimum = _binary("minimum", on_bools=logical_and)
mul = _binary("mul")
mul_no_nan = _binary("mul_no_nan", a="input", b="other")
ne = _binary("ne", on_bools=logical_xor)
neg = _unary("neg")
reciprocal = _unary("reciprocal")
relu = _unary("relu")
remainder = _binary("remainder")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sign = _unary("sign")
signbit = _unary("signbit")
silu = _unary("silu")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")


@builtin()
def greater(input: Operand, other: Operand) -> Tensor:
    """Another name for `gt`."""
    return gt(input, other)


def _scaled(operand: Operand, alpha: Scalar) -> Operand:
    factor, number = plain_number(alpha), plain_number(operand)
    if factor == 1:
        return operand
    return (operand if number is None else number) * (alpha if factor is None else factor)  # type: ignore


def _with_alpha(name: str, input: Operand, other: Operand, alpha: Scalar, scalar_pipe: bool) -> Tensor:
    if isinstance(other, Tensor) and common_element([input, other], name) is F16 and may_exceed_f16(alpha):
        wide = [beside_f16(operand, name) for operand in (input, other, alpha)]
        return narrowed(apply(FUNCTIONS[name], wide[0], wide[1] * wide[2], scalar_pipe=scalar_pipe), other)
    return apply(FUNCTIONS[name], input, _scaled(other, alpha), scalar_pipe=scalar_pipe)


@builtin(input_tensor="input")
def add(input: Operand, other: Operand, *, alpha: Scalar = 1, scalar_pipe: bool = False) -> Tensor:
    """input + other * alpha."""
    return _with_alpha("add", input, other, alpha, scalar_pipe)


@builtin(input_tensor="input")
def sub(input: Operand, other: Operand, *, alpha: Scalar = 1, scalar_pipe: bool = False) -> Tensor:
    """input - other * alpha."""
    return _with_alpha("sub", input, other, alpha, scalar_pipe)


@builtin()
def axpy_(y: Tensor, x: Tensor, alpha: Scalar = 1.0) -> Tensor:
    """Adds alpha * x to y, in place."""
    is_mixed = storage_of(y, "axpy_").element is F32 and storage_of(x, "axpy_").element.is_half
    y.move(add(y, widened(x, "axpy_") if is_mixed else x, alpha=alpha))
    return y


@builtin()
def div(
    input: Operand, other: Operand, precision_type: PrecisionType | None = None, *, scalar_pipe: bool = False
) -> Tensor:
    """input / other. Integers become f32 first."""
    intrinsic = _is_intrinsic("div", precision_type)
    common_element([input, other], "div")
    return apply(FUNCTIONS["div"], *promoted(in_one_type([input, other])), scalar_pipe=scalar_pipe, intrinsic=intrinsic)


@builtin(base="input")
def pow(input: Operand, other: Operand, precision_type: PrecisionType | None = None) -> Tensor:
    """input to the power other. Integers stay integers unless the number beside them is a float."""
    _is_intrinsic("pow", precision_type)
    operands = promoted([input, other]) if is_float(input) or is_float(other) else (input, other)
    base, exponent = operands[0], plain_number(other)
    if not isinstance(base, Tensor) or exponent not in (2, 3):
        return apply(FUNCTIONS["pow"], *operands)
    # Products meet pow's error bound and special cases at a fraction of its cost.
    if exponent == 2:
        return base * base
    wide = widened(base, "pow") if base.storage.element.is_float else base
    return narrowed(wide * wide * wide, base)


@builtin()
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x * (1 + erf(x / sqrt 2)) / 2, or with `approximate="tanh"` the formula that GPT-2 uses."""
    if approximate == "none":
        return apply(FUNCTIONS["gelu"], input)
    if approximate != "tanh":
        raise error(f"gelu takes approximate='none' or 'tanh', but got {approximate!r}")
    x = widened(input, "gelu")
    return narrowed(x * sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * (x * x))), input)


@builtin(other="input")
def lrelu(input: Tensor, negative_slope: Operand = 0.01) -> Tensor:
    """input where it is positive, else input * negative_slope."""
    return apply(FUNCTIONS["lrelu"], input, negative_slope)


@builtin(self="input")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`lrelu` with one slope for each index of axis 1, or one for all."""
    trace, shape, slopes = current_trace(), storage_of(input, "prelu").shape, storage_of(weight, "prelu").shape
    channels = shape[1] if len(shape) > 1 else 1
    if len(slopes) != 1 or not (trace.agree(slopes[0], channels) or trace.agree(slopes[0], 1)):
        raise error(
            f"prelu needs a weight of shape {trace.describe([channels])} for an input of shape "
            f"{trace.describe(shape)}, but got {trace.describe(slopes)}"
        )
    return lrelu(input, weight[(slice(None), *[None] * (len(shape) - 2)) if shape else 0])


@builtin()
def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """input, raised to min and then lowered to max. Either may be left out."""
    storage_of(input, "clip")
    if min is None:
        return +input if max is None else minimum(input, max)
    return maximum(input, min) if max is None else apply(FUNCTIONS["clip"], input, min, max)


@builtin(y="other")
def where(condition: Operand, input: Operand, other: Operand) -> Tensor:
    """input where the condition holds, else other. Two plain numbers give f32."""
    if not isinstance(input, Tensor) and not isinstance(other, Tensor):
        typed = [element_type(choice.dtype) for choice in (input, other) if isinstance(choice, Element)]
        plain = BOOL if isinstance(input, bool) and isinstance(other, bool) else F32
        input = Tensor.of(filled(input, typed[0] if typed else plain, "where"))
    if common_element([input, other], "where") is not BOOL:
        return apply(FUNCTIONS["where"], condition, input, other)
    holds = condition if isinstance(condition, Tensor) else Tensor.of(filled(condition, BOOL, "where"))
    if holds.storage.element is not BOOL:
        raise error(f"where needs a bool condition, but got {holds.storage.element}")
    input, other = _bool(input, "where"), _bool(other, "where")
    return logical_or(logical_and(holds, input), logical_and(logical_not(holds), other))


@builtin()
def round(input: Tensor, decimals: int = 0) -> Tensor:
    """Rounds to `decimals` places, ties to even. Floats are computed in f32."""
    element, places = storage_of(input, "round").element, as_size(decimals, "decimals")
    if not isinstance(places, int):
        raise error(f"round needs a constant number of decimals, but got {places}")
    if places == 0 or (places > 0 and not element.is_float):
        return apply(FUNCTIONS["rint"], input)
    scale = 10 ** builtins.min(builtins.abs(places), 40)
    if not element.is_float:
        return _round_integers(input, element, scale)
    x = widened(input, "round")
    if places < 0 and scale > F32.highest:
        return narrowed(where(isfinite(x), x * 0, x), input)
    return narrowed(apply(FUNCTIONS["round_to_fraction" if places > 0 else "round_to_multiple"], x, scale), input)


def _round_integers(input: Tensor, element: ElementType, scale: int) -> Tensor:
    working = element if scale <= element.highest else I64
    if scale > working.highest:
        return input * 0
    rounded = apply(FUNCTIONS["round_to_multiple"], Tensor.of(converted(input.storage.read(), working)), scale)
    return Tensor.of(converted(rounded.storage.read(), element))


@builtin()
def cast(
    input: Tensor, dtype: DataType, mode: CastMode = CastMode.CAST_NONE, satmode: SaturationMode = SaturationMode.OFF
) -> Tensor:
    """Converts to `dtype`, rounding as `mode` says. Without saturation, integers wrap and floats overflow."""
    for given, kind in ((mode, CastMode), (satmode, SaturationMode)):
        if not isinstance(given, kind):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise error(f"cast needs a {kind.__name__} ({', '.join(kind.__members__)}), but got {given!r}")
    conversion = Cast(element_type(dtype), RoundMode(mode.value), satmode.value)
    return Tensor.of(applied(conversion, [value_of(input, "cast")]))
