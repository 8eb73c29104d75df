"""exp, log, sin, cos and pow of f32 vectors, as inline code. LLVM would call libm once for each lane.

The polynomials are minimax fits of the relative error, lowest power first. The error bounds hold with and without
fused multiply-add.
"""

import math
from collections.abc import Sequence

from ptoc.llvm_text import F32, F64, I16, I32, I64, Operand, Type, Value
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.rounding import roundeven

_EXP = (0.49999994, 0.16666521, 0.04166827, 0.008368679, 0.0013820407)
"""(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2."""
_ATANH = (0.66666776, 0.39977577, 0.29871053)
"""(2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 3 - 2 sqrt(2)."""
_ATANH_F64 = (2.0000000000084786, 0.6666666523408951, 0.40000387014309663, 0.2853492025948258, 0.23618638862027305)
"""2 atanh(s) / s in s^2, on the same range, to 37 bits."""
_SINE = (-0.1666666, 0.008333069, -0.00019809771, 2.6060677e-06)
"""(sin(r) / r - 1) / r^2 in r^2, for |r| <= pi / 2."""
_EXP2_F64 = tuple(math.log(2) ** power / math.factorial(power) for power in range(9))

# Each high part has so few bits that its product with the integers that we meet is exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4
_PI_HIGH, _PI_LOW = float.fromhex("0x1.921fb544p+1"), float.fromhex("0x1.0b4611a626331p-33")
_EXP_VANISHES, _EXP_MODERATE, _EXP_OVERFLOWS = -104.0, 64.0, 89.0
_HUGE_ANGLE = 2.0**20
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EA
"""2^224 / (2 pi)."""

# Adding one of these leaves the nearest integer in the low bits of the sum.
_ROUND_F32, _ROUND_F64 = 1.5 * 2.0**23, 1.5 * 2.0**52
_SQRT_HALF_BITS = 0x3F3504F3
_SIGN = 1 << 31


def exp(x: Value, features: Features, ceiling: float = math.inf) -> Value:
    """Within 1 ULP: exp(x) = 2^n exp(r), where r = x - n ln(2). x is at most `ceiling`."""
    if features.scaling and x.type.lanes >= features.lanes:
        # No upper bound is needed: the polynomial is positive everywhere, and even a NaN times 2^inf gives inf.
        _, n, r = _reduced(_at_least(x, _EXP_VANISHES), 0)
        return _scaled(_polynomial(r, (1.0, 1.0, *_EXP)), n, features.lanes)
    if features.fused_multiply_add and ceiling <= _EXP_MODERATE:
        # Without the greatest results, every 2^(n + 32) is a normal number. The polynomial takes the 2^-32.
        biased, _, r = _reduced(_at_least(x, _EXP_VANISHES), 127 + 32)
        mantissa = _polynomial(r, [term * 2.0**-32 for term in (1.0, 1.0, *_EXP)])
        return mantissa * (biased.bitcast(I32) << 23).bitcast(F32)
    biased, _, r = _reduced(_clamp(x, _EXP_VANISHES, _EXP_OVERFLOWS), 2 * 127)
    if features.fused_multiply_add:
        mantissa = _polynomial(r, (1.0, 1.0, *_EXP))
    else:
        mantissa = _mul_add(r * r, _polynomial(r, _EXP), r) + 1.0
    # 2^n is applied in two halves, each a normal number, so that the product overflows and underflows as it should.
    exponents = biased.bitcast(I32)
    first = exponents >> 1
    return mantissa * (first << 23).bitcast(F32) * ((exponents - first) << 23).bitcast(F32)


def log(x: Value, features: Features) -> Value:
    """Within 1 ULP: log(x) = n ln(2) + 2 atanh(s), where x = 2^n (1 + f) and s = f / (2 + f)."""
    mantissa, exponent = _split(x)
    f, n = mantissa - 1.0, exponent.convert("sitofp", F32)
    s = f / (f + 2.0)
    square = s * s
    half_f_squared = f * f * 0.5
    # The exact terms are added last, so that the error of s only enters a small correction.
    correction = _mul_add(s, _mul_add(square, _polynomial(square, _ATANH), half_f_squared), n * _LN2_LOW)
    result = _mul_add(n, _LN2_HIGH, f - (half_f_squared - correction))
    return _with_special_logarithms(x, result)


def sin(x: Value, features: Features) -> Value:
    return (_sine(abs(x), quarter_turns=0).bitcast(I32) ^ x.bitcast(I32) & _SIGN).bitcast(F32)


def cos(x: Value, features: Features) -> Value:
    return _sine(abs(x), quarter_turns=1)


def power(x: Value, y: Value, features: Features) -> Value:
    """2^(y log2|x|), worked out in f64 so that results which f32 can hold are exact, with C's special cases."""
    x, y = x.code.unify(x, y)
    base = abs(x)
    mantissa, exponent = _split(base)
    m = mantissa.convert("fpext", F64)
    s = (m - 1.0) / (m + 1.0)
    whole = _with_special_logarithms(base, exponent.convert("sitofp", F32)).convert("fpext", F64)
    log2 = _mul_add(s * math.log2(math.e), _polynomial(s * s, _ATANH_F64), whole)
    t = _clamp(log2 * y.convert("fpext", F64), -200.0, 200.0)
    biased = t + (_ROUND_F64 + 1023)
    fraction = t - (biased - (_ROUND_F64 + 1023))
    scale = (biased.bitcast(I64) << 52).bitcast(F64)
    magnitude = (_polynomial(fraction, _EXP2_F64) * scale).convert("fptrunc", F32)
    magnitude = (y.eq(0.0) | base.eq(1.0) & (x.eq(1.0) | y.eq(y))).select(1.0, magnitude)

    is_integer = roundeven(y, features).eq(y)
    is_odd = is_integer & roundeven(y * 0.5, features).ne(y * 0.5)
    signed = is_odd.select(x.code.intrinsic("copysign", magnitude, x), magnitude)
    return ((x < 0.0) & (x > -math.inf) & ~is_integer).select(math.nan, signed)


def _mul_add(a: Value, b: Operand, c: Operand) -> Value:
    return a.code.intrinsic("fmuladd", a, b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _mul_add(result, x, coefficient)
    return result


def _at_least(x: Value, low: float) -> Value:
    """A NaN stays."""
    return (x < low).select(low, x)


def _clamp(x: Value, low: float, high: float) -> Value:
    x = _at_least(x, low)
    return (x > high).select(high, x)


def _reduced(x: Value, bias: int) -> tuple[Value, Value, Value]:
    """For x = n ln(2) + r: a float whose low bits are n + `bias`, then n, and r."""
    biased = _mul_add(x, math.log2(math.e), _ROUND_F32 + bias)
    n = biased - (_ROUND_F32 + bias)
    return biased, n, _mul_add(n, -_LN2_LOW, _mul_add(n, -_LN2_HIGH, x))


def _scaled(x: Value, exponent: Value, lanes: int) -> Value:
    """x 2^exponent, rounded once, a register of `lanes` at a time."""
    code = x.code
    if (count := x.type.lanes) == lanes:
        every_lane, usual_rounding = code.constant(-1, I16), code.constant(4, I32)
        return code.call(x.type, "llvm.x86.avx512.mask.scalef.ps.512", x, exponent, x, every_lane, usual_rounding)
    lower, upper = (
        _scaled(x.shuffle(half), exponent.shuffle(half), lanes)
        for half in (range(count // 2), range(count // 2, count))
    )
    return lower.shuffle(range(count), upper)


def _split(x: Value) -> tuple[Value, Value]:
    """The mantissa, in [sqrt(1/2), sqrt(2)), and the exponent of a positive finite number."""
    is_subnormal = x < 2.0**-126
    bits = is_subnormal.select(x * 2.0**23, x).bitcast(I32) - _SQRT_HALF_BITS
    exponent = x.code.binary("ashr", bits, 23) - is_subnormal.select(bits.like(23), 0)
    return ((bits & 0x7FFFFF) + _SQRT_HALF_BITS).bitcast(F32), exponent


def _with_special_logarithms(x: Value, ordinary: Value) -> Value:
    not_positive = x.eq(0.0).select(x.like(-math.inf), math.nan)
    return (x > 0.0).select((x < math.inf).select(ordinary, x), not_positive)


def _sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns pi / 2) for x >= 0, within 1 ULP."""
    code = x.code
    wide = x.convert("fpext", F64)
    half_turns = wide * (1 / math.pi)
    biased = (half_turns + 0.5 if quarter_turns else half_turns) + _ROUND_F64
    n = biased - _ROUND_F64
    n = n - 0.5 if quarter_turns else n
    angle = _mul_add(n, -_PI_LOW, _mul_add(n, -_PI_HIGH, wide))
    angle = (angle.bitcast(I64) ^ biased.bitcast(I64) << 63).bitcast(F64)

    huge, reduced = code.block("huge"), code.block("reduced", [angle.type])
    code.branch((x >= _HUGE_ANGLE).any(), huge, reduced, angle, rare=True)
    code.enter(huge)
    with code.loop(0, x.type.lanes, carried=[angle]) as loop:
        element, (angle,) = x.lane(loop.index), loop.carried
        is_huge = (element >= _HUGE_ANGLE) & (element < math.inf)
        exact = _reduce_huge(is_huge.select(element, _HUGE_ANGLE), quarter_turns)
        loop.carried = [angle.with_lane(loop.index, is_huge.select(exact, angle.lane(loop.index)))]
    code.jump(reduced, *loop.carried)

    (angle,) = code.enter(reduced)
    square = angle * angle
    return _mul_add(angle * square, _polynomial(square, _SINE), angle).convert("fptrunc", F32)


def _reduce_huge(x: Value, quarter_turns: int) -> Value:
    """The angle within pi / 2 of zero that has the sine of x + quarter_turns pi / 2 (Payne and Hanek's method).

    Only 96 bits of 1 / (2 pi) matter for each exponent: those above give whole turns, and those below nothing.
    """
    bits, i128, i256 = x.bitcast(I32), Type("i128"), Type("i256")
    mantissa = bits & 0x7FFFFF | 0x800000
    exponent = (bits >> 23) - (127 + 23)
    window = x.code.constant(_TURNS_PER_RADIAN, i256) >> (exponent.like(224 - 96) - exponent).resize(i256)
    turn = (window.resize(i128) * mantissa.resize(i128) >> 32).resize(I64) + (quarter_turns << 62)
    angle = (turn << 1).convert("sitofp", F64) * (math.pi / 2**64)
    return (turn + (1 << 62) < 0).select(-angle, angle)
