// A core's memories, and the order in which its pipes may touch them.
//
// Calls execute at once, in program order. To find what would go wrong on the chip, each gets a time, each byte
// remembers when each pipe last read and wrote it, and each pipe knows up to which time the others have finished.
#include "core.h"
#include "model/system.h"

namespace host_model {

Time now;

namespace {

const char* const kPipeNames[kPipes] = {"S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX"};
const char* const kMemoryNames[] = {"the unified buffer", "L1", "L0A", "L0B", "L0C", "the bias table", "the Fixpipe Buffer"};

bool HasPipe(int pipe, const Core& owner = *core) {
    return owner.kind == Kind::Cube ? pipe != PIPE_V : pipe < PIPE_MTE1 || pipe == PIPE_ALL;
}

int64_t Capacity(Memory memory) {
    const int64_t a2[] = {192, 512, 64, 64, 128, 1, 2}, a5[] = {256, 512, 64, 64, 256, 4, 4};
    return (is_a5 ? a5 : a2)[memory] * kKiB;
}

// Where a byte of a tensor's memory is in `Storage::bytes`.
int64_t IndexOf(const Local& tensor, int64_t address) {
    const int64_t starts[] = {0, 0, 512, 576, 640, 896, 900};
    return starts[MemoryOf(tensor.position)] * kKiB + address;
}

int64_t LibraryScratch() { return (is_a5 ? 248 : 184) * kKiB; }

void Drain() {
    Clock all;
    for (int pipe = 0; pipe < kPipes; ++pipe) all.Learn(Finished(pipe_t(pipe)));
    for (Clock& clock : core->finished) clock = all;
}

// On A5 the cube's FIX can write the unified buffers of its block, and their MTE3 can write its L1.
bool IsRemote(const Local& tensor) { return (MemoryOf(tensor.position) == UB) != (core->kind == Kind::Vector); }

Core& OwnerOf(const Local& tensor) {
    if (!IsRemote(tensor)) return *core;
    return *(core->kind == Kind::Cube ? PeerOf(Kind::Vector, tensor.sub_block) : PeerOf(Kind::Cube, 0));
}

int AgentFor(const Local& tensor) { return IsRemote(tensor) ? kPipes + core->sub_block : core->current_pipe; }

// The lane of one of the agents of `owner`, or -1 if there is no such agent.
int LaneOf(const Core& owner, int agent) {
    if (agent < kPipes) return HasPipe(agent, owner) ? owner.Lane(agent) : -1;
    if (!is_a5 || !launch.cubes || !launch.vectors) return -1;
    if (owner.kind == Kind::Cube) return PeerOf(Kind::Vector, agent - kPipes)->Lane(PIPE_MTE3);
    return agent == kPipes ? PeerOf(Kind::Cube, 0)->Lane(PIPE_FIX) : -1;
}

void CheckOrdered(const Time (&history)[kAgents][kCoreBytes], const Local& tensor, int64_t address, int64_t bytes,
                  const char* action, const char* earlier_action, bool is_chained = false) {
    const pipe_t pipe = core->current_pipe;
    const bool runs_in_order = is_chained || pipe == PIPE_S || (pipe == PIPE_V && is_a5);
    const Core& owner = OwnerOf(tensor);
    for (int agent = 0; agent < kAgents; ++agent) {
        const int lane = LaneOf(owner, agent);
        if (lane < 0 || (lane == core->Lane(pipe) && runs_in_order)) continue;
        const Time known = std::max(core->finished[pipe].At(lane), owner.start);
        const Time* times = history[agent] + IndexOf(tensor, address);
        unsigned races = 0;
        for (int64_t i = 0; i < bytes; ++i) races |= (times[i] > known) & (times[i] != now);
        if (races) {
            Fault("race: %s %s bytes at %ld that %s%s may still be %s", kPipeNames[pipe], action, address,
                  lane / kPipes == core->number ? "" : "another core's ", kPipeNames[lane % kPipes], earlier_action);
        }
    }
}

void Stamp(Time* times, int64_t bytes) {
    for (int64_t i = 0; i < bytes; ++i) times[i] = now;
}

bool IsStampedNow(const Time* times, int64_t bytes) {
    unsigned found = 0;
    for (int64_t i = 0; i < bytes; ++i) found |= times[i] == now;
    return found;
}

Flag& FlagOf(pipe_t source, pipe_t target, int64_t id) {
    CheckRange("the event id", id, 0, kEvents - 1);
    const bool has_scalar_side = source == PIPE_S || target == PIPE_S;
    if (!HasPipe(source) || !HasPipe(target) || (core->kind == Kind::Cube && has_scalar_side)) {
        Fault("this core has no event %s_%s", kPipeNames[source], kPipeNames[target]);
    }
    return core->flags[source][target][id];
}

}  // namespace

void Clock::Learn(int lane, Time time) {
    if (int(times.size()) <= lane) times.resize(lane + 1);
    times[lane] = std::max(times[lane], time);
}

void Clock::Learn(const Clock& other) {
    for (int lane = int(other.times.size()) - 1; lane >= 0; --lane) Learn(lane, other.times[lane]);
}

Clock Finished(pipe_t pipe) {
    Clock clock = core->finished[pipe];
    clock.Learn(core->Lane(pipe), now);
    return clock;
}

void Enter(const char* name, pipe_t pipe) {
    current_call = name;
    if (!core->is_initialised) Fault("InitSocState() must come first");
    if (!HasPipe(pipe)) Fault("this core has no pipe %s", kPipeNames[pipe]);
    core->is_drained = false;
    core->finished[pipe].Learn(core->finished[PIPE_S]);  // The scalar pipe issues every call, so what it has waited for is over.
}

Memory MemoryOf(AscendC::TPosition position) {
    const Memory memories[] = {UB, UB, UB, L1, L1, L1, L0A, L0B, L0C, BiasTable, FixpipeBuffer};
    return memories[int(position)];
}

void FillMemories() {
    memset(core->storage->bytes, 0xFF, core->kind == Kind::Cube ? kCoreBytes : Capacity(UB));  // A NaN in every float type.
}

void CheckPipesAreIdle() {
    for (int source = 0; source < kPipes; ++source) {
        for (int target = 0; target < kPipes; ++target) {
            for (int id = 0; id < kEvents; ++id) {
                if (core->flags[source][target][id].is_set) {
                    Fault("flag %s_%s %d is still set", kPipeNames[source], kPipeNames[target], id);
                }
            }
        }
    }
    if (!core->is_drained) Fault("PipeBarrier<PIPE_ALL>() must come last");
}

void Issue(const char* name, pipe_t pipe) {
    Enter(name, pipe);
    core->current_pipe = pipe;
    ++now;
}

void Signal(pipe_t source, pipe_t target, int64_t id) {
    Enter("SetFlag", source);
    Flag& flag = FlagOf(source, target, id);
    if (flag.is_set) Fault("flag %s_%s %ld is already set", kPipeNames[source], kPipeNames[target], id);
    flag.is_set = true;
    flag.finished = Finished(source);
}

void Await(pipe_t source, pipe_t target, int64_t id) {
    Enter("WaitFlag", target);
    Flag& flag = FlagOf(source, target, id);
    if (!flag.is_set) Fault("nothing has set flag %s_%s %ld", kPipeNames[source], kPipeNames[target], id);
    flag.is_set = false;
    core->finished[target].Learn(flag.finished);
}

void Barrier(pipe_t pipe) {
    Enter("PipeBarrier", PIPE_S);
    if (pipe == PIPE_S) Fault("PIPE_S has no barrier");
    if (!HasPipe(pipe)) Fault("this core has no pipe %s", kPipeNames[pipe]);
    core->is_drained = pipe == PIPE_ALL;
    if (core->is_drained) return Drain();
    core->finished[pipe].Learn(core->Lane(pipe), now);
}

void CheckBounds(const Local& tensor, int64_t address, int64_t bytes) {
    if (address < tensor.start || address + bytes > tensor.end) {
        Fault("bytes [%ld, %ld) are outside the tensor at [%ld, %ld)", address, address + bytes, tensor.start, tensor.end);
    }
}

void CheckAligned(const char* what, const Local& tensor) {
    if (tensor.start % kBlock) Fault("%s at %ld is not aligned to 32 bytes", what, tensor.start);
}

void CheckPlace(const char* what, const Local& tensor, Memory memory, int64_t alignment) {
    if (MemoryOf(tensor.position) != memory) Fault("%s is not in %s", what, kMemoryNames[memory]);
    if (tensor.start % alignment) Fault("%s at %ld is not aligned to %ld bytes", what, tensor.start, alignment);
}

uint8_t* Read(const Local& tensor, int64_t address, int64_t bytes) {
    CheckBounds(tensor, address, bytes);
    if (IsRemote(tensor)) Fault("this core cannot read %s", kMemoryNames[MemoryOf(tensor.position)]);
    CheckOrdered(core->storage->last_written, tensor, address, bytes, "reads", "writing");
    Stamp(core->storage->last_read[core->current_pipe] + IndexOf(tensor, address), bytes);
    return core->storage->bytes + IndexOf(tensor, address);
}

static uint8_t* Overwrite(const Local& tensor, int64_t address, int64_t bytes, bool is_chained) {
    CheckBounds(tensor, address, bytes);
    if (is_a5 && MemoryOf(tensor.position) == UB && address + bytes > LibraryScratch()) {
        Fault("bytes [%ld, %ld) are past 248 KiB, where the compiler spills registers", address, address + bytes);
    }
    if (IsRemote(tensor) && core->current_pipe != (core->kind == Kind::Cube ? PIPE_FIX : PIPE_MTE3)) {
        Fault("%s cannot write %s of another core", kPipeNames[core->current_pipe], kMemoryNames[MemoryOf(tensor.position)]);
    }
    Storage& storage = *OwnerOf(tensor).storage;
    CheckOrdered(storage.last_written, tensor, address, bytes, "writes", "writing", is_chained);
    CheckOrdered(storage.last_read, tensor, address, bytes, "writes", "reading");
    Stamp(storage.last_written[AgentFor(tensor)] + IndexOf(tensor, address), bytes);
    return storage.bytes + IndexOf(tensor, address);
}

uint8_t* Write(const Local& tensor, int64_t address, int64_t bytes) { return Overwrite(tensor, address, bytes, false); }
uint8_t* Accumulate(const Local& tensor, int64_t bytes, bool is_large) { return Overwrite(tensor, tensor.start, bytes, is_large); }

uint8_t* WriteOnce(const Local& tensor, int64_t address, int64_t bytes) {
    CheckBounds(tensor, address, bytes);
    if (IsStampedNow(OwnerOf(tensor).storage->last_written[AgentFor(tensor)] + IndexOf(tensor, address), bytes)) Fault("it writes the bytes at %ld twice", address);
    return Write(tensor, address, bytes);
}

void PassUnitFlags(int64_t address, int64_t bytes, int64_t flag) {
    if (flag == 0) return;
    const pipe_t pipe = core->current_pipe, other = pipe == PIPE_M ? PIPE_FIX : PIPE_M;
    const int64_t sums = 2 * kFractal;  // A copy takes whole fractals of sums, whatever its last rows are.
    for (int64_t unit = address / sums * 2; unit * kFractal < RoundUp(address + bytes, sums); ++unit) {
        if (core->is_full[unit] != (pipe == PIPE_FIX)) Fault("deadlock: it waits for the unit flag at %ld", unit * kFractal);
        core->is_full[unit] ^= flag == 3;
    }
    core->finished[pipe].Learn(core->Lane(other), core->last_flagged[other]);
    core->last_flagged[pipe] = now;
}

bool WasWrittenByThisCall(int64_t address, int64_t bytes) {
    return IsStampedNow(core->storage->last_written[core->current_pipe] + address, bytes);
}

// The reference reserves 8 KiB for such calls. The library's source keeps a scalar or a mask at its very start.
void ClobberLibraryScratch() { memset(core->storage->bytes + LibraryScratch(), 0xFF, 128); }

Local MakeLocal(Type type, AscendC::TPosition position, int64_t address, int64_t elements) {
    current_call = "LocalTensor";
    const Memory memory = MemoryOf(position);
    const bool is_shared = is_a5 && launch.cubes && launch.vectors && (memory == UB || memory == L1);
    if ((memory == UB) != (core->kind == Kind::Vector) && !is_shared) Fault("this core cannot reach %s", kMemoryNames[memory]);
    const int64_t capacity = Capacity(memory);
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

void AscendC::InitSocState() { host_model::core->is_initialised = true; }
