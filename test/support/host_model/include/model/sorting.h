// Sort32 and MrgSort, which order records of 8 bytes: a score at the start, and a uint32_t index in the last four.
#pragma once

#include "tensors.h"

namespace host_model {

void Sort32(const Local& dst, const Local& scores, const Local& indices, int64_t repeats);
void Merge(const Local& dst, const Local (&lists)[4], const int64_t (&lengths)[4], bool stops, int64_t valid_bits, int64_t repeats);

}  // namespace host_model

namespace AscendC {

template <typename T> struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(LocalTensor<T> a, LocalTensor<T> b, LocalTensor<T> c, LocalTensor<T> d) : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[4], bool stops, int64_t validBit, int64_t repeatTimes)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(stops), validBit(validBit),
          repeatTimes(repeatTimes) {}
    int64_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    int64_t validBit = 0, repeatTimes = 1;
};

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<uint32_t>& src1, int64_t repeatTime) {
    host_model::Sort32(dst.raw, src0.raw, src1.raw, repeatTime);
}

template <typename T> void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params) {
    host_model::Merge(dst.raw, {src.src1.raw, src.src2.raw, src.src3.raw, src.src4.raw}, params.elementLengths,
                      params.ifExhaustedSuspension, params.validBit, params.repeatTimes);
}

}  // namespace AscendC
