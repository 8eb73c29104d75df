// The cube core's calls: copies into and out of L1, moves to L0A and L0B, products, and the way out of L0C.
#pragma once

#include "tensors.h"

enum class QuantMode_t {
    NoQuant, F322F16, F322BF16,
    DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8,
#if __NPU_ARCH__ == 3510 || defined(HOST_MODEL_CHIP)
    QS322BF16_PRE, VQS322BF16_PRE, QF322F16_PRE, VQF322F16_PRE, QF322BF16_PRE, VQF322BF16_PRE, QF322F32_PRE, VQF322F32_PRE,
#endif
};

namespace AscendC {

struct Nd2NzParams {
    Nd2NzParams(int64_t count, int64_t n, int64_t d, int64_t, int64_t stride, int64_t c0, int64_t row, int64_t)
        : ndNum(count), nValue(n), dValue(d), srcDValue(stride), dstNzC0Stride(c0), dstNzNStride(row) {}
    int64_t ndNum, nValue, dValue, srcDValue, dstNzC0Stride, dstNzNStride;
};

struct DataCopyParams {
    DataCopyParams(int64_t count, int64_t length, int64_t src, int64_t dst)
        : blockCount(count), blockLen(length), srcGap(src), dstGap(dst) {}
    int64_t blockCount, blockLen, srcGap, dstGap;
};

template <typename T> struct InitConstValueParams {
    InitConstValueParams(int64_t times, int64_t blocks, int64_t gap, T value)
        : shape(times, blocks, 0, gap), initValue(value) {}
    DataCopyParams shape;
    T initValue;
};

struct LoadData2DParams {
    LoadData2DParams(int64_t start, int64_t times, int64_t stride, int64_t, int64_t gap, bool transpose, int64_t mode)
        : startIndex(start), repeatTimes(times), srcStride(stride), dstGap(gap), addrMode(mode), ifTranspose(transpose) {}
    int64_t startIndex, repeatTimes, srcStride, dstGap, addrMode;
    bool ifTranspose;
};

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams(int64_t start, int64_t times, int64_t stride, int64_t gap, int64_t inner)
        : startIndex(start), repeatTimes(times), srcStride(stride), dstGap(gap), dstFracGap(inner) {}
    int64_t startIndex, repeatTimes, srcStride, dstGap, dstFracGap;
};

struct LoadData2DParamsV2 {
    LoadData2DParamsV2(int64_t m0, int64_t k0, int64_t m, int64_t k, int64_t src, int64_t dst, bool transpose, int64_t)
        : mStartPosition(m0), kStartPosition(k0), mStep(m), kStep(k), srcStride(src), dstStride(dst), ifTranspose(transpose) {}
    int64_t mStartPosition, kStartPosition, mStep, kStep, srcStride, dstStride;
    bool ifTranspose;
};

struct FeatureMapLoad {
    int64_t l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
    bool is_matrix, enTranspose;  // A matrix has no padding, and a filter of 1x1 that moves by 1.
};

template <typename T> struct LoadData3DParamsV2 : FeatureMapLoad {
    LoadData3DParamsV2(const uint8_t (&pad)[4], int64_t h, int64_t w, int64_t channels, int64_t k, int64_t m, int64_t k0,
                       int64_t m0, int sw, int sh, int fw, int fh, int dw, int dh, bool transpose, bool small, T)
        : FeatureMapLoad{h, w, channels, k, m, k0, m0,
                         !(pad[0] | pad[1] | pad[2] | pad[3] | small) && sw * sh * fw * fh * dw * dh == 1, transpose} {}
};

struct MmadParams {
    MmadParams(int64_t m, int64_t n, int64_t k, int64_t flag, bool source, bool zero)
        : m(m), n(n), k(k), unitFlag(flag), cmatrixSource(source), cmatrixInitVal(zero) {}
    int64_t m, n, k, unitFlag;
    bool cmatrixSource, cmatrixInitVal, disableGemv = false;
};

enum class CO2Layout { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeFields {
    int64_t nSize, mSize, srcStride, dstStride;
    bool reluEn = false, isChannelSplit = false;
    QuantMode_t quantPre = QuantMode_t::NoQuant;
    uint64_t deqScalar = 0;
    int64_t unitFlag = 0, dualDstCtl = 0, subBlockId = 0;
};

struct FixpipeParamsV220 : FixpipeFields {
    FixpipeParamsV220(int64_t n, int64_t m, int64_t src, int64_t dst, bool relu) : FixpipeFields{n, m, src, dst, relu} {}
};

struct DataCopyCO12DstParams : FixpipeFields {
    DataCopyCO12DstParams(int64_t n, int64_t m, int64_t dst, int64_t src, QuantMode_t mode, bool relu, bool split, bool nd)
        : FixpipeFields{n, m, src, dst, relu, split, mode}, nz2ndEn(nd) {}
    bool nz2ndEn;
};

}  // namespace AscendC

namespace host_model {

// Where a copy from L0C goes.
struct Destination {
    Destination(const Local& tensor, bool to_ub = false) : type(tensor.type), is_local(true), is_in_ub(to_ub), local(tensor) {}
    Destination(const Global& tensor, bool = false) : type(tensor.type), global(tensor) {}
    Type type;
    bool is_local = false, is_in_ub = false;
    Local local{};
    Global global{};
};
enum class AccCopy { Fixpipe220, Fixpipe3510, DataCopy };

void LoadIntoBoxes(const Local& dst, const Global& src, const AscendC::Nd2NzParams& shape, bool by_columns);
void CopyLocal(const Local& dst, const Local& src, const AscendC::DataCopyParams& shape);
void CopyFromL1(const Global& dst, const Local& src, const AscendC::DataCopyParams& shape);
void FillL1(const Local& dst, const AscendC::DataCopyParams& shape, Bits value);
void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2DParams& shape);
void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2dTransposeParams& shape);
void MoveBoxes(const Local& dst, const Local& src, const AscendC::LoadData2DParamsV2& shape);
void MoveBoxes(const Local& dst, const Local& src, const AscendC::FeatureMapLoad& shape);
void Multiply(const Local& dst, const Local& left, const Local& right, const Local* bias, const AscendC::MmadParams& shape);
void CopyFromAcc(AccCopy call, const Destination& dst, const Local& src, const AscendC::FixpipeFields& shape, bool in_rows);
void SetScales(const Local& words);

}  // namespace host_model

namespace AscendC {

template <typename T> void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& shape) {
    host_model::LoadIntoBoxes(dst.raw, src.raw, shape, false);
}

template <typename T, typename U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& shape) {
    host_model::CopyLocal(dst.raw, src.raw, shape);
}

template <typename T> void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& shape) {
    host_model::CopyFromL1(dst.raw, src.raw, shape);
}

template <typename T> void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params) {
    host_model::FillL1(dst.raw, params.shape, host_model::ToBits(params.initValue));
}

template <typename T, typename Params> void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params& shape) {
    host_model::MoveBoxes(dst.raw, src.raw, shape);
}

template <typename T> void LoadData(const LocalTensor<T>&, const LocalTensor<T>&, const LoadData2dTransposeParams&) = delete;

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& shape) {
    host_model::MoveBoxes(dst.raw, src.raw, shape);
}

template <typename T, typename U>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<U>& right, const MmadParams& shape) {
    host_model::Multiply(dst.raw, left.raw, right.raw, nullptr, shape);
}

template <typename T, typename U>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<U>& right, const LocalTensor<T>& bias,
          const MmadParams& shape) {
    host_model::Multiply(dst.raw, left.raw, right.raw, &bias.raw, shape);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Tensor>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& shape) {
    host_model::CopyFromAcc(host_model::AccCopy::Fixpipe220, dst.raw, src.raw, shape, config.format == CO2Layout::ROW_MAJOR);
}

template <typename Tensor, typename U> void DataCopy(const Tensor& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& shape) {
    host_model::CopyFromAcc(host_model::AccCopy::DataCopy, dst.raw, src.raw, shape, shape.nz2ndEn);
}

inline void SetFixPipeConfig(const LocalTensor<uint64_t>& words) { host_model::SetScales(words.raw); }
void SetFixpipeNz2ndFlag(int64_t count, int64_t src_stride, int64_t dst_stride);

#if __NPU_ARCH__ == 3510
struct Dn2NzParams {
    template <typename... Fields> Dn2NzParams(Fields... fields) : shape(fields...) {}
    Nd2NzParams shape;
};

template <typename T> void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& params) {
    host_model::LoadIntoBoxes(dst.raw, src.raw, params.shape, true);
}

template <CO2Layout> struct FixpipeParamsArch3510 : FixpipeFields {
    FixpipeParamsArch3510(int64_t n, int64_t m, int64_t src, int64_t dst) : FixpipeFields{n, m, src, dst} {}
};

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Tensor>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsArch3510<config.format>& shape) {
    host_model::CopyFromAcc(host_model::AccCopy::Fixpipe3510, {dst.raw, config.isToUB}, src.raw, shape,
                            config.format == CO2Layout::ROW_MAJOR);
}
#endif

}  // namespace AscendC
