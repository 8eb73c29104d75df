// Products, and the way out of L0C. There a fractal is 16 rows of 16 sums.
#include "core.h"

namespace host_model {
namespace {

using AscendC::RoundMode;
constexpr int64_t kSumRow = 64, kSumFractal = 16 * kSumRow;

constexpr int64_t Count(int64_t extent, int64_t unit) { return RoundUp(extent, unit) / unit; }

void CheckUnitFlag(int64_t flag) {
    if (flag != 0 && flag != 2 && flag != 3) Fault("unitFlag is %ld, and not 0, 2 or 3", flag);
}

// The `lines` by `k` elements of a factor, line by line. `fractal(p, q)` holds the lines from 16p, and block q of each.
template <typename Index> std::vector<float> Factor(const Local& tensor, int64_t lines, int64_t k, Index fractal) {
    const int64_t size = SizeOf(tensor.type), lanes = kBlock / size;
    std::vector<float> values(lines * k);
    for (int64_t p = 0; p < Count(lines, 16); ++p) {
        for (int64_t q = 0; q < Count(k, lanes); ++q) {
            const uint8_t* from = Read(tensor, tensor.start + fractal(p, q) * kFractal, kFractal);
            for (int64_t line = 16 * p; line < lines && line < 16 * (p + 1); ++line) {
                for (int64_t at = q * lanes; at < k && at < (q + 1) * lanes; ++at) {
                    values[line * k + at] = FloatOf(tensor.type, Fetch(from + line % 16 * kBlock + at % lanes * size, tensor.type));
                }
            }
        }
    }
    return values;
}

Bits Sum(Type type, Bits start, const float* a, const float* b, int64_t k) {
    double total = 0;  // Exact for integers.
    for (int64_t at = 0; at < k; ++at) total += double(a[at]) * b[at];
    if (type == I32) return Bits(int64_t(fmax(fmin(total + int32_t(start), INT32_MAX), INT32_MIN)));
    const float sum = float(total + FromBits<float>(start));
    return ToBits(!core->saturates || isfinite(sum) ? sum : isnan(sum) ? 0.0f : copysignf(0x1.fffffep127f, sum));
}

struct Mode {
    Type from;
    unsigned to;
    bool scales, by_column;
};

Mode ModeOf(QuantMode_t mode, Type source) {
    const Mode casts[] = {{source, Set(source)}, {F32, Set(F16)}, {F32, Set(BF16)}};
    const Mode scaled[] = {{I32, Set(F16)}, {F32, Set(I8, U8)}, {I32, Set(I8, U8)}, {I32, Set(BF16)},
                           {F32, Set(F16)}, {F32, Set(BF16)},   {F32, Set(F32)}};
    if (mode < QuantMode_t::DEQF16) return casts[int(mode)];
    const int number = int(mode) - int(QuantMode_t::DEQF16);
    return {scaled[number / 2].from, scaled[number / 2].to, true, number % 2 == 1};
}

Bits Quantise(Type to, float value, uint64_t word) {
    if (!is_a5 && word >> 36 & 1) Fault("the shift of a quantisation word is not modelled");
    const float scale = FromBits<float>(word & 0xFFFFE000);
    if (scale != 0 && !isnormal(scale)) Fault("a scale must not be infinite, a NaN or subnormal");
    const float scaled = value * scale;
    if (to == F16 && isfinite(scaled)) return Convert(F16, F32, ToBits(fmaxf(fminf(scaled, 65504), -65504)), RoundMode::CAST_RINT);
    if (IsFloat(to)) return to == F32 ? ToBits(scaled) : Convert(to, F32, ToBits(scaled), RoundMode::CAST_RINT);
    const int64_t offset = int64_t(word << 18) >> 55, least = word >> 46 & 1 ? -128 : 0;
    const double whole = (isnan(scaled) ? 0 : fmax(fmin(rint(scaled), 255), -256)) + offset;
    return Bits(int64_t(fmax(fmin(whole, least + 255), least)));
}

}  // namespace

void Multiply(const Local& dst, const Local& left, const Local& right, const Local* bias, const AscendC::MmadParams& shape) {
    Issue("Mmad", PIPE_M);
    CheckPlace("dst", dst, L0C, kSumFractal);
    CheckPlace("fm", left, L0A, kFractal);
    CheckPlace("filter", right, L0B, kFractal);
    if (bias) CheckPlace("bias", *bias, BiasTable, 64);
    if (!(Set(left.type) & (dst.type == I32 ? Set(I8) : dst.type == F32 ? Set(F16, BF16, F32) : 0))) {
        Fault("%s into %s is not supported", NameOf(left.type), NameOf(dst.type));
    }
    const int64_t m = shape.m, n = shape.n, k = shape.k;
    CheckRange("m", m, 0, 4095);
    CheckRange("n", n, 0, 4095);
    CheckRange("k", k, 0, 4095);
    CheckUnitFlag(shape.unitFlag);
    if (shape.disableGemv && !is_a5) Fault("only A5 has disableGemv");
    if (shape.cmatrixSource && !bias) Fault("cmatrixSource without a bias is not modelled");
    if (!m || !n || !k) return;

    const int64_t size = SizeOf(left.type), down = Count(m, 16), across = Count(n, 16), deep = Count(k * size, kBlock);
    std::vector<float> a(k);
    if (m == 1 && !shape.disableGemv) {
        const uint8_t* row = Read(left, left.start, k * size);
        for (int64_t at = 0; at < k; ++at) a[at] = FloatOf(left.type, Fetch(row + at * size, left.type));
    } else {
        a = Factor(left, m, k, [&](int64_t p, int64_t q) { return is_a5 ? q * down + p : p * deep + q; });
    }
    const std::vector<float> b = Factor(right, n, k, [&](int64_t p, int64_t q) { return q * across + p; });
    const uint8_t* starts = bias ? Read(*bias, bias->start, n * 4) : nullptr;

    const int64_t bytes = down * across * kSumFractal;
    CheckBounds(dst, dst.start, bytes);
    PassUnitFlags(dst.start, bytes, shape.unitFlag);
    uint8_t* sums = Accumulate(dst, bytes, (m / 16) * (n / 16) >= 10);
    for (int64_t col = 0; col < 16 * across; ++col) {
        for (int64_t row = 0; row < 16 * down; ++row) {
            uint8_t* sum = sums + (col / 16 * 16 * down + row) * kSumRow + col % 16 * 4;
            if (row >= m || col >= n) {
                Put(sum, dst.type, ~Bits(0));
                continue;
            }
            const Bits start = bias ? Fetch(starts + 4 * col, dst.type) : shape.cmatrixInitVal ? 0 : Fetch(sum, dst.type);
            Put(sum, dst.type, Sum(dst.type, start, &a[row * k], &b[col * k], k));
        }
    }
}

void SetScales(const Local& words) {
    Issue("SetFixPipeConfig", PIPE_S);
    CheckPlace("quantPre", words, FixpipeBuffer, 128);
    core->scales = words;
}

// The reference wants nSize to be a multiple of 16. The library's own checks, and PTO-ISA, ask that only of NZ results.
void CopyFromAcc(AccCopy call, const Destination& dst, const Local& src, const AscendC::FixpipeFields& shape, bool in_rows) {
    Issue(call == AccCopy::DataCopy ? "DataCopy" : "Fixpipe", PIPE_FIX);
    CheckPlace("src", src, L0C, kSumRow);
    if (dst.is_local) CheckPlace("dst", dst.local, dst.is_in_ub ? UB : L1, kBlock);
    const Mode mode = ModeOf(shape.quantPre, src.type);
    if (mode.from != src.type || !(mode.to & Set(dst.type)) || !(Set(src.type) & Set(I32, F32))) {
        Fault("quantPre does not convert %s to %s", NameOf(src.type), NameOf(dst.type));
    }
    if (call == AccCopy::DataCopy && shape.quantPre > QuantMode_t::VREQ8) Fault("only Fixpipe has this quantPre");
    if (call == AccCopy::DataCopy && mode.scales && !mode.by_column) Fault("SetFixpipePreQuantFlag is not modelled");
    if (call == AccCopy::DataCopy && in_rows && !core->has_row_format) Fault("SetFixpipeNz2ndFlag must come first");
    if (mode.by_column && (call == AccCopy::Fixpipe220 || !core->scales.end)) Fault("nothing says where the scales are");
    if (call == AccCopy::Fixpipe220 && is_a5 && !in_rows) Fault("the reference and the library disagree on dstStride here");
    if (dst.is_in_ub && call != AccCopy::Fixpipe3510) Fault("only FixpipeParamsArch3510 reaches the unified buffer");
    if (dst.is_local && !dst.is_in_ub && (in_rows || (!is_a5 && SizeOf(dst.type) == 4))) Fault("L1 cannot take this result");
    if (shape.isChannelSplit && (in_rows || dst.type != F32 || shape.unitFlag)) Fault("these channels cannot be split");
    const int64_t n = shape.nSize, size = SizeOf(dst.type), width = shape.isChannelSplit ? 8 : size == 1 ? 32 : 16;
    CheckRange("nSize", n, is_a5, 4095);  // A5's library asserts that there is something to copy.
    CheckRange("mSize", shape.mSize, is_a5, in_rows && !is_a5 ? 8192 : 65535);
    CheckRange("srcStride", shape.srcStride, 0, 65535);
    CheckRange("dstStride", shape.dstStride, 1, UINT32_MAX);
    CheckUnitFlag(shape.unitFlag);
    if (!in_rows && n % (width < 16 ? width : 16)) Fault("nSize is %ld, which does not fill its fractals", n);
    if (dst.is_in_ub && in_rows && (n * size % kBlock || shape.dstStride * size % kBlock)) Fault("its rows are not whole blocks");
    CheckRange("dualDstCtl", shape.dualDstCtl, 0, dst.is_in_ub ? 2 : 0);
    CheckRange("subBlockId", shape.subBlockId, 0, dst.is_in_ub);
    if (shape.dualDstCtl && (shape.quantPre != QuantMode_t::NoQuant || shape.reluEn || shape.isChannelSplit)) {
        Fault("a copy to both vector cores cannot convert");
    }
    if (shape.dualDstCtl == 1 ? shape.mSize % 2 : shape.dualDstCtl == 2 && n % 32) Fault("this result has no two halves");
    if (!n || !shape.mSize) return;

    const int64_t rows_each = shape.mSize >> (shape.dualDstCtl == 1), columns_each = n >> (shape.dualDstCtl == 2);
    Local local = dst.local;
    const uint8_t* words = mode.by_column ? Read(core->scales, core->scales.start, 8 * n) : nullptr;
    const int64_t stride = shape.dstStride * (in_rows || call == AccCopy::Fixpipe3510 ? size : kBlock);
    for (int64_t first = 0; first < n; first += 16) {
        const int64_t start = src.start + first / 16 * shape.srcStride * kSumRow;
        CheckBounds(src, start, shape.mSize * kSumRow);
        PassUnitFlags(start, shape.mSize * kSumRow, shape.unitFlag);
        const uint8_t* sums = Read(src, start, shape.mSize * kSumRow);
        for (int64_t row = 0; row < shape.mSize; ++row) {
            for (int64_t col = first; col < n && col < first + 16; ++col) {
                Bits value = Fetch(sums + row * kSumRow + col % 16 * 4, src.type);
                if (shape.reluEn && FloatOf(src.type, value) < 0) value = 0;
                if (mode.scales) {
                    value = Quantise(dst.type, FloatOf(src.type, value), words ? Fetch(words + 8 * col, U64) : shape.deqScalar);
                } else if (dst.type != src.type) {
                    value = Convert(dst.type, src.type, value, RoundMode::CAST_RINT);
                }
                // Pairs of 8-bit fractals merge, but a last one without a partner stays 16 wide.
                const int64_t line = col / width * width + width > n ? 16 : width;
                const int64_t i = row % rows_each, j = col % columns_each;
                const int64_t at = in_rows ? i * stride + j * size : j / width * stride + (i * line + j % width) * size;
                local.sub_block = shape.dualDstCtl ? row / rows_each + col / columns_each : shape.subBlockId;
                if (dst.is_local) Put(WriteOnce(local, local.start + at, size), dst.type, value);
                else WriteGlobal(dst.global.address + at, dst.type, reinterpret_cast<const uint8_t*>(&value), size);
            }
        }
    }
}

}  // namespace host_model

void AscendC::SetFixpipeNz2ndFlag(int64_t count, int64_t, int64_t dst_stride) {
    host_model::Issue("SetFixpipeNz2ndFlag", PIPE_S);
    host_model::CheckRange("the modelled ndNum", count, 1, 1);
    host_model::CheckRange("dstNdStride", dst_stride, 1, 65535);
    host_model::core->has_row_format = true;
}
