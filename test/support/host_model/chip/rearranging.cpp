// The calls that count, gather and transpose, as their pages in the vendor's API reference describe them.
#include "core.h"
#include "model/rearranging.h"

namespace host_model {
namespace {

constexpr unsigned kHalvesAndWords = Set(I16, U16, F16, BF16, I32, U32, F32);

void Begin(const char* name, const Local& dst, unsigned types) {
    Issue(name, PIPE_V);
    if (!(Set(dst.type) & types)) Fault("%s is not supported", NameOf(dst.type));
    CheckAligned("the destination", dst);
}

// On A5 a count of 0 is not guaranteed to do nothing.
void CheckCount(int64_t count) { CheckRange("the count", count, is_a5, UINT32_MAX); }

Bits ReadElement(const Local& tensor, int64_t address) {
    const uint8_t* from = Read(tensor, address, SizeOf(tensor.type));
    if (WasWrittenByThisCall(address, SizeOf(tensor.type))) Fault("overlap: the call reads what it wrote");
    return Fetch(from, tensor.type);
}

void WriteElement(const Local& tensor, int64_t address, Bits value) {
    Put(Write(tensor, address, SizeOf(tensor.type)), tensor.type, value);
}

}  // namespace

void CreateVecIndex(const Local& dst, Bits first, int64_t count) {
    Begin("CreateVecIndex", dst, Set(I8, I16, I32, I64));  // the page also has half and float, which are not modelled
    CheckCount(count);
    for (int64_t i = 0; i < count; ++i) WriteElement(dst, dst.start + i * SizeOf(dst.type), first + i);
}

void Gather(const Local& dst, const Local& src, const Local& offsets, int64_t base, int64_t count) {
    Begin("Gather", dst, kHalvesAndWords | (is_a5 ? Set(I8, U8, I64, U64) : 0));
    CheckAligned("the source", src);
    CheckAligned("the offsets", offsets);
    CheckCount(count);
    const int64_t size = SizeOf(dst.type), farthest = is_a5 && size < 4 ? (size << 16) - 1 : UINT32_MAX;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t offset = ReadElement(offsets, offsets.start + 4 * i), address = src.start + base + offset;
        CheckRange("an offset", offset, 0, farthest);
        if (offset % size || base % size) Fault("the offset %ld + %ld is not aligned to an element", base, offset);
        if (dst.start <= address && address < dst.start + count * size) Fault("overlap: the result is in the source");
        WriteElement(dst, dst.start + i * size, ReadElement(src, address));
    }
}

uint64_t GatherMask(const Local& dst, const Local& src, int64_t pattern, bool counts, int64_t mask,
                    const AscendC::GatherMaskParams& params) {
    // Which of each four elements a pattern takes, from the lowest bit up.
    constexpr unsigned kTaken[] = {0, 0b0101, 0b1010, 0b0001, 0b0010, 0b0100, 0b1000, 0b1111};
    Begin("GatherMask", dst, kHalvesAndWords | (is_a5 ? Set(I8, U8) : 0));
    CheckAligned("the source", src);
    CheckRange("the pattern", pattern, 1, 7);
    CheckRange("the repeat count", params.repeats, is_a5, UINT16_MAX);
    CheckRange("the block stride", params.block_stride, 0, UINT8_MAX);
    CheckRange("the repeat stride", params.repeat_stride, 0, UINT16_MAX);
    if (counts) CheckRange("the mask", mask, 1, UINT32_MAX);
    if (is_a5) ClobberLibraryScratch();
    const int64_t size = SizeOf(dst.type), lanes = counts ? mask : kRepeat / size;
    int64_t kept = 0;
    for (int64_t repeat = 0; repeat < params.repeats; ++repeat) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
            const int64_t block = repeat * params.repeat_stride + lane * size / kBlock * params.block_stride;
            const Bits value = ReadElement(src, src.start + block * kBlock + lane * size % kBlock);
            if (kTaken[pattern] >> lane % 4 & 1) WriteElement(dst, dst.start + kept++ * size, value);
        }
    }
    return kept;
}

// The forms for 8 bits are not modelled.
void TransDataTo5HD(const Local* dst, const Local* src, const AscendC::TransDataTo5HDParams& params) {
    Begin("TransDataTo5HD", dst[0], kHalvesAndWords & ~(is_a5 ? 0 : Set(BF16)));
    for (int i = 0; i < 16; ++i) CheckAligned("a destination", dst[i]), CheckAligned("a source", src[i]);
    CheckRange("the repeat count", params.repeats, 0, UINT8_MAX);
    CheckRange("the destination's stride", params.dst_stride, 0, UINT16_MAX);
    CheckRange("the source's stride", params.src_stride, 0, UINT16_MAX);
    const int64_t size = SizeOf(dst->type), lanes = kBlock / size;
    for (int64_t repeat = 0; repeat < params.repeats; ++repeat) {
        const int64_t steps = params.repeats == 1 ? 1 : repeat;  // A single repeat starts one stride in.
        // Element `lane` of the 16 source blocks fills the next one or two destination blocks.
        for (int64_t at = 0; at < 16 * lanes; ++at) {
            const Local &from = src[at % 16], &to = dst[at / lanes];
            const Bits value = ReadElement(from, from.start + steps * params.src_stride * kBlock + at / 16 * size);
            WriteElement(to, to.start + steps * params.dst_stride * kBlock + at % lanes * size, value);
        }
    }
}

}  // namespace host_model
