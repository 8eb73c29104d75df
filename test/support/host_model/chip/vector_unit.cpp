// Executing a vector call, repeat by repeat.
#include "core.h"

namespace host_model {
namespace {

// The lanes that take part in one repeat.
struct Lanes {
    int64_t end;  // One past the last of them.
    const Mask* bitwise;

    bool Has(int64_t lane) const { return !bitwise || (bitwise->words[lane / 64] >> lane % 64 & 1); }
};

// One operand's part of one repeat.
struct Slice {
    const Local* tensor;
    int64_t start, block_stride;

    int64_t Size() const { return SizeOf(tensor->type); }
    int64_t AddressOf(int64_t lane) const { return start + lane * Size() / kBlock * block_stride * kBlock + lane * Size() % kBlock; }
};

// Calls `visit(address, first lane, lane count)` for each run of lanes that are next to each other in memory.
template <typename Visit> void ForEachRun(const Slice& slice, const Lanes& lanes, Visit visit) {
    const int64_t longest = lanes.bitwise ? 1 : (slice.block_stride == 1 ? kRepeat : kBlock) / slice.Size();
    for (int64_t lane = 0; lane < lanes.end; lane += longest) {
        if (lanes.Has(lane)) visit(slice.AddressOf(lane), lane, lanes.end - lane < longest ? lanes.end - lane : longest);
    }
}

bool IsComparison(Op op) { return op == Op::Compare || op == Op::CompareScalar; }

class Execution {
public:
    explicit Execution(const Call& call)
        : call(call), extent(call.extent), type((call.src0 ? call.src0 : call.dst)->type),
          width(kRepeat / (SizeOf(type) > SizeOf(call.dst->type) ? SizeOf(type) : SizeOf(call.dst->type))) {}

    void Run() {
        // A comparison drops the elements that do not fill a repeat.
        const int64_t counted = IsComparison(call.op) ? extent.count / width : RoundUp(extent.count, width) / width;
        repeats = extent.is_count ? counted : extent.repeats;
        for (repeat = 0; repeat < repeats; ++repeat) {
            if (call.op == Op::Brcb) Broadcast();
            else if (call.op >= Op::WholeReduceSum) Reduce();
            else if (IsComparison(call.op)) Compare();
            else Map();
        }
    }

private:
    const Call& call;
    const Extent& extent;
    const Type type;
    const int64_t width;
    int64_t repeat = 0, repeats = 0;
    Bits a[kRepeat], b[kRepeat];

    Lanes ActiveLanes() const {
        if (extent.is_count) return {extent.count - repeat * width < width ? extent.count - repeat * width : width, nullptr};
        if (IsComparison(call.op) && !is_a5) return {width, nullptr};  // A2 ignores the mask here.
        if (extent.mask.is_bitwise) return {width < 128 ? width : 128, &extent.mask};
        return {extent.mask.lanes, nullptr};
    }

    Slice SliceOf(const Local* tensor, int operand) const {
        if (extent.is_count) return {tensor, tensor->start + repeat * width * SizeOf(tensor->type), 1};
        return {tensor, tensor->start + repeat * extent.strides.repeat[operand] * kBlock, extent.strides.block[operand]};
    }

    // The one case in which a repeat may read what an earlier one wrote.
    bool Accumulates() const {
        const bool is_listed = call.op <= Op::Min && call.op != Op::Div && (Set(type) & Set(F16, F32, I32));
        return is_listed && !extent.is_count && (extent.strides.repeat[0] == 0 || extent.strides.repeat[2] == 0);
    }

    // Lanes from `watched` on are read without regard for other pipes.
    void Gather(const Local* tensor, int operand, const Lanes& lanes, Bits* values, int64_t watched = kRepeat) {
        if (!tensor) {
            for (int64_t lane = 0; lane < lanes.end; ++lane) values[lane] = call.scalar;
            return;
        }
        const Slice slice = SliceOf(tensor, operand);
        const int64_t size = slice.Size();
        ForEachRun(slice, lanes, [&](int64_t address, int64_t first, int64_t count) {
            CheckBounds(*tensor, address, count * size);
            const int64_t bytes = (first + count <= watched ? count : watched > first ? watched - first : 0) * size;
            if (WasWrittenByThisCall(address, bytes) && !(operand == 2 && Accumulates())) {
                Fault("overlap: repeat %ld reads what an earlier repeat wrote", repeat);
            }
            Read(*tensor, address, bytes);
            for (int64_t i = 0; i < count; ++i) values[first + i] = Fetch(core->storage->bytes + address + i * size, tensor->type);
        });
    }

    void CheckOverlap(const Slice& dst, const Local* tensor, int operand, const Lanes& lanes) const {
        if (!tensor) return;
        const Slice src = SliceOf(tensor, operand);
        const bool same_strides = src.block_stride == dst.block_stride || lanes.end * src.Size() <= kBlock;
        if (src.start == dst.start && same_strides && dst.Size() <= src.Size()) return;
        ForEachRun(dst, lanes, [&](int64_t written, int64_t, int64_t written_lanes) {
            ForEachRun(src, lanes, [&](int64_t read, int64_t, int64_t read_lanes) {
                if (written < read + read_lanes * src.Size() && read < written + written_lanes * dst.Size()) {
                    Fault("overlap: the destination is neither the same as a source nor apart from it");
                }
            });
        });
    }

    void Choose(const Lanes& lanes) {
        const bool reuses_bits = call.mode == int(AscendC::SELMODE::VSEL_CMPMASK_SPR);
        const int64_t address = call.selector->start + (reuses_bits ? 0 : repeat * width / 8);
        const int64_t bytes = RoundUp(lanes.end, 8) / 8;
        const uint8_t* bits = Read(*call.selector, address, bytes);
        if (WasWrittenByThisCall(address, bytes)) Fault("overlap: the destination has overwritten the selector");
        for (int64_t lane = 0; lane < lanes.end; ++lane) {
            if (!(bits[lane / 8] >> lane % 8 & 1)) a[lane] = b[lane];
        }
    }

    void Map() {
        const Lanes lanes = ActiveLanes();
        const Slice dst = SliceOf(call.dst, 0);
        Gather(call.src0, 1, lanes, a);
        Gather(call.src1, 2, lanes, b);
        CheckOverlap(dst, call.src0, 1, lanes);
        CheckOverlap(dst, call.src1, 2, lanes);
        if (call.selector) Choose(lanes);
        const Type result = call.dst->type;
        ForEachRun(dst, lanes, [&](int64_t address, int64_t first, int64_t count) {
            uint8_t* to = Write(*call.dst, address, count * dst.Size());
            for (int64_t lane = first; lane < first + count; ++lane, to += dst.Size()) {
                if (call.selector) Put(to, result, a[lane]);
                else if (call.op == Op::Cast) Put(to, result, Convert(result, type, a[lane], AscendC::RoundMode(call.mode)));
                else Put(to, result, Compute(call.op, type, a[lane], b[lane], call.mode));
            }
        });
    }

    void Compare() {
        // Callers have to round the count up, so all but the first lane of the last repeat may be someone else's bytes.
        const int64_t watched = repeat == repeats - 1 ? 1 : width;
        const Lanes lanes = ActiveLanes();
        Gather(call.src0, 1, lanes, a, watched);
        Gather(call.src1, 2, lanes, b, watched);
        const int64_t address = call.dst->start + repeat * width / 8;
        for (int operand = 1; operand <= (call.src1 ? 2 : 1); ++operand) {
            const Slice src = SliceOf(operand == 1 ? call.src0 : call.src1, operand);
            if (src.start <= address && address <= src.AddressOf(watched - 1)) Fault("overlap: the result is in a source");
        }
        uint8_t* bits = Write(*call.dst, address, width / 8);
        memset(bits, 0, width / 8);
        for (int64_t lane = 0; lane < lanes.end; ++lane) {
            if (lanes.Has(lane) && Holds(AscendC::CMPMODE(call.mode), type, a[lane], b[lane])) bits[lane / 8] |= 1 << lane % 8;
        }
    }

    void Broadcast() {
        const int64_t size = SizeOf(type), source = call.src0->start;
        const uint8_t* from = Read(*call.src0, source + repeat * 8 * size, 8 * size);
        const Slice dst = SliceOf(call.dst, 0);
        for (int64_t block = 0; block < 8; ++block) {
            const int64_t address = dst.start + block * dst.block_stride * kBlock;
            if (address < source + repeats * 8 * size && source < address + kBlock) Fault("overlap: the result is in the source");
            uint8_t* to = Write(*call.dst, address, kBlock);
            for (int64_t at = 0; at < kBlock; at += size) memcpy(to + at, from + block * size, size);
        }
    }

    // The first lane that has the extreme, as a uint32_t whatever the operand's type.
    void Locate(const Lanes& lanes) {
        const auto better = call.op == Op::WholeReduceMax ? AscendC::CMPMODE::GT : AscendC::CMPMODE::LT;
        int64_t best = 0;
        for (int64_t lane = 1; lane < lanes.end; ++lane) {
            if (Outranks(better, type, a[lane], a[best])) best = lane;
        }
        Put(Write(*call.dst, call.dst->start + repeat * extent.strides.repeat[0] * 4, 4), U32, best);
    }

    // A pairwise tree, rounded to the operand's type at every node.
    void Reduce() {
        const Lanes lanes = ActiveLanes();
        Gather(call.src0, 1, lanes, a);
        if (call.mode == int(AscendC::ReduceOrder::ORDER_ONLY_INDEX)) return Locate(lanes);
        for (int64_t step = 1; step < lanes.end; step *= 2) {
            for (int64_t lane = 0; lane + step < lanes.end; lane += 2 * step) {
                a[lane] = Compute(call.op, type, a[lane], a[lane + step], 0);
            }
        }
        const int64_t address = call.dst->start + repeat * extent.strides.repeat[0] * SizeOf(type);
        Put(Write(*call.dst, address, SizeOf(type)), type, a[0]);
    }
};

}  // namespace

void Execute(const Call& call) {
    Issue(NameOf(call.op), PIPE_V);
    CheckDocumented(call);
    if (call.op < Op::WholeReduceSum) CheckAligned("the destination", *call.dst);
    // The vendor's API checker wants this, and the manual does not.
    if (call.op > Op::WholeReduceSum && call.dst->start % (2 * SizeOf(call.dst->type)) && !getenv("HOST_MODEL_MANUAL_ONLY")) {
        Fault("the destination at %ld is not aligned to a pair of elements", call.dst->start);
    }
    if (call.src0) CheckAligned("the first source", *call.src0);
    if (call.src1) CheckAligned("the second source", *call.src1);
    if (call.selector) CheckAligned("the selector", *call.selector);
    if (is_a5 ? !call.extent.is_count : call.selector != nullptr) ClobberLibraryScratch();
    Execution(call).Run();
}

}  // namespace host_model
