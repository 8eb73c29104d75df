// Copies between global memory and the unified buffer.
#pragma once

#include "tensors.h"

namespace AscendC {

struct DataCopyExtParams {
    DataCopyExtParams(int64_t rows, int64_t bytes, int64_t src, int64_t dst, int64_t /* reserved */)
        : blockCount(rows), blockLen(bytes), srcStride(src), dstStride(dst) {}
    int64_t blockCount, blockLen, srcStride, dstStride;
};

}  // namespace AscendC

namespace host_model {

struct Padding {
    bool has_value;
    int64_t left, right;
    Bits value;
};

void Load(const Local& dst, const Global& src, const AscendC::DataCopyExtParams& shape, const Padding& padding);
void Store(const Global& dst, const Local& src, const AscendC::DataCopyExtParams& shape);
enum class Atomic { Add, Max, Min };
void StartAtomic(Atomic kind, Type type);

}  // namespace host_model

namespace AscendC {

template <typename T> struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool isPad, int64_t left, int64_t right, T value)
        : raw{isPad, left, right, host_model::ToBits(value)} {}
    host_model::Padding raw{};
};

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& shape,
                 const DataCopyPadExtParams<T>& padding) {
    host_model::Load(dst.raw, src.raw, shape, padding.raw);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& shape) {
    host_model::Store(dst.raw, src.raw, shape);
}

template <typename T> void SetAtomicAdd() { host_model::StartAtomic(host_model::Atomic::Add, host_model::Element<T>::type); }
template <typename T> void SetAtomicMax() { host_model::StartAtomic(host_model::Atomic::Max, host_model::Element<T>::type); }
template <typename T> void SetAtomicMin() { host_model::StartAtomic(host_model::Atomic::Min, host_model::Element<T>::type); }
void SetAtomicNone();

}  // namespace AscendC
