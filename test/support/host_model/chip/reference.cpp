// What the vendor's API reference allows in a vector call: types, modes, counts and strides.
#include "core.h"

namespace host_model {
namespace {

using AscendC::RoundMode;

constexpr unsigned kFloats = Set(F16, F32), kInt8 = Set(I8, U8), kInt16 = Set(I16, U16), kInt32 = Set(I32, U32);
constexpr unsigned kInt64 = Set(I64, U64), kIntegers = kInt8 | kInt16 | kInt32 | kInt64;
constexpr unsigned kAll = kIntegers | kFloats | Set(BF16), kArithmetic = kFloats | Set(I16, I32);
constexpr unsigned kMovable = kAll & ~kInt8 & ~kInt64, kWithScalar = kAll & ~Set(U16, U32);

struct Page {
    const char* name;
    unsigned a2, a5;
};

// In the order of `Op`.
constexpr Page kPages[] = {
    {"Add", kArithmetic, kAll},
    {"Sub", kArithmetic, kAll},
    {"Mul", kArithmetic, kAll & ~kInt8},
    {"Div", kFloats, kAll & ~kInt8 & ~Set(BF16)},
    {"Max", kArithmetic, kAll},
    {"Min", kArithmetic, kAll},
    {"And", kInt16, kIntegers},
    {"Or", kInt16, kIntegers},
    {"ShiftLeft", 0, kIntegers},
    {"ShiftRight", 0, kIntegers},
    {"Adds", kArithmetic, kWithScalar},
    {"Muls", kArithmetic, kWithScalar & ~kInt8},
    {"Maxs", kArithmetic, kWithScalar},
    {"Mins", kArithmetic, kWithScalar},
    {"LeakyRelu", kFloats, kFloats},
    {"ShiftLeft", kInt16 | kInt32, kIntegers},
    {"ShiftRight", kInt16 | kInt32, kIntegers},
    {"Exp", kFloats, kFloats},
    {"Ln", kFloats, kFloats},
    {"Sqrt", kFloats, kFloats},
    {"Abs", kFloats, kFloats | Set(I8, I16, I32, I64)},
    {"Relu", kFloats | Set(I32), kFloats | Set(I32, I64)},
    {"Not", kInt16, kIntegers | kFloats},
    {"Copy", kMovable, kAll},
    {"Duplicate", kMovable, kAll},
    {"Cast", kAll, kAll},
    {"Compare", kFloats | Set(I32), kAll},
    {"CompareScalar", kFloats | Set(I32), kAll},
    {"Select", kFloats, kAll},
    {"Select", kFloats, kAll},
    {"Brcb", kMovable, kAll},
    {"WholeReduceSum", kFloats, kFloats | kInt32},
    {"WholeReduceMax", kFloats, kFloats | kInt16 | kInt32},
    {"WholeReduceMin", kFloats, kFloats | kInt16 | kInt32},
};
static_assert(sizeof kPages / sizeof *kPages == int(Op::WholeReduceMin) + 1);

constexpr unsigned kNone = 1 << int(RoundMode::CAST_NONE), kOdd = 1 << int(RoundMode::CAST_ODD);
constexpr unsigned kRounded = (kOdd - 1) & ~kNone;

struct Conversion {
    Type from;
    unsigned to, a2_modes, a5_modes;
};

// int32_t to half is left out: it multiplies by a register that a kernel inherits.
constexpr Conversion kConversions[] = {
    {F32, Set(F16), kRounded | kOdd | kNone, kRounded | kOdd | kNone},
    {F32, Set(F32, BF16, I16, I32, I64), kRounded, kRounded},
    {F16, Set(F32), kNone, kNone},
    {F16, Set(I16, I32), kRounded, kRounded},
    {F16, kInt8, kRounded | kNone, kRounded},
    {F16, Set(BF16), 0, kRounded},
    {BF16, Set(F32), kNone, kNone},
    {BF16, Set(I32), kRounded, kRounded},
    {BF16, Set(F16), 0, kRounded},
    {I8, Set(F16), kNone, kNone},
    {I8, Set(I16, I32), 0, kNone},
    {U8, Set(F16), kNone, kNone},
    {U8, Set(U16, U32), 0, kNone},
    {I16, Set(F16), kRounded | kNone, kRounded},
    {I16, Set(F32), kNone, kNone},
    {I16, Set(U8, I32, U32), 0, kNone},
    {U16, Set(U8, U32), 0, kNone},
    {I32, Set(F32), kRounded | kNone, kRounded},
    {I32, Set(I16, I64), kNone, kNone},
    {I32, Set(U8, U16), 0, kNone},
    {U32, Set(U8, I16, U16), 0, kNone},
    {I64, Set(F32), kRounded, kRounded},
    {I64, Set(I32), kNone, kNone},
};

void CheckConversion(Type to, Type from, int mode) {
    unsigned modes = 0;
    for (const Conversion& row : kConversions) {
        if (row.from == from && (row.to & Set(to))) modes = is_a5 ? row.a5_modes : row.a2_modes;
    }
    if (!modes) Fault("%s to %s is not supported", NameOf(from), NameOf(to));
    if (!(modes >> mode & 1)) Fault("%s to %s does not take this rounding mode", NameOf(from), NameOf(to));
}

void CheckMode(const Call& call, Type type) {
    switch (call.op) {
        case Op::Cast: return CheckConversion(call.dst->type, type, call.mode);
        case Op::Compare: case Op::CompareScalar:
            if (!is_a5 && type == I32 && call.mode != int(AscendC::CMPMODE::EQ)) Fault("int32_t supports only EQ");
            return;
        case Op::Select: case Op::SelectScalar:
            if ((call.op == Op::SelectScalar) != (call.mode == int(AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE))) {
                Fault("the mode does not suit the operands");
            }
            if (IsFloat(call.selector->type) || IsSigned(call.selector->type)) Fault("the selector must be unsigned");
            return;
        case Op::ShiftLeftBy: case Op::ShiftRightBy:
            if (call.src1->type != (type & ~1)) Fault("the counts must be signed, and as wide as the values");
            return;
        case Op::Div: case Op::Sqrt:
            if (call.mode == int(Precision::ZeroUlp) && type != F32) Fault("only float has a 0 ULP algorithm");
            return;
        case Op::WholeReduceMax: case Op::WholeReduceMin:
            if (call.mode < int(AscendC::ReduceOrder::ORDER_ONLY_VALUE)) Fault("pairs with indices are not modelled");
            return;
        default: return;
    }
}

void CheckRepeats(const Call& call, Type type) {
    const Extent& extent = call.extent;
    const bool is_count_only = Set(type) & (kInt8 | kInt64) && call.op != Op::Cast && call.op != Op::Copy;
    if (is_count_only && call.op != Op::Brcb) Fault("%s has only the count form", NameOf(type));
    CheckRange("repeatTime", extent.repeats, is_a5 ? 1 : 0, 255);

    const int64_t widest = SizeOf(type) > SizeOf(call.dst->type) ? SizeOf(type) : SizeOf(call.dst->type);
    const int64_t lanes = kRepeat / widest;
    const uint64_t low = extent.mask.words[0], high = extent.mask.words[1];
    if (!extent.mask.is_bitwise) {
        CheckRange("the mask", extent.mask.lanes, 1, lanes);
    } else if (!(low | high) || (lanes <= 64 && high) || (lanes < 64 && low >> lanes)) {
        Fault("the bit mask is empty, or has more than %ld lanes", lanes);
    }

    const bool is_reduction = call.op >= Op::WholeReduceSum;
    const int64_t most_per_repeat = is_reduction || call.op == Op::Brcb ? 65535 : call.op == Op::Copy ? 4095 : 255;
    for (int operand = 0; operand < 3; ++operand) {
        CheckRange("a block stride", extent.strides.block[operand], operand == 0, call.src1 ? 255 : 65535);
        CheckRange("a repeat stride", extent.strides.repeat[operand], 0, most_per_repeat);
    }
}

}  // namespace

const char* NameOf(Op op) { return kPages[int(op)].name; }

void CheckDocumented(const Call& call) {
    const Type type = (call.src0 ? call.src0 : call.dst)->type;
    const Page& page = kPages[int(call.op)];
    if (!(Set(type) & (is_a5 ? page.a5 : page.a2))) Fault("%s is not supported", NameOf(type));
    CheckMode(call, type);
    if (!call.extent.is_count) return CheckRepeats(call, type);
    if (call.op == Op::Copy && !is_a5) Fault("only A5 has the count form");
    CheckRange("count", call.extent.count, is_a5 ? 1 : 0, INT32_MAX);
}

}  // namespace host_model
