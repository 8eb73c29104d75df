// A core: its memories, its pipes and its control state.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <vector>

#include "model/copies.h"
#include "model/cube.h"
#include "model/system.h"
#include "model/vector.h"

namespace host_model {

constexpr int64_t kBlock = 32, kRepeat = 256, kFractal = 512, kKiB = 1024;

extern bool is_a5;
extern const char* current_call;

enum Memory { UB, L1, L0A, L0B, L0C, BiasTable, FixpipeBuffer };
Memory MemoryOf(AscendC::TPosition position);

using Time = uint32_t;
constexpr int kPipes = PIPE_ALL, kEvents = 6;
constexpr int64_t kCoreBytes = (512 + 64 + 64 + 256 + 4 + 4) * kKiB;  // A cube core's memories, end to end, at their largest.

// The pipes that may touch a core's memories: its own, and one of each of the cores that can write there.
constexpr int kAgents = kPipes + 2;
constexpr int64_t kCounters = 48;  // 16 flags between cores, and those of mode 4.

// For each pipe of each resident core, the time up to which its calls are known to have finished.
struct Clock {
    Time At(int lane) const { return lane < int(times.size()) ? times[lane] : 0; }
    void Learn(int lane, Time time);
    void Learn(const Clock& other);
    std::vector<Time> times;
};

struct Flag {
    bool is_set;
    Clock finished;
};

// One signal between cores.
struct Notice {
    int mode;
    Clock finished;
};

// The scalar cache holds no data here, only which bytes of a line a copy has changed behind its back.
struct Line {
    uint64_t stale = 0;
    bool is_dirty = false;
};

struct Storage {
    uint8_t bytes[kCoreBytes];
    Time last_read[kAgents][kCoreBytes], last_written[kAgents][kCoreBytes];
    char stack[1024 * kKiB];
};

// All that belongs to one core while it runs one block. Each call acts on `core`.
struct Core {
    int Lane(int pipe) const { return number * kPipes + pipe; }

    Kind kind;
    int number;  // Its position in `resident`.
    int64_t block, sub_block;
    Storage* storage;
    Time start;  // Any earlier history in its storage is that of another block.
    ucontext_t context;
    bool has_ended;
    const std::deque<Notice>* awaited;
    int64_t awaited_id;

    pipe_t current_pipe;
    Clock finished[kPipes];  // What the next call on each pipe starts after.
    Flag flags[kPipes][kPipes][kEvents];
    std::deque<Notice> sent[16], counters[kCounters];
    bool is_initialised, is_drained;
    // Whether results in f16 and bf16, and the cube's sums, turn infinity into the largest value, and NaN into 0.
    bool saturates = true;  // The reference gives both defaults. This is the one that a kernel has to switch off.
    // Unit flags: which parts of L0C are full, and the last call of each pipe that used them.
    bool is_full[256 * kKiB / kFractal];
    Time last_flagged[kPipes];
    Local scales;
    bool has_row_format;
    std::unordered_map<uintptr_t, Line> cache;
    bool is_atomic;
    Op atomic_op;
    Type atomic_type;
};
extern Core* core;
extern std::vector<Core*> resident;  // The cores that have started, block by block. They leave together.
extern LaunchShape launch;
extern Time now;  // It counts the calls of all cores.

// A core of the same block.
Core* PeerOf(Kind kind, int64_t sub_block);
// Lets the other cores run, until the counter of a flag has gone up.
void Suspend(int64_t id, const std::deque<Notice>& counter);

// Ends the kernel with a message, prefixed by the name of the call under way.
[[noreturn]] __attribute__((format(printf, 1, 2))) void Fault(const char* format, ...);
void CheckRange(const char* what, int64_t value, int64_t low, int64_t high);
void CheckAligned(const char* what, const Local& tensor);
void CheckPlace(const char* what, const Local& tensor, Memory memory, int64_t alignment);

// Begins any call that takes a place in a pipe's queue.
void Enter(const char* name, pipe_t pipe);
// What is over once the pipe's calls so far are.
Clock Finished(pipe_t pipe);
// Starts a call on a pipe. The accesses that follow belong to it, and must be ordered after all that they conflict with.
void Issue(const char* name, pipe_t pipe);
void CheckBounds(const Local& tensor, int64_t address, int64_t bytes);
uint8_t* Read(const Local& tensor, int64_t address, int64_t bytes);
uint8_t* Write(const Local& tensor, int64_t address, int64_t bytes);
// For a call whose own writes land in no fixed order, and so must not overlap.
uint8_t* WriteOnce(const Local& tensor, int64_t address, int64_t bytes);
// A product's access to its sums. The hardware orders a large one after earlier products.
uint8_t* Accumulate(const Local& tensor, int64_t bytes, bool is_large);
// Has a product wait until these bytes of L0C are empty, or a copy until they are full. A `flag` of 3 then turns them over.
void PassUnitFlags(int64_t address, int64_t bytes, int64_t flag);
bool WasWrittenByThisCall(int64_t address, int64_t bytes);  // Of the unified buffer.
void ClobberLibraryScratch();

const uint8_t* ReadGlobal(uintptr_t address, int64_t bytes);
// Stores elements, or combines them with what is there if the atomic mode is on.
void WriteGlobal(uintptr_t address, Type type, const uint8_t* from, int64_t bytes);

void FillMemories();
void CheckPipesAreIdle();
void CheckSignalsAreTaken();
void ForgetGlobalAccesses();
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
float FloatOf(Type type, Bits bits);
Bits Convert(Type to, Type from, Bits value, AscendC::RoundMode mode);

// Faults unless the vendor's reference allows the call's types, mode, counts and strides.
void CheckDocumented(const Call& call);
const char* NameOf(Op op);

}  // namespace host_model
