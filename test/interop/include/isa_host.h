// What PTO-ISA source needs to run on the host: a launch, and what the vendor's two host builds leave out.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>

// A failed PTO_ASSERT prints through this too.
namespace cce {
template <typename... Arguments> void printf(const char* format, Arguments... arguments) {
    if (!std::strstr(format, "[PTO][ASSERT]")) return void(std::printf(format, arguments...));
    char message[512];
    std::snprintf(message, sizeof message, format, arguments...);
    throw std::logic_error(message);
}
}  // namespace cce

#include <pto/pto-inst.hpp>

inline int64_t block_count;
inline std::string fault;
inline int64_t get_block_num() { return block_count; }
extern "C" const char* isa_host_fault() { return fault.c_str(); }

// libgcc 12 cannot round to bf16.
extern "C" __bf16 __truncsfbf2(float value) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    return __builtin_bit_cast(__bf16, uint16_t((value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16));
}
extern "C" __bf16 __truncdfbf2(double value) { return __truncsfbf2(float(value)); }

#ifdef __COSTMODEL
#include "a2a3_host.h"
#else
#include "simulator_mends.h"
#endif
#include "group_host.h"

namespace host_model {
// The shape is the blocks, the cube and vector cores of each, and whether they signal.
template <typename Kernel> void Launch(const int64_t (&shape)[4], const Kernel& kernel) {
    fault.clear();
    block_count = shape[0];
    const auto start = [] {
#ifdef __CPU_SIM
        pto::NPU_MEMORY_INIT(pto::NPUArch::ISA_HOST_ARCH);
        isa_host::core->vec = pto::NPUMemoryModel::Instance().GetUBBase();
        isa_host::core->mat = pto::NPUMemoryModel::Instance().GetL1Base();
#endif
    };
    isa_host::RunTogether(shape[0], shape[1], shape[2], start, kernel);
}
}  // namespace host_model

#ifdef __CPU_SIM
// The simulator gives each thread all memories. In a group, mat is the cube's, and the cube's vec is vector core 0's.
template <typename Tile> void AssignInGroup(Tile& tile, uint64_t address) {
    using namespace isa_host;
    const bool is_foreign = Tile::Loc == (core->is_cube ? pto::TileType::Vec : pto::TileType::Mat);
    if (!is_foreign || int64_t(cores.size()) == block_count) return pto::TASSIGN(tile, address);
    const uint64_t base = address < (1 << 20) ? uint64_t(core->is_cube ? Peer(0).vec : Peer(0).mat) : 0;
    tile.data() = reinterpret_cast<typename Tile::DType*>(base + address);
}
#define TASSIGN AssignInGroup
#endif
