// One vector core: its memory, its pipes and its control state.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/copies.h"
#include "model/vector.h"

namespace host_model {

constexpr int64_t kBlock = 32, kRepeat = 256, kKiB = 1024;

extern bool is_a5;
extern bool saturates;  // Whether results in f16 and bf16 turn infinity into the largest value, and NaN into 0.
extern uint8_t ub[256 * kKiB];

// Ends the kernel with a message, prefixed by the name of the call under way.
[[noreturn]] __attribute__((format(printf, 1, 2))) void Fault(const char* format, ...);
void CheckRange(const char* what, int64_t value, int64_t low, int64_t high);
void CheckAligned(const char* what, const Local& tensor);

// Starts a call on a pipe. The accesses that follow belong to it, and must be ordered after all that they conflict with.
void Issue(const char* name, pipe_t pipe);
void CheckBounds(const Local& tensor, int64_t address, int64_t bytes);
uint8_t* Read(const Local& tensor, int64_t address, int64_t bytes);
uint8_t* Write(const Local& tensor, int64_t address, int64_t bytes);
bool WasWrittenByThisCall(int64_t address, int64_t bytes);
void ClobberLibraryScratch();

void ResetPipes();
void CheckPipesAreIdle();
void ResetGlobalAccess(bool is_first_block);
void CheckGlobalAccessIsDone();

// Sets of types, as bit masks.
constexpr unsigned Set(Type type) { return 1u << type; }
template <typename... Types> constexpr unsigned Set(Type type, Types... rest) { return Set(type) | Set(rest...); }

constexpr int64_t SizeOf(Type type) { return type == F32 ? 4 : type >= F16 ? 2 : 1 << type / 2; }
constexpr bool IsFloat(Type type) { return type >= F16; }
constexpr bool IsSigned(Type type) { return type < F16 && type % 2 == 0; }
constexpr int64_t RoundUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }
const char* NameOf(Type type);

inline Bits Fetch(const uint8_t* from, Type type) {
    Bits bits = 0;
    for (int64_t i = 0; i < SizeOf(type); ++i) bits |= Bits(from[i]) << 8 * i;
    return bits;
}

inline void Put(uint8_t* to, Type type, Bits bits) {
    for (int64_t i = 0; i < SizeOf(type); ++i) to[i] = uint8_t(bits >> 8 * i);
}

// What one lane computes. `mode` is that of `Call`.
Bits Compute(Op op, Type type, Bits a, Bits b, int mode);
bool Holds(AscendC::CMPMODE mode, Type type, Bits a, Bits b);
// `Holds`, for the calls that order their operands. It faults on a NaN, and on zeros of both signs.
bool Outranks(AscendC::CMPMODE mode, Type type, Bits a, Bits b);
Bits Convert(Type to, Type from, Bits value, AscendC::RoundMode mode);

// Faults unless the vendor's reference allows the call's types, mode, counts and strides.
void CheckDocumented(const Call& call);
const char* NameOf(Op op);

}  // namespace host_model
