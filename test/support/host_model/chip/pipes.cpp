// The unified buffer, and the order in which the pipes may touch it.
//
// Calls execute at once, in program order. To find what would go wrong on the chip, each gets a time, each byte
// remembers when each pipe last read and wrote it, and each pipe knows up to which time the others have finished.
#include "core.h"
#include "model/system.h"

namespace host_model {

extern const char* current_call;
uint8_t ub[256 * kKiB];

namespace {

using Time = uint32_t;
constexpr int kPipes = 4, kEvents = 6;
const char* const kPipeNames[kPipes] = {"S", "V", "MTE2", "MTE3"};

struct Flag {
    bool is_set;
    Time finished[kPipes];
};

Time now;
pipe_t current_pipe;
Time finished[kPipes][kPipes];  // [p][q]: the next call on p starts after the calls on q up to this time.
Time last_read[kPipes][sizeof ub], last_written[kPipes][sizeof ub];
Flag flags[kPipes][kPipes][kEvents];
bool is_initialised, is_drained;

int64_t LibraryScratch() { return (is_a5 ? 248 : 184) * kKiB; }

void Learn(pipe_t pipe, const Time (&times)[kPipes]) {
    for (int other = 0; other < kPipes; ++other) {
        if (times[other] > finished[pipe][other]) finished[pipe][other] = times[other];
    }
}

void Drain() {
    for (auto& row : finished) {
        for (Time& time : row) time = now;
    }
}

void Enter(const char* name, pipe_t pipe) {
    current_call = name;
    if (!is_initialised) Fault("InitSocState() must come first");
    is_drained = false;
    Learn(pipe, finished[PIPE_S]);  // The scalar pipe issues every call, so what it has waited for is over.
}

void CheckOrdered(const Time (&history)[kPipes][sizeof ub], int64_t address, int64_t bytes, const char* action,
                  const char* earlier_action) {
    for (int other = 0; other < kPipes; ++other) {
        const bool runs_in_order = other == PIPE_S || (other == PIPE_V && is_a5);
        if (other == current_pipe && runs_in_order) continue;
        const Time known = finished[current_pipe][other];
        const Time* times = history[other] + address;
        unsigned races = 0;
        for (int64_t i = 0; i < bytes; ++i) races |= (times[i] > known) & (times[i] != now);
        if (races) {
            Fault("race: %s %s bytes at %ld that %s may still be %s", kPipeNames[current_pipe], action, address,
                  kPipeNames[other], earlier_action);
        }
    }
}

void Stamp(Time* times, int64_t bytes) {
    for (int64_t i = 0; i < bytes; ++i) times[i] = now;
}

Flag& FlagOf(pipe_t source, pipe_t target, int64_t id) {
    CheckRange("the event id", id, 0, kEvents - 1);
    return flags[source][target][id];
}

}  // namespace

void ResetPipes() {
    memset(ub, 0xFF, sizeof ub);  // A NaN in every float type.
    memset(flags, 0, sizeof flags);
    is_initialised = is_drained = false;
    Drain();
}

void CheckPipesAreIdle() {
    for (int source = 0; source < kPipes; ++source) {
        for (int target = 0; target < kPipes; ++target) {
            for (int id = 0; id < kEvents; ++id) {
                if (flags[source][target][id].is_set) {
                    Fault("flag %s_%s %d is still set", kPipeNames[source], kPipeNames[target], id);
                }
            }
        }
    }
    if (!is_drained) Fault("PipeBarrier<PIPE_ALL>() must come last");
}

void Issue(const char* name, pipe_t pipe) {
    Enter(name, pipe);
    current_pipe = pipe;
    ++now;
}

void Signal(pipe_t source, pipe_t target, int64_t id) {
    Enter("SetFlag", source);
    Flag& flag = FlagOf(source, target, id);
    if (flag.is_set) Fault("flag %s_%s %ld is already set", kPipeNames[source], kPipeNames[target], id);
    flag.is_set = true;
    memcpy(flag.finished, finished[source], sizeof flag.finished);
    flag.finished[source] = now;
}

void Await(pipe_t source, pipe_t target, int64_t id) {
    Enter("WaitFlag", target);
    Flag& flag = FlagOf(source, target, id);
    if (!flag.is_set) Fault("nothing has set flag %s_%s %ld", kPipeNames[source], kPipeNames[target], id);
    flag.is_set = false;
    Learn(target, flag.finished);
}

void Barrier(pipe_t pipe) {
    Enter("PipeBarrier", PIPE_S);
    if (pipe == PIPE_S) Fault("PIPE_S has no barrier");
    is_drained = pipe == PIPE_ALL;
    if (is_drained) return Drain();
    finished[pipe][pipe] = now;
}

void CheckBounds(const Local& tensor, int64_t address, int64_t bytes) {
    if (address < tensor.start || address + bytes > tensor.end) {
        Fault("bytes [%ld, %ld) are outside the tensor at [%ld, %ld)", address, address + bytes, tensor.start, tensor.end);
    }
}

void CheckAligned(const char* what, const Local& tensor) {
    if (tensor.start % kBlock) Fault("%s at %ld is not aligned to 32 bytes", what, tensor.start);
}

uint8_t* Read(const Local& tensor, int64_t address, int64_t bytes) {
    CheckBounds(tensor, address, bytes);
    CheckOrdered(last_written, address, bytes, "reads", "writing");
    Stamp(last_read[current_pipe] + address, bytes);
    return ub + address;
}

uint8_t* Write(const Local& tensor, int64_t address, int64_t bytes) {
    CheckBounds(tensor, address, bytes);
    if (is_a5 && address + bytes > LibraryScratch()) {
        Fault("bytes [%ld, %ld) are past 248 KiB, where the compiler spills registers", address, address + bytes);
    }
    CheckOrdered(last_written, address, bytes, "writes", "writing");
    CheckOrdered(last_read, address, bytes, "writes", "reading");
    Stamp(last_written[current_pipe] + address, bytes);
    return ub + address;
}

bool WasWrittenByThisCall(int64_t address, int64_t bytes) {
    unsigned found = 0;
    for (int64_t i = 0; i < bytes; ++i) found |= last_written[current_pipe][address + i] == now;
    return found;
}

// The reference reserves 8 KiB for such calls. The library's source keeps a scalar or a mask at its very start.
void ClobberLibraryScratch() { memset(ub + LibraryScratch(), 0xFF, 128); }

Local MakeLocal(Type type, AscendC::TPosition position, int64_t address, int64_t elements) {
    current_call = "LocalTensor";
    const int64_t capacity = LibraryScratch() + 8 * kKiB;
    CheckRange("the address", address, 0, capacity);
    CheckRange("the element count", elements, 1, (capacity - address) / SizeOf(type));
    const Local tensor{type, position, address, address + elements * SizeOf(type)};
    CheckAligned("the tensor", tensor);
    if (tensor.end % kBlock) Fault("%ld elements do not fill whole blocks", elements);
    return tensor;
}

Local Advance(Local tensor, int64_t elements) {
    current_call = "LocalTensor::operator[]";
    CheckRange("the offset", elements, 0, (tensor.end - tensor.start) / SizeOf(tensor.type));
    tensor.start += elements * SizeOf(tensor.type);
    return tensor;
}

Bits GetValue(const Local& tensor, int64_t index) {
    Issue("LocalTensor::GetValue", PIPE_S);
    return Fetch(Read(tensor, tensor.start + index * SizeOf(tensor.type), SizeOf(tensor.type)), tensor.type);
}

void SetValue(const Local& tensor, int64_t index, Bits value) {
    Issue("LocalTensor::SetValue", PIPE_S);
    Put(Write(tensor, tensor.start + index * SizeOf(tensor.type), SizeOf(tensor.type)), tensor.type, value);
}

}  // namespace host_model

void AscendC::InitSocState() { host_model::is_initialised = true; }
