// The calls of the vector pipe, each in its count form and its repeat form.
#pragma once

#include "tensors.h"

namespace host_model {

enum class Op {
    Add, Sub, Mul, Div, Max, Min, And, Or, ShiftLeftBy, ShiftRightBy,
    Adds, Muls, Maxs, Mins, LeakyRelu, ShiftLeft, ShiftRight,
    Exp, Ln, Sqrt, Abs, Relu, Not, Copy, Duplicate, Cast,
    Compare, CompareScalar, Select, SelectScalar,
    Brcb, WholeReduceSum, WholeReduceMax, WholeReduceMin,
};

// How A5 computes Exp, Ln, Sqrt and Div.
enum class Precision { Flushing, OneUlp, ZeroUlp };

// The lanes that take part in each repeat: the first few, or those whose bit is set.
struct Mask {
    Mask(int64_t lanes) : lanes(lanes) {}
    Mask(const uint64_t (&words)[2]) : is_bitwise(true), words{words[0], words[1]} {}
    int64_t lanes = 0;
    bool is_bitwise = false;
    uint64_t words[2] = {};
};

// Strides in blocks, for the destination and then each source.
struct Strides {
    int64_t block[3], repeat[3];
};

struct Extent {
    Extent(int64_t count) : is_count(true), count(count) {}
    Extent(Mask mask, int64_t repeats, Strides strides) : mask(mask), repeats(repeats), strides(strides) {}
    bool is_count = false;
    int64_t count = 0;
    Mask mask = 0;
    int64_t repeats = 0;
    Strides strides{};
};

struct Call {
    Op op;
    Extent extent;
    const Local* dst;
    const Local* src0 = nullptr;
    const Local* src1 = nullptr;
    Bits scalar = 0;
    int mode = 0;  // A RoundMode, CMPMODE, SELMODE, ReduceOrder or Precision.
    const Local* selector = nullptr;
};

void Execute(const Call& call);

}  // namespace host_model

namespace AscendC {

struct BinaryRepeatParams : host_model::Strides {
    BinaryRepeatParams(int64_t dstBlk, int64_t src0Blk, int64_t src1Blk, int64_t dstRep, int64_t src0Rep, int64_t src1Rep)
        : Strides{{dstBlk, src0Blk, src1Blk}, {dstRep, src0Rep, src1Rep}} {}
};

#define HOST_MODEL_UNARY_PARAMS(Name)                                                                                  \
    struct Name : host_model::Strides {                                                                                \
        Name(int64_t dstBlk, int64_t srcBlk, int64_t dstRep, int64_t srcRep)                                           \
            : Strides{{dstBlk, srcBlk}, {dstRep, srcRep}} {}                                                           \
    };
HOST_MODEL_UNARY_PARAMS(UnaryRepeatParams)
HOST_MODEL_UNARY_PARAMS(CopyRepeatParams)

struct BrcbRepeatParams : host_model::Strides {
    BrcbRepeatParams(int64_t dstBlk, int64_t dstRep) : Strides{{dstBlk}, {dstRep}} {}
};

#define HOST_MODEL_LIST(...) __VA_ARGS__

// Defines both forms of a call. The trailing arguments are the fields of `Call` from `dst` on.
#define HOST_MODEL_CALL(Name, op, Params, header, parameters, ...)                                                     \
    template <HOST_MODEL_LIST header> void Name(HOST_MODEL_LIST parameters, int64_t count) {                           \
        host_model::Execute({host_model::Op::op, count, __VA_ARGS__});                                                 \
    }                                                                                                                  \
    template <HOST_MODEL_LIST header>                                                                                  \
    void Name(HOST_MODEL_LIST parameters, host_model::Mask mask, int64_t repeats, const Params& strides) {             \
        host_model::Execute({host_model::Op::op, {mask, repeats, strides}, __VA_ARGS__});                              \
    }

#define HOST_MODEL_ONE_SOURCE const LocalTensor<T>&dst, const LocalTensor<T>&src
#define HOST_MODEL_TWO_SOURCES const LocalTensor<T>&dst, const LocalTensor<T>&src0, const LocalTensor<T>&src1

#define HOST_MODEL_UNARY(Name) \
    HOST_MODEL_CALL(Name, Name, UnaryRepeatParams, (typename T), (HOST_MODEL_ONE_SOURCE), &dst.raw, &src.raw)
#define HOST_MODEL_BINARY(Name)                                                                                        \
    HOST_MODEL_CALL(Name, Name, BinaryRepeatParams, (typename T), (HOST_MODEL_TWO_SOURCES), &dst.raw, &src0.raw, &src1.raw)
// The scalar deduces T as well, so one of another type does not compile.
#define HOST_MODEL_WITH_SCALAR(Name)                                                                                   \
    HOST_MODEL_CALL(Name, Name, UnaryRepeatParams, (typename T), (HOST_MODEL_ONE_SOURCE, T scalar), &dst.raw, &src.raw, \
                    nullptr, host_model::ToBits(scalar))

HOST_MODEL_BINARY(Add)
HOST_MODEL_BINARY(Sub)
HOST_MODEL_BINARY(Mul)
HOST_MODEL_BINARY(Div)
HOST_MODEL_BINARY(Max)
HOST_MODEL_BINARY(Min)
HOST_MODEL_BINARY(And)
HOST_MODEL_BINARY(Or)
HOST_MODEL_WITH_SCALAR(Adds)
HOST_MODEL_WITH_SCALAR(Muls)
HOST_MODEL_WITH_SCALAR(Maxs)
HOST_MODEL_WITH_SCALAR(Mins)
HOST_MODEL_WITH_SCALAR(LeakyRelu)
HOST_MODEL_WITH_SCALAR(ShiftLeft)
HOST_MODEL_WITH_SCALAR(ShiftRight)
HOST_MODEL_UNARY(Exp)
HOST_MODEL_UNARY(Ln)
HOST_MODEL_UNARY(Sqrt)
HOST_MODEL_UNARY(Abs)
HOST_MODEL_UNARY(Relu)
HOST_MODEL_UNARY(Not)

HOST_MODEL_CALL(Copy, Copy, CopyRepeatParams, (typename T), (HOST_MODEL_ONE_SOURCE), &dst.raw, &src.raw)
HOST_MODEL_CALL(Cast, Cast, UnaryRepeatParams, (typename T, typename U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode),
                &dst.raw, &src.raw, nullptr, 0, int(mode))
HOST_MODEL_CALL(Compare, Compare, BinaryRepeatParams, (typename T),
                (const LocalTensor<uint8_t>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode),
                &dst.raw, &src0.raw, &src1.raw, 0, int(mode))
HOST_MODEL_CALL(CompareScalar, CompareScalar, UnaryRepeatParams, (typename T),
                (const LocalTensor<uint8_t>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode),
                &dst.raw, &src.raw, nullptr, host_model::ToBits(scalar), int(mode))
HOST_MODEL_CALL(Select, Select, BinaryRepeatParams, (typename T, typename U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
                 const LocalTensor<T>& src1, SELMODE mode),
                &dst.raw, &src0.raw, &src1.raw, 0, int(mode), &bits.raw)
HOST_MODEL_CALL(Select, SelectScalar, BinaryRepeatParams, (typename T, typename U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src, T scalar, SELMODE mode),
                &dst.raw, &src.raw, nullptr, host_model::ToBits(scalar), int(mode), &bits.raw)

template <typename T> void Duplicate(const LocalTensor<T>& dst, T scalar, int64_t count) {
    host_model::Execute({host_model::Op::Duplicate, count, &dst.raw, nullptr, nullptr, host_model::ToBits(scalar)});
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, T scalar, host_model::Mask mask, int64_t repeats, int64_t dstBlk, int64_t dstRep) {
    const host_model::Extent extent(mask, repeats, {{dstBlk}, {dstRep}});
    host_model::Execute({host_model::Op::Duplicate, extent, &dst.raw, nullptr, nullptr, host_model::ToBits(scalar)});
}

template <typename T> void Brcb(HOST_MODEL_ONE_SOURCE, int64_t repeats, const BrcbRepeatParams& strides) {
    host_model::Execute({host_model::Op::Brcb, {8, repeats, strides}, &dst.raw, &src.raw});
}

#define HOST_MODEL_REDUCE(Name, default_order)                                                                         \
    template <typename T>                                                                                              \
    void Name(HOST_MODEL_ONE_SOURCE, int64_t mask, int64_t repeats, int64_t dstRep, int64_t srcBlk, int64_t srcRep,    \
              ReduceOrder order = ReduceOrder::default_order) {                                                        \
        const host_model::Extent extent(mask, repeats, {{1, srcBlk}, {dstRep, srcRep}});                               \
        host_model::Execute({host_model::Op::Name, extent, &dst.raw, &src.raw, nullptr, 0, int(order)});               \
    }
HOST_MODEL_REDUCE(WholeReduceSum, ORDER_ONLY_VALUE)
HOST_MODEL_REDUCE(WholeReduceMax, ORDER_VALUE_INDEX)
HOST_MODEL_REDUCE(WholeReduceMin, ORDER_VALUE_INDEX)

#if __NPU_ARCH__ == 3510

#define HOST_MODEL_SHIFT(Name)                                                                                         \
    template <typename T, typename U> void Name(HOST_MODEL_ONE_SOURCE, const LocalTensor<U>& bits, int64_t count) {    \
        host_model::Execute({host_model::Op::Name##By, count, &dst.raw, &src.raw, &bits.raw});                         \
    }
HOST_MODEL_SHIFT(ShiftLeft)
HOST_MODEL_SHIFT(ShiftRight)

enum class ExpAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE };
enum class LnAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE };
enum class SqrtAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE };
enum class DivAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE };

#define HOST_MODEL_CONFIGURED(Name, Params, parameters, ...)                                                           \
    struct Name##Config {                                                                                              \
        Name##Algo algo;                                                                                               \
    };                                                                                                                 \
    template <typename T, const Name##Config& config> void Name(HOST_MODEL_LIST parameters, int64_t count) {           \
        host_model::Execute({host_model::Op::Name, count, __VA_ARGS__, 0, int(config.algo)});                          \
    }                                                                                                                  \
    template <typename T, bool sets_mask, const Name##Config& config>                                                  \
    void Name(HOST_MODEL_LIST parameters, host_model::Mask mask, int64_t repeats, const Params& strides) {             \
        static_assert(sets_mask, "a mask that is set beforehand is not modelled");                                     \
        host_model::Execute({host_model::Op::Name, {mask, repeats, strides}, __VA_ARGS__, 0, int(config.algo)});       \
    }
HOST_MODEL_CONFIGURED(Exp, UnaryRepeatParams, (HOST_MODEL_ONE_SOURCE), &dst.raw, &src.raw, nullptr)
HOST_MODEL_CONFIGURED(Ln, UnaryRepeatParams, (HOST_MODEL_ONE_SOURCE), &dst.raw, &src.raw, nullptr)
HOST_MODEL_CONFIGURED(Sqrt, UnaryRepeatParams, (HOST_MODEL_ONE_SOURCE), &dst.raw, &src.raw, nullptr)
HOST_MODEL_CONFIGURED(Div, BinaryRepeatParams, (HOST_MODEL_TWO_SOURCES), &dst.raw, &src0.raw, &src1.raw)

#endif

}  // namespace AscendC
