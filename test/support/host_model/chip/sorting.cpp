// Executing Sort32 and MrgSort. The reference has no rule for a NaN or for zeros of both signs, so those are faults.
#include "model/sorting.h"

#include "core.h"

namespace host_model {
namespace {

constexpr int64_t kRecord = 8, kRun = 32;

void CheckSortCall(const Local& dst, int64_t repeats) {
    if (!(Set(dst.type) & Set(F16, F32))) Fault("%s is not supported", NameOf(dst.type));
    CheckRange("repeatTime", repeats, is_a5 ? 1 : 0, 255);
    CheckAligned("the destination", dst);
}

void CheckApart(int64_t written, int64_t written_bytes, int64_t read, int64_t read_bytes) {
    if (read_bytes && written < read + read_bytes && read < written + written_bytes) Fault("overlap: the result is in a source");
}

}  // namespace

bool Outranks(AscendC::CMPMODE mode, Type type, Bits a, Bits b) {
    const bool is_tie = Holds(AscendC::CMPMODE::EQ, type, a, b);
    if (!Holds(AscendC::CMPMODE::EQ, type, a, a) || !Holds(AscendC::CMPMODE::EQ, type, b, b)) Fault("the place of a NaN is not documented");
    if (is_tie && a != b) Fault("the order of -0 and +0 is not documented");
    return Holds(mode, type, a, b);
}

void Sort32(const Local& dst, const Local& scores, const Local& indices, int64_t repeats) {
    Issue("Sort32", PIPE_V);
    CheckSortCall(dst, repeats);
    CheckAligned("the first source", scores);
    CheckAligned("the second source", indices);
    const int64_t size = SizeOf(dst.type), count = repeats * kRun;
    if (!count) return;
    CheckApart(dst.start, count * kRecord, scores.start, count * size);
    CheckApart(dst.start, count * kRecord, indices.start, count * 4);
    const uint8_t *score = Read(scores, scores.start, count * size), *index = Read(indices, indices.start, count * 4);
    uint8_t* records = Write(dst, dst.start, count * kRecord);
    for (int64_t i = 0; i < count; ++i) {
        // An insertion sort, which keeps equal scores in their order.
        const Bits own = Fetch(score + i * size, dst.type);
        uint8_t* place = records + i * kRecord;
        for (int64_t before = i % kRun; before > 0; --before, place -= kRecord) {
            if (!Outranks(AscendC::CMPMODE::GT, dst.type, own, Fetch(place - kRecord, dst.type))) break;
            memcpy(place, place - kRecord, kRecord);
        }
        Put(place, U32, own);  // The two bytes after a half are reserved. The vendor's simulator clears them too.
        memcpy(place + 4, index + i * 4, 4);
    }
}

void Merge(const Local& dst, const Local (&lists)[4], const int64_t (&lengths)[4], bool stops, int64_t valid_bits, int64_t repeats) {
    Issue("MrgSort", PIPE_V);
    CheckSortCall(dst, repeats);
    if (valid_bits != 3 && valid_bits != 7 && valid_bits != 15) Fault("validBit is %ld, and not 3, 7 or 15", valid_bits);
    const int ways = __builtin_popcountll(valid_bits);
    int64_t total = 0;
    for (int way = 0; way < ways; ++way) {
        CheckRange("a list's length", lengths[way], 0, 4095);
        if (lists[way].start % kRecord) Fault("list %d at %ld is not aligned to a record", way, lists[way].start);
        const bool continues = lengths[way] == lengths[0] && lists[way].start == lists[0].start + total * kRecord;
        if (repeats > 1 && (ways < 4 || stops || !continues)) Fault("repeats need four adjacent lists of one length");
        total += lengths[way];
    }
    for (int64_t skipped = 0; skipped < repeats * total * kRecord; skipped += total * kRecord) {
        const uint8_t *heads[4] = {}, *ends[4] = {};
        for (int way = 0; way < ways; ++way) {
            const int64_t start = lists[way].start + skipped, bytes = lengths[way] * kRecord;
            CheckApart(dst.start, repeats * total * kRecord, start, bytes);
            if (bytes) heads[way] = Read(lists[way], start, bytes), ends[way] = heads[way] + bytes;
        }
        uint8_t* to = Write(dst, dst.start + skipped, total * kRecord);
        for (int64_t done = 0; done < total; ++done, to += kRecord) {
            int best = -1;
            for (int way = 0; way < ways; ++way) {
                if (heads[way] == ends[way]) continue;
                if (best < 0 || Outranks(AscendC::CMPMODE::GT, dst.type, Fetch(heads[way], dst.type), Fetch(heads[best], dst.type))) best = way;
            }
            memcpy(to, heads[best], kRecord);
            if ((heads[best] += kRecord) == ends[best] && stops) break;
        }
    }
}

}  // namespace host_model
