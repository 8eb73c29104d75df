"""Small C++ functions for scalar ops that have no operator, or none that is defined for every operand.

bisheng refuses doubles, conversions between floats and unsigned integers, and plain casts of bf16; whether it converts
between floats and 64-bit integers is not documented. So these convert only between float and int32_t.
"""

import re
from collections.abc import Iterable
from typing import Final

# Each may call those before it. `@` stands for the qualifiers of a device function.
_SOURCE: Final = """
template <typename To, typename From> @ To BitCast(From from) {
    union Bits {
        From from;
        To to;
        @ explicit Bits(From value) : from(value) {}
    };
    return Bits(from).to;
}

@ int64_t MinOf(int64_t a, int64_t b) { return a < b ? a : b; }

@ int64_t MaxOf(int64_t a, int64_t b) { return a > b ? a : b; }

@ uint64_t UnsignedMin(uint64_t a, uint64_t b) { return a < b ? a : b; }

@ uint64_t UnsignedMax(uint64_t a, uint64_t b) { return a > b ? a : b; }

// A zero divisor gives 0, and the least value divided by -1 wraps.
@ int64_t Quotient(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? int64_t(0 - uint64_t(a)) : a / b; }

@ int64_t Remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

@ int64_t QuotientDown(int64_t a, int64_t b) { return Quotient(a, b) - (Remainder(a, b) != 0 && (a < 0) != (b < 0)); }

@ int64_t QuotientUp(int64_t a, int64_t b) { return Quotient(a, b) + (Remainder(a, b) != 0 && (a < 0) == (b < 0)); }

@ uint64_t UnsignedQuotient(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }

@ uint64_t UnsignedRemainder(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }

@ uint64_t UnsignedQuotientUp(uint64_t a, uint64_t b) {
    return UnsignedQuotient(a, b) + (UnsignedRemainder(a, b) != 0);
}

@ uint64_t UnsignedHighProduct(uint64_t a, uint64_t b) {
    const uint64_t middle = (a >> 32) * uint32_t(b) + (uint64_t(uint32_t(a)) * uint32_t(b) >> 32);
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((uint32_t(a) * (b >> 32) + uint32_t(middle)) >> 32);
}

@ uint64_t HighProduct(uint64_t a, uint64_t b) { return UnsignedHighProduct(a, b) - (a >> 63) * b - (b >> 63) * a; }

@ uint64_t ShiftedLeft(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }

@ uint64_t UnsignedShiftedRight(uint64_t a, uint64_t count) { return count < 64 ? a >> count : 0; }

@ int64_t ShiftedRight(int64_t a, uint64_t count) { return a >> (count < 64 ? count : 63); }

@ bool IsNan(float x) { return (BitCast<uint32_t>(x) & 0x7FFFFFFF) > 0x7F800000; }

@ float Magnitude(float x) { return BitCast<float>(BitCast<uint32_t>(x) & 0x7FFFFFFF); }

// Unlike a > b, it puts -0 below +0.
@ bool IsAbove(float a, float b) { return a > b || (a == b && BitCast<int32_t>(a) > BitCast<int32_t>(b)); }

@ float MaximumOrNan(float a, float b) { return IsNan(a) || IsAbove(a, b) ? a : b; }

@ float MinimumOrNan(float a, float b) { return IsNan(a) || IsAbove(b, a) ? a : b; }

@ float MaximumNumber(float a, float b) { return IsNan(b) || IsAbove(a, b) ? a : b; }

@ float MinimumNumber(float a, float b) { return IsNan(b) || IsAbove(b, a) ? a : b; }

// C's fmod, by long division of the significands.
@ float FloatRemainder(float a, float b) {
    const uint32_t x = BitCast<uint32_t>(a) & 0x7FFFFFFF, y = BitCast<uint32_t>(b) & 0x7FFFFFFF;
    if (x >= 0x7F800000 || y > 0x7F800000 || y == 0) return BitCast<float>(uint32_t(0x7FC00000));
    if (x < y) return a;
    // Exponents count from 0, which subnormals share with the least normal numbers.
    uint32_t exponent = (x >> 23) - (x >= 0x800000);
    const uint32_t last = (y >> 23) - (y >= 0x800000), divisor = y - (last << 23);
    uint32_t rest = (x - (exponent << 23)) % divisor;
    for (; exponent > last; --exponent) rest = (rest << 1) % divisor;
    for (; exponent > 0 && rest < 0x800000; --exponent) rest <<= 1;
    return BitCast<float>((BitCast<uint32_t>(a) & 0x80000000) | (rest + (exponent << 23)));
}

@ float FromBfloat16(bfloat16_t x) { return BitCast<float>(uint32_t(BitCast<uint16_t>(x)) << 16); }

// Rounds to nearest, ties to even.
@ bfloat16_t NearestBfloat16(float x) {
    const uint32_t bits = BitCast<uint32_t>(x);
    return BitCast<bfloat16_t>(uint16_t((IsNan(x) ? bits | 0x400000 : bits + 0x7FFF + ((bits >> 16) & 1)) >> 16));
}

// Shifts down to `digits` bits and keeps a trace of what falls out, so that there is only one rounding.
@ float FromUnsigned(uint64_t n, int32_t digits) {
    float scale = 1.0f;
    for (; (n >> digits) != 0; scale *= 2.0f) {
        n = (n >> 1) | (n & 1);
    }
    return float(int32_t(n)) * scale;
}

@ float FromSigned(int64_t n, int32_t digits) {
    return n < 0 ? -FromUnsigned(0 - uint64_t(n), digits) : FromUnsigned(n, digits);
}

// The integer part, modulo 2^64. An infinity or a NaN gives 0.
@ uint64_t IntegerPart(float x) {
    const uint32_t bits = BitCast<uint32_t>(x);
    const int32_t exponent = int32_t((bits >> 23) & 0xFF) - 150;
    const uint64_t digits = (bits & 0x7FFFFF) | 0x800000;
    const uint64_t size = exponent < 0 ? UnsignedShiftedRight(digits, -exponent) : ShiftedLeft(digits, exponent);
    return (bits >> 31) != 0 ? 0 - size : size;
}
"""

_DEFINITIONS: Final = {re.findall(r"@ \w+ (\w+)\(", text)[0]: text for text in _SOURCE.strip().split("\n\n")}


def definitions(names: Iterable[str], qualifiers: str) -> list[str]:
    """The named routines and those that they call, callees first."""
    needed = set(names)
    for name, text in reversed(_DEFINITIONS.items()):
        if name in needed:
            needed.update(re.findall(r"\w+", text))
    return [text.replace("@", qualifiers) for name, text in _DEFINITIONS.items() if name in needed]
