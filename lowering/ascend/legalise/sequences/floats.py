"""Float primitives that a chip lacks: the roundings, an exact remainder and square root, and an accurate power."""

import math

from ptoc.dialects.elements import Apply, Cast, Constant, Expr, Function, RoundMode
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.leeway import quotient
from ptoc.dialects.elements.primitives import bitcast, convert, eq, exp, log, maximum, minimum, where
from ptoc.dialects.elements.types import F16, F32, I32
from ptoc.lowering.ascend.legalise.sequences.integers import power_of_two, repeated_product
from ptoc.lowering.ascend.legalise.sequences.trigonometry import cosine, polynomial, sine

_ROUNDINGS: dict[Function, RoundMode] = {
    p.floor: RoundMode.FLOOR,
    p.ceil: RoundMode.CEIL,
    p.trunc: RoundMode.TRUNC,
    p.rint: RoundMode.RINT,
}
_SQRT_HALF_BITS = 0x3F3504F3
_LN2_HEAD = 0.693145751953125
"""ln 2 to 15 bits, so that its product with any exponent is exact."""


class BoundedSqrt(p.Sqrt):
    """The root of an f32 that is at most 2^126, or infinite. Only there is A5's algorithm correctly rounded."""


def float_sequence(node: Apply) -> Expr | None:
    function, operands = node.function, node.operands
    match function:
        case p.Ne():
            return ~eq(*operands)  # the instruction is false on a NaN
        case p.Neg():
            return operands[0] * -1
        case p.Div() if node.element is F16:
            return convert(_quotient_of_f16(*(convert(x, F32) for x in operands)), F16)
        case _ if node.element is not F32:
            return None
        case p.Sqrt():
            return _square_root(*operands)
        case p.Sin():
            return sine(*operands)
        case p.Cos():
            return cosine(*operands)
        case p.Fmod():
            return _fmod(*operands)
        case p.Pow():
            return _power(*operands)
        case _:
            return rounded(operands[0], _ROUNDINGS[function]) if function in _ROUNDINGS else None


def rounded(x: Expr, mode: RoundMode) -> Expr:
    """An f32 rounded to a whole number. The instruction for this loses the sign of a zero, so it is not used."""
    return where(abs(x) < 2.0**23, _with_sign(convert(_to_i32(x, mode), F32), x), x)


def _to_i32(x: Expr, mode: RoundMode = RoundMode.RINT) -> Expr:
    return Cast(I32, mode, saturate=True)(x)


def _with_sign(x: Expr, finite: Expr) -> Expr:
    """`x` with its sign bit set if that of `finite` is."""
    return bitcast(bitcast(x, I32) | bitcast(finite * 0, I32), F32)


def _quotient_of_f16(a: Expr, b: Expr) -> Expr:
    """Within little over half an ULP of f32. A quotient of two f16 is a tie between two others, or further from one."""
    head = _head(quotient(a, b))
    rest = a - head * b  # exact, or NaN
    return where(abs(rest) > 0, head + quotient(rest, b), head)


def _square_root(x: Expr) -> Expr:
    if isinstance(x, Apply) and isinstance(x.function, p.Convert) and x.element is F16:
        return BoundedSqrt()(x)
    is_huge = x > 2.0**126
    root = BoundedSqrt()(where(is_huge, x * 0.25, x))
    return where(is_huge, root * 2, root)


def _fmod(a: Expr, b: Expr) -> Expr:
    """With |a| = A * 2^(e + d) and |b| = B * 2^e, this is (A * 2^d mod B) * 2^e; 2^d comes from four squarings."""
    x, y = abs(a), abs(b)
    (dividend, x_exponent), (divisor, y_exponent) = _significand(x), _significand(y)
    modulus = _to_i32(divisor)

    def reduced(wrapped: Expr, estimate: Expr) -> Expr:
        # The estimated quotient is off by a few at most, so the difference fits although both terms wrapped.
        return wrapped - _to_i32(estimate / divisor) * modulus

    def product(u: Expr, v: Expr) -> Expr:
        rough = reduced(u * v, convert(u, F32) * convert(v, F32))
        return reduced(rough, convert(rough, F32))

    distance = x_exponent - y_exponent
    sixteenths = distance >> 4
    factor = _to_i32(power_of_two(sixteenths))
    for _ in range(4):
        factor = product(factor, factor)
    shift = power_of_two(distance - (sixteenths << 4))
    rest = convert(product(factor, reduced(_to_i32(dividend) * _to_i32(shift), dividend * shift)), F32)
    rest = where(rest < 0, rest + divisor, rest)
    half_exponent = y_exponent >> 1
    scaled = rest * power_of_two(half_exponent) * power_of_two(y_exponent - half_exponent)
    return where(x < y, a, _with_sign(scaled * (y / y), a))  # NaN if y is 0 or NaN, or x is not finite


def _significand(size: Expr) -> tuple[Expr, Expr]:
    """An f32 in [2^23, 2^24) and an i32 exponent whose product is `size`, subnormal or not."""
    normal, scaling = _normalised(size)
    bits = bitcast(normal, I32)
    exponent = (bits >> 23) - 150
    return bitcast(bits - (exponent << 23), F32), exponent - scaling


def _normalised(size: Expr) -> tuple[Expr, Expr]:
    """`size` times 2^n, which is not subnormal, and n."""
    is_tiny = size < 2.0**-126
    return where(is_tiny, size * 2.0**24, size), where(is_tiny, Constant(24, I32), 0)


def _power(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Constant) and b.value in range(1, 17):
        return repeated_product(a, int(b.value))
    x = abs(a)
    # An exponent beyond 2^33 overflows or underflows for every base but 1, and is even, like an infinite one.
    y = _clamped(b, 2.0**33)
    is_finite = x < math.inf
    size = where(is_finite & (x > 0), _positive_power(x, y), exp(y * log(x)))

    bounded = _clamped(b, 2.0**24)
    whole = _to_i32(bounded)
    is_whole = eq(convert(whole, F32), bounded)
    signed = bitcast(bitcast(size, I32) | (bitcast(a, I32) & (whole << 31)), F32)
    result = where(is_whole, signed, where(is_finite & (a < 0), math.nan, size))
    return where(eq(a, 1) | eq(b, 0), 1, result)


def _positive_power(x: Expr, y: Expr) -> Expr:
    """exp(y ln x). The exponential magnifies its argument's error by up to 100, so that is kept in two parts."""
    log_head, log_tail = _split_log(x)
    y_head = _head(y)
    exact, small = y_head * log_head, (y - y_head) * log_head + y * log_tail
    total = exact + small
    return exp(total) * (_clamped(exact - total + small, 2.0**-10) + 1)


def _split_log(x: Expr) -> tuple[Expr, Expr]:
    """ln x to about 2^-28 as a 12-bit head and a tail: with x = m * 2^e, it is e ln 2 + 2 atanh((m - 1) / (m + 1))."""
    normal, scaling = _normalised(x)
    bits = bitcast(normal, I32)
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    m, e = bitcast(bits - (exponent << 23), F32), convert(exponent - scaling, F32)
    above, below = m - 1, m + 1
    s = quotient(above, below)
    s_head, above_head = _head(s), _head(above)
    lead = s_head * 2
    s_tail = quotient(above - lead - s_head * above_head - s_head * (above - above_head), below)
    square = s * s
    series = s * square * polynomial(square, (2 / 3, 2 / 5, 2 / 7, 2 / 9, 2 / 11))
    big, small = e * _LN2_HEAD, series + s_tail * 2 + e * (math.log(2) - _LN2_HEAD)
    head = _head(big + lead + small)
    return head, big - head + lead + small


def _head(x: Expr) -> Expr:
    """The leading 12 bits, so that the product of two heads is exact."""
    return bitcast(bitcast(x, I32) >> 12 << 12, F32)


def _clamped(x: Expr, limit: float) -> Expr:
    return minimum(maximum(x, -limit), limit)
