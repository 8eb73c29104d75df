// printf and DumpTensor. Both write to the process's standard output.
#pragma once

#include "tensors.h"

extern "C" int dprintf(int descriptor, const char* format, ...);

// The host has doubles, which a kernel may not use.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdouble-promotion"
namespace AscendC {

template <typename... Arguments> void printf(const char* format, Arguments... arguments) {
    for (const char* at = format; *at; ++at) {
        if (*at != '%') continue;
        at += at[1] == 'l' ? 2 : 1;
        if (!*at || !__builtin_strchr("difFxusp", *at)) __builtin_trap();  // The manual lists no other conversion.
    }
    dprintf(1, format, arguments...);
}

struct ShapeInfo {
    ShapeInfo(int rank, const uint32_t* sizes) : rank(rank), sizes(sizes) {}
    int rank;
    const uint32_t* sizes;
};

template <template <typename> class Tensor, typename T>
void DumpTensor(const Tensor<T>& tensor, uint32_t desc, uint32_t count, const ShapeInfo& shape) {
    if (count * sizeof(T) > 30 << 10) return;  // Then the chip prints nothing.
    dprintf(1, "DumpTensor: desc=%u, dump_size=%u\n", desc, count);
    for (uint32_t at = 0, row = shape.sizes[shape.rank - 1]; at < count; ++at) {
        dprintf(1, "%s", at % row ? "," : "[");
        const T value = tensor.GetValue(at);
        if constexpr (__is_same(T, bfloat16_t)) {
            dprintf(1, "%f", __builtin_bit_cast(float, uint32_t(__builtin_bit_cast(uint16_t, value)) << 16));
        } else if constexpr (__is_same(T, float) || __is_same(T, half)) {
            dprintf(1, "%f", float(value));
        } else {
            dprintf(1, T(-1) < 0 ? "%ld" : "%lu", int64_t(value));
        }
        dprintf(1, "%s", (at + 1) % row ? "" : "]\n");
    }
}

}  // namespace AscendC
#pragma GCC diagnostic pop
