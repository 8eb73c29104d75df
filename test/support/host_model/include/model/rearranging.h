// The calls of the vector pipe that count, gather and transpose.
#pragma once

#include "tensors.h"

namespace AscendC {

struct GatherMaskParams {
    GatherMaskParams(int64_t src0BlockStride, int64_t repeatTimes, int64_t src0RepeatStride, int64_t src1RepeatStride)
        : block_stride(src0BlockStride), repeats(repeatTimes), repeat_stride(src0RepeatStride) {}
    int64_t block_stride, repeats, repeat_stride;
};

struct TransDataTo5HDParams {
    TransDataTo5HDParams(bool dstHighHalf, bool srcHighHalf, int64_t repeatTimes, int64_t dstRepStride, int64_t srcRepStride)
        : repeats(repeatTimes), dst_stride(dstRepStride), src_stride(srcRepStride) {}
    int64_t repeats, dst_stride, src_stride;
};

}  // namespace AscendC

namespace host_model {

void CreateVecIndex(const Local& dst, Bits first, int64_t count);
void Gather(const Local& dst, const Local& src, const Local& offsets, int64_t base, int64_t count);
uint64_t GatherMask(const Local& dst, const Local& src, int64_t pattern, bool counts, int64_t mask,
                    const AscendC::GatherMaskParams& params);
void TransDataTo5HD(const Local* dst, const Local* src, const AscendC::TransDataTo5HDParams& params);

}  // namespace host_model

namespace AscendC {

// On A2 it is not among the calls that the static-tensor style allows.
#if __NPU_ARCH__ == 3510
template <typename T> void CreateVecIndex(const LocalTensor<T>& dst, const T& firstValue, int64_t count) {
    host_model::CreateVecIndex(dst.raw, host_model::ToBits(firstValue), count);
}
#endif

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            int64_t srcBaseAddr, int64_t count) {
    host_model::Gather(dst.raw, src.raw, srcOffset.raw, srcBaseAddr, count);
}

template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, int64_t src1Pattern, bool reduceMode, int64_t mask,
                const GatherMaskParams& params, uint64_t& rsvdCnt) {
    rsvdCnt = host_model::GatherMask(dst.raw, src0.raw, src1Pattern, reduceMode, mask, params);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[16], const LocalTensor<T> (&srcList)[16], const TransDataTo5HDParams& params) {
    host_model::Local dst[16], src[16];
    for (int i = 0; i < 16; ++i) dst[i] = dstList[i].raw, src[i] = srcList[i].raw;
    host_model::TransDataTo5HD(dst, src, params);
}

}  // namespace AscendC
