// What one lane computes.
#include "core.h"

namespace host_model {
namespace {

using AscendC::CMPMODE;
using AscendC::RoundMode;
using Wide = __int128;  // Holds every integer type, and the sum or difference of any two values.

struct Format {
    int precision, least_exponent;
    double largest;
};

constexpr Format FormatOf(Type type) {
    return type == F16 ? Format{11, -14, 65504.0} : type == BF16 ? Format{8, -126, 0x1.fep127} : Format{24, -126, 0x1.fffffep127};
}

double RealOf(Type type, Bits bits) {
    if (type != F16) return FromBits<float>(type == BF16 ? bits << 16 : bits);
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                             : exponent == 0 ? fraction * 0x1p-24
                                             : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits & 0x8000 ? -magnitude : magnitude;
}

Wide IntegerOf(Type type, Bits bits) {
    const int unused = 64 - 8 * SizeOf(type);
    return IsSigned(type) ? Wide(int64_t(bits << unused) >> unused) : Wide(bits << unused >> unused);
}

// `value` is one that the type holds exactly.
Bits BitsOf(Type type, double value) {
    if (type != F16) return ToBits(float(value)) >> (type == BF16 ? 16 : 0);
    const Bits sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) return sign | (isnan(value) ? 0x7E00 : 0x7C00);
    if (fabs(value) < 0x1p-14) return sign | Bits(fabs(value) * 0x1p24);
    return sign | ((ToBits(float(fabs(value))) >> 13) - ((127 - 15) << 10));
}

template <typename Real> Real RoundToInteger(Real value, RoundMode mode) {
    switch (mode) {
        case RoundMode::CAST_FLOOR: return floor(value);
        case RoundMode::CAST_CEIL: return ceil(value);
        case RoundMode::CAST_ROUND: return round(value);
        case RoundMode::CAST_TRUNC: return trunc(value);
        case RoundMode::CAST_ODD: {
            const Real whole = trunc(value);
            return whole == value || fmod(whole, Real(2)) != 0 ? whole : whole + copysign(Real(1), value);
        }
        default: return rint(value);
    }
}

template <typename Real> Bits Round(Type type, Real value, RoundMode mode = RoundMode::CAST_RINT) {
    if (type == F32 && mode == RoundMode::CAST_RINT) return ToBits(float(value));
    const Format format = FormatOf(type);
    if (isfinite(value) && value != 0) {
        const int exponent = ilogb(value) < format.least_exponent ? format.least_exponent : ilogb(value);
        const int scale = format.precision - 1 - exponent;
        value = ldexp(RoundToInteger(ldexp(value, scale), mode), -scale);
        const bool stays_finite = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                                  mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
        if (fabs(value) > format.largest) value = copysign(stays_finite ? format.largest : INFINITY, double(value));
    }
    if (core->saturates && type != F32 && !isfinite(value)) value = isnan(value) ? 0 : copysign(format.largest, double(value));
    return BitsOf(type, double(value));
}

double Flush(Type type, double value) {
    return fabs(value) < ldexp(1.0, FormatOf(type).least_exponent) ? copysign(0.0, value) : value;
}

// A result that is only within 1 ULP, so that a kernel which needs more shows it.
double Chop(Type type, double value) {
    if (!isnormal(value)) return value;
    const int spare = ilogb(value) - (type == F16 ? 10 : 23);
    return ldexp(trunc(ldexp(value, -spare)), spare);
}

double Transcend(Op op, Type type, double a, double b, Precision precision) {
    const bool flushes = is_a5 && precision == Precision::Flushing;
    if (flushes) a = Flush(type, a), b = Flush(type, b);
    if (op == Op::Sqrt && precision == Precision::ZeroUlp && a > 0x1.000002p126 && !isinf(a)) return 0;
    double result = op == Op::Div ? a / b : op == Op::Exp ? exp(a) : op == Op::Ln ? log(a) : sqrt(a);
    if (is_a5 && precision != Precision::ZeroUlp && (op == Op::Div || op == Op::Sqrt)) result = Chop(type, result);
    return flushes ? Flush(type, result) : result;
}

// A double is more than twice as precise as any of the types, so rounding its result again does no harm.
double ComputeReal(Op op, Type type, double a, double b, int mode) {
    switch (op) {
        case Op::Add: case Op::Adds: case Op::WholeReduceSum: return a + b;
        case Op::Sub: return a - b;
        case Op::Mul: case Op::Muls: return a * b;
        case Op::Max: case Op::Maxs: case Op::WholeReduceMax: return isnan(a) || a > b ? a : b;
        case Op::Min: case Op::Mins: case Op::WholeReduceMin: return isnan(a) || a < b ? a : b;
        case Op::Abs: return fabs(a);
        case Op::Relu: return a <= 0 ? 0 : a;
        case Op::LeakyRelu: return a >= 0 ? a : a * b;
        default: return Transcend(op, type, a, b, Precision(mode));
    }
}

Wide Shift(Op op, Type type, Wide value, Wide count) {
    const int width = 8 * SizeOf(type);
    if (count < 0 || (!is_a5 && count > width)) Fault("the shift count %ld is out of range", int64_t(count));
    const int places = count > width ? width : int(count);
    if (op == Op::ShiftRight || op == Op::ShiftRightBy) return value >> places;
    if (count > width) return 0;
    const Bits shifted = places == 64 ? 0 : Bits(value) << places;
    const Bits sign = IsSigned(type) ? Bits(1) << (width - 1) : 0;
    return (shifted & ~sign) | (Bits(value) & sign);  // A signed left shift keeps the sign bit.
}

Wide ComputeInteger(Op op, Type type, Wide a, Wide b) {
    switch (op) {
        case Op::Add: case Op::Adds: case Op::WholeReduceSum: return a + b;
        case Op::Sub: return a - b;
        case Op::Mul: case Op::Muls: return Bits(a) * Bits(b);
        case Op::Div:
            if (b == 0) Fault("the reference gives no result for an integer divided by zero");
            return a / b;
        case Op::Max: case Op::Maxs: case Op::WholeReduceMax: return a > b ? a : b;
        case Op::Min: case Op::Mins: case Op::WholeReduceMin: return a < b ? a : b;
        case Op::Abs: return a < 0 ? -a : a;
        case Op::Relu: return a < 0 ? 0 : a;
        case Op::And: return a & b;
        case Op::Or: return a | b;
        default: return Shift(op, type, a, b);
    }
}

template <typename Number> bool Relates(CMPMODE mode, Number a, Number b) {
    switch (mode) {
        case CMPMODE::LT: return a < b;
        case CMPMODE::GT: return a > b;
        case CMPMODE::LE: return a <= b;
        case CMPMODE::GE: return a >= b;
        case CMPMODE::EQ: return a == b;
        default: return a < b || a > b;  // Unlike C's, the chip's NE is false for a NaN.
    }
}

}  // namespace

uint16_t EncodeHalf(float value) { return Round(F16, double(value)); }
float DecodeHalf(uint16_t bits) { return RealOf(F16, bits); }

const char* NameOf(Type type) {
    static const char* const names[] = {"int8_t",  "uint8_t",  "int16_t", "uint16_t",   "int32_t", "uint32_t",
                                        "int64_t", "uint64_t", "half",    "bfloat16_t", "float"};
    return names[type];
}

Bits Compute(Op op, Type type, Bits a, Bits b, int mode) {
    if (op == Op::Copy) return a;
    if (op == Op::Duplicate) return b;
    if (op == Op::Not) return ~a;
    if (IsFloat(type)) return Round(type, ComputeReal(op, type, RealOf(type, a), RealOf(type, b), mode));
    const bool has_signed_count = op == Op::ShiftLeftBy || op == Op::ShiftRightBy;
    return Bits(ComputeInteger(op, type, IntegerOf(type, a), IntegerOf(has_signed_count ? Type(type & ~1) : type, b)));
}

bool Holds(CMPMODE mode, Type type, Bits a, Bits b) {
    if (IsFloat(type)) return Relates(mode, RealOf(type, a), RealOf(type, b));
    return Relates(mode, IntegerOf(type, a), IntegerOf(type, b));
}

float FloatOf(Type type, Bits bits) { return IsFloat(type) ? float(RealOf(type, bits)) : float(IntegerOf(type, bits)); }

Bits Convert(Type to, Type from, Bits bits, RoundMode mode) {
    static_assert(__LDBL_MANT_DIG__ >= 64, "long double must hold every int64_t");
    if (mode == RoundMode::CAST_NONE) mode = RoundMode::CAST_RINT;
    if (IsFloat(to) && !IsFloat(from)) return Round(to, static_cast<long double>(IntegerOf(from, bits)), mode);
    if (to == F32 && from == F32) return ToBits(float(RoundToInteger(RealOf(from, bits), mode) + 0.0));  // Loses -0.
    if (IsFloat(to)) return Round(to, RealOf(from, bits), mode);

    Wide value = IntegerOf(from, bits);
    if (IsFloat(from)) {
        const double whole = RoundToInteger(RealOf(from, bits), mode);
        value = isnan(whole) ? 0 : Wide(fmax(-0x1p100, fmin(whole, 0x1p100)));
    }
    const Wide end = Wide(1) << (8 * SizeOf(to) - IsSigned(to)), least = IsSigned(to) ? -end : 0;
    return Bits(value < least ? least : value >= end ? end - 1 : value);
}

}  // namespace host_model
