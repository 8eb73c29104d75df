// Launching, synchronisation, control registers and the scalar cache.
#pragma once

#include "tensors.h"

namespace host_model {

enum class Kind { Vector, Cube };

struct LaunchShape {
    int64_t blocks;
    int cubes, vectors;  // The cores of each block.
    bool is_mix;
};

void RunBlocks(int arch, const LaunchShape& shape, void (*run)(const void*), const void* kernel);
void Signal(pipe_t source, pipe_t target, int64_t id);
void Await(pipe_t source, pipe_t target, int64_t id);
void Barrier(pipe_t pipe);
void SetCrossCore(int mode, pipe_t pipe, int64_t id);
void WaitCrossCore(int mode, pipe_t pipe, int64_t id);
void JoinAllCores(bool vectors_only);
bool IsCube();
void SetSaturation(bool on);
void CleanAndInvalidate(const Global& tensor, bool whole_cache);

// Stands for `kernel<<<blocks, 0, stream>>>(...)`.
template <typename Kernel> void Launch(const LaunchShape& shape, const Kernel& kernel) {
    RunBlocks(__NPU_ARCH__, shape, [](const void* call) { (*static_cast<const Kernel*>(call))(); }, &kernel);
}

}  // namespace host_model

namespace AscendC {

// The source pipe is the first digit, and the target the second.
enum class HardEvent {
    S_V = 0x01, S_MTE2 = 0x02, S_MTE3 = 0x03,
    V_S = 0x10, V_MTE2 = 0x12, V_MTE3 = 0x13,
    MTE2_S = 0x20, MTE2_V = 0x21, MTE2_MTE3 = 0x23,
    MTE3_S = 0x30, MTE3_V = 0x31, MTE3_MTE2 = 0x32,
    MTE2_MTE1 = 0x24, MTE2_M = 0x25, MTE2_FIX = 0x26, MTE3_MTE1 = 0x34,
    MTE1_MTE2 = 0x42, MTE1_MTE3 = 0x43, MTE1_M = 0x45, MTE1_FIX = 0x46,
    M_MTE2 = 0x52, M_MTE1 = 0x54, M_FIX = 0x56,
    FIX_MTE2 = 0x62, FIX_MTE1 = 0x64, FIX_M = 0x65,
};
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_OUT };
enum class MemDsbT { ALL, DDR, UB, SEQ };

void InitSocState();
void Trap();
int64_t GetBlockIdx();
int64_t GetBlockNum();
int64_t GetSubBlockIdx();
int64_t GetSubBlockNum();

template <HardEvent event> void SetFlag(int64_t id) {
    host_model::Signal(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id);
}

template <HardEvent event> void WaitFlag(int64_t id) {
    host_model::Await(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id);
}

template <pipe_t pipe> void PipeBarrier() { host_model::Barrier(pipe); }

template <int mode, pipe_t pipe> void CrossCoreSetFlag(int64_t id) { host_model::SetCrossCore(mode, pipe, id); }
template <int mode, pipe_t pipe> void CrossCoreWaitFlag(int64_t id) { host_model::WaitCrossCore(mode, pipe, id); }
template <bool isAIVOnly = true> void SyncAll() { host_model::JoinAllCores(isAIVOnly); }

// Accesses to global memory take effect at once here.
template <MemDsbT> void DataSyncBarrier() {}

template <int first, int last> void SetCtrlSpr(int64_t value) {
    static_assert(first == 48 && last == 48, "only the saturation switch is modelled");
    host_model::SetSaturation(value == 0);
}

template <typename T, CacheLine lines, DcciDst> void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) {
    host_model::CleanAndInvalidate(tensor.raw, lines == CacheLine::ENTIRE_DATA_CACHE);
}

}  // namespace AscendC
