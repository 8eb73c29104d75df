// What fills L1, and what moves on from it. A fractal is 512 bytes: 16 lines of one block.
#include "core.h"

namespace host_model {
namespace {

using AscendC::TPosition;

void CheckL1(const char* what, const Local& tensor) {
    if (MemoryOf(tensor.position) != L1) Fault("%s is not in L1", what);
    CheckAligned(what, tensor);
}

void StartMove(const char* name, const Local& dst, const Local& src) {
    Issue(name, PIPE_MTE1);
    CheckL1("src", src);
    CheckPlace("dst", dst, dst.position == TPosition::B2 ? L0B : L0A, kFractal);
    if (!(Set(dst.type) & Set(I8, U8, I32, U32, F16, BF16, F32))) Fault("%s is not supported", NameOf(dst.type));
}

void CopyFractal(const Local& dst, int64_t to, const Local& src, int64_t from) {
    memcpy(WriteOnce(dst, dst.start + to * kFractal, kFractal), Read(src, src.start + from * kFractal, kFractal), kFractal);
}

// Transposes a square of one or two fractals. Those of an 8-bit type lie above each other, and those of a 32-bit type
// side by side. The source's start `from` bytes into it, and the result's at the fractals `to`.
void TransposeSquare(const Local& dst, const int64_t (&to)[2], const Local& src, const int64_t (&from)[2]) {
    const int64_t size = SizeOf(src.type), lanes = kBlock / size, side = size == 1 ? 32 : 16;
    const uint8_t* in[2];
    uint8_t* out[2];
    for (int half = 0; half < (size == 2 ? 1 : 2); ++half) {
        in[half] = Read(src, src.start + from[half], kFractal);
        out[half] = WriteOnce(dst, dst.start + to[half] * kFractal, kFractal);
    }
    const auto at = [&](auto& halves, int64_t row, int64_t col) {
        return halves[row / 16 + col / lanes] + row % 16 * kBlock + col % lanes * size;
    };
    for (int64_t row = 0; row < side; ++row) {
        for (int64_t col = 0; col < side; ++col) memcpy(at(out, col, row), at(in, row, col), size);
    }
}

void CheckRuns(const AscendC::DataCopyParams& shape) {
    CheckRange("blockCount", shape.blockCount, 0, 4095);
    CheckRange("blockLen", shape.blockLen, 0, 65535);
    CheckRange("srcGap", shape.srcGap, 0, 65535);
    CheckRange("dstGap", shape.dstGap, 0, 65535);
}

void CopyBlocks(const Local& dst, const Local& src, const AscendC::DataCopyParams& shape) {
    const bool leaves_core = MemoryOf(dst.position) == L1;
    Issue("DataCopy", leaves_core ? PIPE_MTE3 : PIPE_V);
    CheckAligned("src", src);
    CheckPlace("dst", dst, leaves_core ? L1 : UB, kBlock);
    CheckRuns(shape);
    if (leaves_core && !(shape.blockCount && shape.blockLen)) Fault("a copy to L1 cannot be empty");
    if (dst.type != src.type) Fault("a copy from the unified buffer does not convert");
    for (int64_t run = 0, bytes = shape.blockLen * kBlock; run < shape.blockCount; ++run) {
        const uint8_t* from = Read(src, src.start + run * (bytes + shape.srcGap * kBlock), bytes);
        memmove(Write(dst, dst.start + run * (bytes + shape.dstGap * kBlock), bytes), from, bytes);
    }
}

}  // namespace

void LoadIntoBoxes(const Local& dst, const Global& src, const AscendC::Nd2NzParams& shape, bool by_columns) {
    Issue("DataCopy", PIPE_MTE2);
    CheckL1("dst", dst);
    const int64_t size = SizeOf(dst.type), lanes = kBlock / size, stride = shape.srcDValue * size;
    if (size == 8) Fault("%s is not supported", NameOf(dst.type));
    CheckRange("the modelled ndNum", shape.ndNum, 1, 1);
    CheckRange("nValue", shape.nValue, 0, 16384);
    CheckRange("dValue", shape.dValue, 0, by_columns ? (1 << 21) - 1 : 65535);
    CheckRange("srcDValue", shape.srcDValue, 1, by_columns ? (int64_t(1) << 40) - 1 : 65535);
    CheckRange("dstNzC0Stride", shape.dstNzC0Stride, 1, 16384);
    CheckRange("dstNzNStride", shape.dstNzNStride, 1, 16384);
    for (int64_t row = 0; row < shape.nValue; ++row) {
        for (int64_t col = 0; col < shape.dValue; col += lanes) {
            const int64_t count = shape.dValue - col < lanes ? shape.dValue - col : lanes;
            const int64_t block = col / lanes * shape.dstNzC0Stride + row * shape.dstNzNStride;
            uint8_t* to = WriteOnce(dst, dst.start + block * kBlock, kBlock);
            memset(to, 0, kBlock);
            if (!by_columns) memcpy(to, ReadGlobal(src.address + row * stride + col * size, count * size), count * size);
            for (int64_t i = 0; by_columns && i < count; ++i) {
                memcpy(to + i * size, ReadGlobal(src.address + (col + i) * stride + row * size, size), size);
            }
        }
    }
}

void CopyLocal(const Local& dst, const Local& src, const AscendC::DataCopyParams& shape) {
    if (MemoryOf(src.position) == UB) return CopyBlocks(dst, src, shape);
    const bool is_bias = dst.position == TPosition::C2;
    Issue("DataCopy", is_bias ? PIPE_MTE1 : PIPE_FIX);
    CheckL1("src", src);
    CheckPlace("dst", dst, is_bias ? BiasTable : FixpipeBuffer, is_bias ? 64 : 128);
    CheckRuns(shape);
    CheckRange("the modelled blockCount", shape.blockCount, 1, 1);
    const bool widens = dst.type == F32 && (src.type == F16 || (src.type == BF16 && is_a5));
    if (!(is_bias && widens) && (dst.type != src.type || !(Set(src.type) & (is_bias ? Set(I32, F32) : Set(U64))))) {
        Fault("%s to %s is not supported", NameOf(src.type), NameOf(dst.type));
    }
    if (is_bias && is_a5 && shape.blockLen % 2) Fault("blockLen must be even");
    // The reference gives 64 bytes as the Fixpipe Buffer's unit on A5, but the library doubles the length that it is given.
    const int64_t size = SizeOf(src.type), count = shape.blockLen * (!is_bias ? 128 : is_a5 ? 32 : 64) / size;
    const uint8_t* from = Read(src, src.start, count * size);
    uint8_t* to = Write(dst, dst.start, count * SizeOf(dst.type));
    if (!widens) memcpy(to, from, count * size);
    for (int64_t i = 0; widens && i < count; ++i) {
        Put(to + 4 * i, F32, Convert(F32, src.type, Fetch(from + 2 * i, src.type), AscendC::RoundMode::CAST_NONE));
    }
}

void CopyFromL1(const Global& dst, const Local& src, const AscendC::DataCopyParams& shape) {
    Issue("DataCopy", PIPE_MTE3);
    if (is_a5) Fault("A5 has no copy from L1 to global memory");
    CheckL1("src", src);
    CheckRuns(shape);
    for (int64_t run = 0; run < shape.blockCount; ++run) {
        const uint8_t* from = Read(src, src.start + run * (shape.blockLen + shape.srcGap) * kBlock, shape.blockLen * kBlock);
        WriteGlobal(dst.address + run * (shape.blockLen + shape.dstGap) * kBlock, src.type, from, shape.blockLen * kBlock);
    }
}

void FillL1(const Local& dst, const AscendC::DataCopyParams& shape, Bits value) {
    Issue("InitConstValue", PIPE_MTE2);
    CheckL1("dst", dst);
    if (SizeOf(dst.type) != 2 && SizeOf(dst.type) != 4) Fault("%s is not supported", NameOf(dst.type));
    CheckRange("repeatTimes", shape.blockCount, 0, 32767);
    CheckRange("blockNum", shape.blockLen, 0, 32767);
    CheckRange("dstGap", shape.dstGap, 0, 32767);
    for (int64_t run = 0; shape.blockLen && run < shape.blockCount; ++run) {
        uint8_t* to = Write(dst, dst.start + run * (shape.blockLen + shape.dstGap) * kBlock, shape.blockLen * kBlock);
        for (int64_t at = 0; at < shape.blockLen * kBlock; at += SizeOf(dst.type)) Put(to + at, dst.type, value);
    }
}

void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2DParams& shape) {
    StartMove("LoadData", dst, src);
    CheckRange("startIndex", shape.startIndex, 0, 65535);
    CheckRange("repeatTimes", shape.repeatTimes, 0, 255);
    CheckRange("srcStride", shape.srcStride, 0, 65535);
    CheckRange("dstGap", shape.dstGap, 0, 65535);
    CheckRange("addrMode", shape.addrMode, 0, 0);
    if (shape.ifTranspose && SizeOf(src.type) != 2) Fault("only 16-bit types can be transposed");
    for (int64_t i = 0; i < shape.repeatTimes; ++i) {
        const int64_t from = shape.startIndex + i * shape.srcStride, to = is_a5 ? i : i * (1 + shape.dstGap);
        shape.ifTranspose ? TransposeSquare(dst, {to}, src, {from * kFractal}) : CopyFractal(dst, to, src, from);
    }
}

void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2dTransposeParams& shape) {
    StartMove("LoadDataWithTranspose", dst, src);
    if (is_a5) Fault("A5 takes other parameters");
    CheckRange("startIndex", shape.startIndex, 0, 65535);
    CheckRange("repeatTimes", shape.repeatTimes, 0, 255);
    CheckRange("srcStride", shape.srcStride, 0, 65535);
    CheckRange("dstGap", shape.dstGap, 0, 65535);
    CheckRange("dstFracGap", shape.dstFracGap, 0, 65535);
    const int64_t square = SizeOf(src.type) == 2 ? kFractal : 2 * kFractal;
    for (int64_t i = 0; i < shape.repeatTimes; ++i) {
        const int64_t from = (shape.startIndex + i * shape.srcStride) * square, to = i * (1 + shape.dstGap);
        TransposeSquare(dst, {to, to + 1 + shape.dstFracGap}, src, {from, from + kFractal});
    }
}

void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2DParamsV2& shape) {
    StartMove("LoadData", dst, src);
    if (!is_a5) Fault("only A5 takes LoadData2DParamsV2");
    CheckRange("mStep", shape.mStep, 0, 255);
    CheckRange("kStep", shape.kStep, 0, 255);
    CheckRange("dstStride", shape.dstStride, 0, 65535);
    const int64_t size = SizeOf(src.type);
    const int64_t tall = shape.ifTranspose && size == 1 ? 2 : 1, wide = shape.ifTranspose && size == 4 ? 2 : 1;
    if (shape.mStep % tall || shape.kStep % wide) Fault("%s must be even to transpose", tall == 2 ? "mStep" : "kStep");
    for (int64_t k = 0; k < shape.kStep; k += wide) {
        for (int64_t m = 0; m < shape.mStep; m += tall) {
            const int64_t from = (shape.kStartPosition + k) * shape.srcStride + shape.mStartPosition + m;
            if (!shape.ifTranspose) {
                CopyFractal(dst, k * shape.dstStride + m, src, from);
                continue;
            }
            const int64_t to = m / tall * wide * shape.dstStride + k / wide * tall;
            TransposeSquare(dst, {to, to + (tall == 2 ? 1 : shape.dstStride)}, src,
                            {from * kFractal, (from + (tall == 2 ? 1 : shape.srcStride)) * kFractal});
        }
    }
}

// With a filter of 1x1, the feature map is an NZ matrix with a row for each pixel and a column for each channel.
void MoveBoxes(const Local& dst, const Local& src, const AscendC::FeatureMapLoad& shape) {
    StartMove("LoadData", dst, src);
    const bool is_right = dst.position == TPosition::B2;
    if (is_a5 || !shape.is_matrix || SizeOf(src.type) != 4 || !(is_right || shape.enTranspose)) {
        Fault("only the transposition of a 32-bit matrix on A2 and A3 is modelled");
    }
    CheckRange("l1H", shape.l1H, 0, 32767);
    CheckRange("l1W", shape.l1W, 0, 32767);
    CheckRange("channelSize", shape.channelSize, 0, 65535);
    const int64_t pixels = shape.l1H * shape.l1W;
    CheckRange("kExtension", shape.kExtension, 0, shape.channelSize - shape.kStartPt);
    CheckRange("mExtension", shape.mExtension, 0, pixels - shape.mStartPt);
    if (shape.channelSize % 8 || shape.kStartPt % 8 || shape.kExtension % 8) Fault("channels come in eights");
    const int64_t down = RoundUp(shape.mExtension, 16) / 16, across = RoundUp(shape.kExtension, 16) / 16;
    for (int64_t m = 0; m < down; ++m) {
        for (int64_t k = 0; k < across; ++k) {
            const int64_t from = ((shape.kStartPt / 8 + 2 * k) * pixels + shape.mStartPt + 16 * m) * kBlock;
            const int64_t to = is_right ? 2 * m * across + k : k * 2 * down + 2 * m;
            TransposeSquare(dst, {to, to + (is_right ? across : 1)}, src, {from, from + pixels * kBlock});
        }
    }
}

}  // namespace host_model
