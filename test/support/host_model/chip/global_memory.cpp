// Copies to and from global memory, and the scalar pipe's cache of it.
#include <unordered_map>
#include <vector>

#include "core.h"
#include "model/system.h"

namespace host_model {
namespace {

constexpr uintptr_t kLine = 64;

struct Buffer {
    uintptr_t start, end;
};

// The cache holds no data here, only which of its bytes a copy has changed behind its back.
struct Line {
    uint64_t stale = 0;
    bool is_dirty = false;
};

std::vector<Buffer> buffers;
std::unordered_map<uintptr_t, Line> cache;
std::unordered_map<uintptr_t, int64_t> line_writers;  // The block that has written each line through its cache.
bool is_atomic;
Op atomic_op;
Type atomic_type;

uint8_t* Reach(uintptr_t address, int64_t bytes) {
    bool is_inside = buffers.empty();
    for (const Buffer& buffer : buffers) is_inside |= buffer.start <= address && address + bytes <= buffer.end;
    if (!is_inside) Fault("%ld bytes of global memory are outside every argument", bytes);
    return reinterpret_cast<uint8_t*>(address);
}

void Bypass(uintptr_t address, int64_t bytes, bool writes) {
    if (cache.empty()) return;
    for (uintptr_t byte = address; byte < address + bytes; ++byte) {
        const auto line = cache.find(byte / kLine);
        if (line == cache.end()) continue;
        if (line->second.is_dirty) Fault("the scalar cache holds newer data for this memory");
        if (writes) line->second.stale |= uint64_t(1) << byte % kLine;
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
    return Reach(address, bytes);
}

void WriteGlobal(uintptr_t address, Type type, const uint8_t* from, int64_t bytes) {
    if (is_atomic && atomic_type != type) Fault("the atomic mode was set up for %s", NameOf(atomic_type));
    uint8_t* to = Reach(address, bytes);
    Bypass(address, bytes, true);
    for (int64_t at = 0; at < bytes; at += SizeOf(type)) {
        const Bits value = Fetch(from + at, type);
        Put(to + at, type, is_atomic ? Compute(atomic_op, type, Fetch(to + at, type), value, 0) : value);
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
    atomic_op = kind == Atomic::Add ? Op::Add : kind == Atomic::Max ? Op::Max : Op::Min;
    if (!(Set(type) & Set(I8, I16, I32, F16, BF16, F32))) Fault("%s is not supported", NameOf(type));
    is_atomic = true;
    atomic_type = type;
}

Bits GetValue(const Global& tensor, int64_t index) {
    Issue("GlobalTensor::GetValue", PIPE_S);
    const uintptr_t address = AddressOf(tensor, index);
    const uint64_t bytes = ((uint64_t(1) << SizeOf(tensor.type)) - 1) << address % kLine;
    if (cache[address / kLine].stale & bytes) Fault("the scalar cache holds a stale copy of this element");
    return Fetch(Reach(address, SizeOf(tensor.type)), tensor.type);
}

void SetValue(const Global& tensor, int64_t index, Bits value) {
    Issue("GlobalTensor::SetValue", PIPE_S);
    const uintptr_t address = AddressOf(tensor, index);
    const int64_t block = AscendC::GetBlockIdx();
    if (line_writers.emplace(address / kLine, block).first->second != block) Fault("two blocks write one cache line");
    Line& line = cache[address / kLine];
    if (line.stale) Fault("writing this line back would undo a copy");
    line.is_dirty = true;
    Put(Reach(address, SizeOf(tensor.type)), tensor.type, value);
}

void CleanAndInvalidate(const Global& tensor, bool whole_cache) {
    Issue("DataCacheCleanAndInvalid", PIPE_S);
    if (whole_cache) return cache.clear();
    cache.erase(tensor.address / kLine);
}

void ResetGlobalAccess(bool is_first_block) {
    cache.clear();
    is_atomic = false;
    if (is_first_block) line_writers.clear();
}

void CheckGlobalAccessIsDone() {
    if (is_atomic) Fault("the atomic mode is still on");
    for (const auto& [number, line] : cache) {
        if (line.is_dirty) Fault("a line of the scalar cache was never written back");
    }
}

}  // namespace host_model

void AscendC::SetAtomicNone() { host_model::is_atomic = false; }

// While any buffer is declared, a kernel may touch no global memory outside the declared ones.
extern "C" void host_model_declare_buffer(uintptr_t start, uintptr_t bytes) {
    host_model::buffers.push_back({start, start + bytes});
}
extern "C" void host_model_forget_buffers() { host_model::buffers.clear(); }
