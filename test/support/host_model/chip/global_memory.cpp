// Copies to and from global memory, the scalar pipe's cache of it, and the order in which cores may touch it.
#include "core.h"
#include "model/system.h"

namespace host_model {
namespace {

constexpr uintptr_t kLine = 64;

struct Buffer {
    uintptr_t start, end;
};

enum class Use { Read, Write, Combine };

struct Access {
    uintptr_t start, end;
    Use use;
    int64_t block;
    int lane;
    Time time;
};
constexpr uintptr_t kPage = 512;

std::vector<Buffer> buffers;
// The block and the core that have written each line through a cache.
std::unordered_map<uintptr_t, std::pair<int64_t, int>> line_writers;
std::unordered_map<uintptr_t, std::vector<Access>> history;  // By page, in a __mix__ kernel.

bool Precedes(const Access& earlier, const Access& later) {
    const size_t number = earlier.lane / kPipes;
    if (number >= resident.size() || resident[number]->block != earlier.block) return false;
    return earlier.lane / kPipes == later.lane / kPipes || core->finished[core->current_pipe].At(earlier.lane) >= earlier.time;
}

void Record(std::vector<Access>& page, const Access& access) {
    for (const Access& earlier : page) {
        const bool conflicts = earlier.use != access.use || access.use == Use::Write;
        if (conflicts && earlier.start < access.end && access.start < earlier.end && !Precedes(earlier, access)) {
            Fault("race: it %s global memory that a core of block %ld may still be %s", access.use == Use::Read ? "reads" : "writes",
                  earlier.block, earlier.use == Use::Read ? "reading" : "writing");
        }
    }
    // A pipe's signals come after all its earlier calls, so its latest access to some bytes stands for the others.
    for (Access& earlier : page) {
        if (earlier.block != access.block || earlier.lane != access.lane || earlier.use != access.use) continue;
        if (earlier.time == access.time && earlier.end == access.start) return void(earlier.end = access.end);
        if (earlier.start == access.start && earlier.end <= access.end) return void(earlier = access);
    }
    page.push_back(access);
}

uint8_t* Reach(uintptr_t address, int64_t bytes, Use use) {
    const uintptr_t end = address + bytes;
    bool is_inside = buffers.empty();
    for (const Buffer& buffer : buffers) is_inside |= buffer.start <= address && end <= buffer.end;
    if (!is_inside) Fault("%ld bytes of global memory are outside every argument", bytes);
    for (uintptr_t page = address / kPage; launch.is_mix && page * kPage < end; ++page) {
        Record(history[page], {address, end, use, core->block, core->Lane(core->current_pipe), now});
    }
    return reinterpret_cast<uint8_t*>(address);
}

void Bypass(uintptr_t address, int64_t bytes, bool writes) {
    for (Core* each : resident) {
        for (uintptr_t byte = address; !each->cache.empty() && byte < address + bytes; ++byte) {
            const auto line = each->cache.find(byte / kLine);
            if (line == each->cache.end()) continue;
            if (line->second.is_dirty) Fault("the scalar cache holds newer data for this memory");
            if (writes) line->second.stale |= uint64_t(1) << byte % kLine;
        }
    }
}

// Whether there is anything to copy.
bool CheckCopy(const Local& tensor, const AscendC::DataCopyExtParams& shape, int64_t local_gap, int64_t global_gap,
               int64_t least_global_gap) {
    if (MemoryOf(tensor.position) != UB) Fault("the local tensor is not in the unified buffer");
    if (!is_a5 && tensor.position == AscendC::TPosition::VECCALC) Fault("A2 and A3 copy only VECIN and VECOUT");
    CheckAligned("the local tensor", tensor);
    CheckRange("blockCount", shape.blockCount, 0, 4095);
    CheckRange("blockLen", shape.blockLen, 0, 2097151);
    if (shape.blockLen % SizeOf(tensor.type)) Fault("blockLen %ld is not a whole number of elements", shape.blockLen);
    CheckRange("the local gap", local_gap, 0, is_a5 ? 65535 : UINT32_MAX);
    CheckRange("the global gap", global_gap, least_global_gap, is_a5 ? (int64_t(1) << 40) - 1 : UINT32_MAX);
    return shape.blockCount > 0 && shape.blockLen > 0;
}

uintptr_t AddressOf(const Global& tensor, int64_t index) { return tensor.address + index * SizeOf(tensor.type); }

}  // namespace

const uint8_t* ReadGlobal(uintptr_t address, int64_t bytes) {
    Bypass(address, bytes, false);
    return Reach(address, bytes, Use::Read);
}

void WriteGlobal(uintptr_t address, Type type, const uint8_t* from, int64_t bytes) {
    if (core->is_atomic && core->atomic_type != type) Fault("the atomic mode was set up for %s", NameOf(core->atomic_type));
    uint8_t* to = Reach(address, bytes, core->is_atomic ? Use::Combine : Use::Write);
    Bypass(address, bytes, true);
    for (int64_t at = 0; at < bytes; at += SizeOf(type)) {
        const Bits value = Fetch(from + at, type);
        Put(to + at, type, core->is_atomic ? Compute(core->atomic_op, type, Fetch(to + at, type), value, 0) : value);
    }
}

void Load(const Local& dst, const Global& src, const AscendC::DataCopyExtParams& shape, const Padding& padding) {
    Issue("DataCopyPad", PIPE_MTE2);
    const int64_t size = SizeOf(dst.type);
    CheckRange("leftPadding", padding.left, 0, kBlock / size);
    CheckRange("rightPadding", padding.right, 0, kBlock / size);
    if (size == 8 && padding.value != 0) Fault("the padding of a 64-bit type must be 0");
    if (!CheckCopy(dst, shape, shape.dstStride, shape.srcStride, is_a5 ? -shape.blockLen : 0)) return;

    const int64_t written = RoundUp((padding.left + padding.right) * size + shape.blockLen, kBlock);
    for (int64_t row = 0; row < shape.blockCount; ++row) {
        const uintptr_t address = src.address + row * (shape.blockLen + shape.srcStride);
        const uint8_t* from = ReadGlobal(address, shape.blockLen);
        uint8_t* to = Write(dst, dst.start + row * (written + shape.dstStride * kBlock), written);
        const bool is_padded = padding.left > 0 || padding.right > 0;
        const Bits filler = !is_padded ? Fetch(from, dst.type) : padding.has_value ? padding.value : ~Bits(0);
        for (int64_t at = 0; at < written; at += size) Put(to + at, dst.type, filler);
        memcpy(to + padding.left * size, from, shape.blockLen);
    }
}

void Store(const Global& dst, const Local& src, const AscendC::DataCopyExtParams& shape) {
    Issue("DataCopyPad", PIPE_MTE3);
    if (!CheckCopy(src, shape, shape.srcStride, shape.dstStride, 0)) return;

    const int64_t pitch = RoundUp(shape.blockLen, kBlock) + shape.srcStride * kBlock;
    for (int64_t row = 0; row < shape.blockCount; ++row) {
        const uintptr_t address = dst.address + row * (shape.blockLen + shape.dstStride);
        WriteGlobal(address, src.type, Read(src, src.start + row * pitch, shape.blockLen), shape.blockLen);
    }
}

void StartAtomic(Atomic kind, Type type) {
    Issue(kind == Atomic::Add ? "SetAtomicAdd" : kind == Atomic::Max ? "SetAtomicMax" : "SetAtomicMin", PIPE_S);
    core->atomic_op = kind == Atomic::Add ? Op::Add : kind == Atomic::Max ? Op::Max : Op::Min;
    if (!(Set(type) & Set(I8, I16, I32, F16, BF16, F32))) Fault("%s is not supported", NameOf(type));
    core->is_atomic = true;
    core->atomic_type = type;
}

Bits GetValue(const Global& tensor, int64_t index) {
    Issue("GlobalTensor::GetValue", PIPE_S);
    const uintptr_t address = AddressOf(tensor, index);
    const uint64_t bytes = ((uint64_t(1) << SizeOf(tensor.type)) - 1) << address % kLine;
    if (core->cache[address / kLine].stale & bytes) Fault("the scalar cache holds a stale copy of this element");
    return Fetch(Reach(address, SizeOf(tensor.type), Use::Read), tensor.type);
}

void SetValue(const Global& tensor, int64_t index, Bits value) {
    Issue("GlobalTensor::SetValue", PIPE_S);
    const uintptr_t address = AddressOf(tensor, index);
    const std::pair writer{core->block, core->number};
    const auto first = line_writers.emplace(address / kLine, writer).first->second;
    if (first != writer) Fault("two %s write one cache line", first.first == writer.first ? "cores" : "blocks");
    Line& line = core->cache[address / kLine];
    if (line.stale) Fault("writing this line back would undo a copy");
    line.is_dirty = true;
    Put(Reach(address, SizeOf(tensor.type), Use::Write), tensor.type, value);
}

void CleanAndInvalidate(const Global& tensor, bool whole_cache) {
    Issue("DataCacheCleanAndInvalid", PIPE_S);
    if (whole_cache) return core->cache.clear();
    core->cache.erase(tensor.address / kLine);
}

void ForgetGlobalAccesses() {
    line_writers.clear();
    history.clear();
}

void CheckGlobalAccessIsDone() {
    if (core->is_atomic) Fault("the atomic mode is still on");
    for (const auto& [number, line] : core->cache) {
        if (line.is_dirty) Fault("a line of the scalar cache was never written back");
    }
}

}  // namespace host_model

void AscendC::SetAtomicNone() { host_model::core->is_atomic = false; }

// While any buffer is declared, a kernel may touch no global memory outside the declared ones.
extern "C" void host_model_declare_buffer(uintptr_t start, uintptr_t bytes) {
    host_model::buffers.push_back({start, start + bytes});
}
extern "C" void host_model_forget_buffers() { host_model::buffers.clear(); }
