// What PTO-ISA source needs to run on the host: a launch, and what the vendor's two host builds leave out.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

// A failed PTO_ASSERT prints through this.
namespace cce {
template <typename... Rest> void printf(const char* format, const char* message, Rest...) { throw std::logic_error(message); }
}  // namespace cce

#include <pto/pto-inst.hpp>

inline int64_t block_index, block_count;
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

namespace host_model {
template <typename Kernel> void Launch(const int64_t (&shape)[4], const Kernel& kernel) {
    const int64_t blocks = shape[0];
    fault.clear();
    block_count = blocks;
    try {
        for (block_index = 0; block_index < blocks; ++block_index) {
#ifdef __CPU_SIM
            pto::NPU_MEMORY_INIT(pto::NPUArch::ISA_HOST_ARCH);
            pto::cpu_sim::set_execution_context(block_index, 0);
#endif
            kernel();
        }
    } catch (const std::exception& error) {
        fault = error.what();
    }
}
}  // namespace host_model
