// Signals between cores. Once every core that takes part has set a flag, the counter of each that may wait goes up.
#include "core.h"

namespace host_model {
namespace {

constexpr int64_t kIds = 16, kMostSignals = 15;
enum SignalMode { kAllOfAKind = 0, kVectorCores = 1, kGroup = 2, kPair = 4 };

// Mode 4 has counters of its own. The other modes share theirs.
int64_t CounterOf(int mode, int64_t id) { return mode == kPair ? kIds + id : id; }

void CheckSignal(int mode, pipe_t pipe, int64_t id) {
    if (!launch.is_mix) Fault("only a __mix__ kernel has signals between cores");
    if (mode != kAllOfAKind && mode != kVectorCores && mode != kGroup && !(mode == kPair && is_a5)) Fault("there is no mode %d", mode);
    if (mode != kAllOfAKind && !(launch.cubes && launch.vectors == 2)) Fault("mode %d is modelled for __mix__(1, 2) only", mode);
    if (mode == kVectorCores && core->kind == Kind::Cube) Fault("mode 1 is for vector cores");
    if (pipe == PIPE_ALL || (pipe == PIPE_S && mode != kPair)) Fault("mode %d does not take this pipe", mode);
    if (is_a5 && core->kind == Kind::Cube && pipe == PIPE_MTE3) Fault("the library drops a signal on the cube's MTE3");
    CheckRange("the flag id", id, 0, mode == kPair && core->kind == Kind::Cube ? 2 * kIds - 1 : kIds - 1);
}

void Append(std::deque<Notice>& queue, const Notice& notice, int64_t id) {
    if (!queue.empty() && queue.back().mode != notice.mode) Fault("flag %ld is in use in another mode", id);
    if (int64_t(queue.size()) == kMostSignals) Fault("the counter of flag %ld goes past %ld", id, kMostSignals);
    queue.push_back(notice);
}

// Passes a flag on if each of the senders has set it.
void Collect(int mode, int64_t id, const std::vector<Core*>& senders, const std::vector<Core*>& receivers) {
    for (Core* sender : senders) {
        if (sender->sent[id].empty() || sender->sent[id].front().mode != mode) return;
    }
    Notice joined{mode, {}};
    for (Core* sender : senders) {
        joined.finished.Learn(sender->sent[id].front().finished);
        sender->sent[id].pop_front();
    }
    for (Core* receiver : receivers) Append(receiver->counters[id], joined, id);
}

void Send(int mode, pipe_t pipe, int64_t id) {
    const Notice notice{mode, Finished(pipe)};
    const bool is_cube = core->kind == Kind::Cube;
    if (mode == kPair) {
        Core* peer = is_cube ? PeerOf(Kind::Vector, id / kIds) : PeerOf(Kind::Cube, 0);
        return Append(peer->counters[CounterOf(mode, is_cube ? id % kIds : id + kIds * core->sub_block)], notice, id);
    }
    Append(core->sent[id], notice, id);
    if (mode == kAllOfAKind) {
        std::vector<Core*> alike;
        for (Core* each : resident) {
            if (each->kind == core->kind) alike.push_back(each);
        }
        if (int64_t(alike.size()) == launch.blocks * (is_cube ? launch.cubes : launch.vectors)) Collect(mode, id, alike, alike);
        return;
    }
    const std::vector<Core*> cube{PeerOf(Kind::Cube, 0)}, vectors{PeerOf(Kind::Vector, 0), PeerOf(Kind::Vector, 1)};
    Collect(mode, id, is_cube ? cube : vectors, is_cube || mode == kVectorCores ? vectors : cube);
}

// The whole core stands still until the signal comes, but only `pipe` is then ordered after it. PIPE_S stands for all.
void Receive(int mode, pipe_t pipe, int64_t id) {
    std::deque<Notice>& counter = core->counters[CounterOf(mode, id)];
    while (counter.empty()) Suspend(id, counter);
    if (is_a5 && counter.front().mode != mode) Fault("flag %ld was set in mode %d", id, counter.front().mode);
    core->finished[pipe].Learn(counter.front().finished);
    counter.pop_front();
}

}  // namespace

void SetCrossCore(int mode, pipe_t pipe, int64_t id) {
    current_call = "CrossCoreSetFlag";
    CheckSignal(mode, pipe, id);
    Enter(current_call, pipe);
    Send(mode, pipe, id);
}

void WaitCrossCore(int mode, pipe_t pipe, int64_t id) {
    current_call = "CrossCoreWaitFlag";
    CheckSignal(mode, pipe, id);
    Enter(current_call, pipe);
    Receive(mode, is_a5 ? pipe : PIPE_S, id);
}

void JoinAllCores(bool vectors_only) {
    Barrier(PIPE_ALL);
    current_call = "SyncAll";
    if (!launch.is_mix) Fault("only a __mix__ kernel has signals between cores");
    if (vectors_only ? core->kind == Kind::Cube : !(launch.cubes && launch.vectors)) Fault("isAIVOnly does not suit this kernel");
    const int64_t cubes = 11, from_vectors = 12, to_vectors = 13, vectors = 14;
    if (vectors_only) {
        Send(kAllOfAKind, PIPE_S, vectors);
        Receive(kAllOfAKind, PIPE_S, vectors);
    } else if (core->kind == Kind::Vector) {
        Send(kGroup, PIPE_S, from_vectors);
        Receive(kGroup, PIPE_S, to_vectors);
    } else {
        Receive(kGroup, PIPE_S, from_vectors);
        Send(kAllOfAKind, PIPE_S, cubes);
        Receive(kAllOfAKind, PIPE_S, cubes);
        Send(kGroup, PIPE_S, to_vectors);
    }
}

void CheckSignalsAreTaken() {
    for (int64_t index = 0; index < kCounters; ++index) {
        if (!core->counters[index].empty() || (index < kIds && !core->sent[index].empty())) {
            Fault("a signal is left over in flag %ld", index < kIds ? index : index - kIds);
        }
    }
}

}  // namespace host_model
