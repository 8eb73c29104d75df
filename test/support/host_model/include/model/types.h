// Element types and the enumerations of the API.
#pragma once

#include <stdint.h>

namespace host_model {
uint16_t EncodeHalf(float value);
float DecodeHalf(uint16_t bits);
}  // namespace host_model

struct half {
    half() = default;
    explicit half(float value) : bits(host_model::EncodeHalf(value)) {}
    half(double) = delete;  // Device code has no double.
    explicit operator float() const { return host_model::DecodeHalf(bits); }

private:
    uint16_t bits;
};

// bisheng refuses plain casts between this type and float, so it has none.
struct bfloat16_t {
private:
    uint16_t bits;
};

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };

namespace AscendC {
enum class TPosition { VECIN, VECOUT, VECCALC, A1, B1, C1, A2, B2, CO1, C2, C2PIPE2GM };
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
}  // namespace AscendC

namespace host_model {

enum Type { I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32 };

template <typename T> struct Element;
template <> struct Element<int8_t> { static constexpr Type type = I8; };
template <> struct Element<uint8_t> { static constexpr Type type = U8; };
template <> struct Element<int16_t> { static constexpr Type type = I16; };
template <> struct Element<uint16_t> { static constexpr Type type = U16; };
template <> struct Element<int32_t> { static constexpr Type type = I32; };
template <> struct Element<uint32_t> { static constexpr Type type = U32; };
template <> struct Element<int64_t> { static constexpr Type type = I64; };
template <> struct Element<uint64_t> { static constexpr Type type = U64; };
template <> struct Element<half> { static constexpr Type type = F16; };
template <> struct Element<bfloat16_t> { static constexpr Type type = BF16; };
template <> struct Element<float> { static constexpr Type type = F32; };

// An element of any type, in the low bytes.
using Bits = uint64_t;

template <typename T> Bits ToBits(T value) {
    Bits bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <typename T> T FromBits(Bits bits) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

}  // namespace host_model
