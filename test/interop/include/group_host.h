// Runs the cores of a launch as threads, one at a time, for kernels that signal. The vendor's host builds have no counters.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace isa_host {

constexpr int kIds = 16;

struct Core {
    int64_t block;
    int sub_block;
    bool is_cube;
    int counters[2 * kIds]{};
    int sets[3][kIds]{};  // By mode: those that still wait for the other setters.
    int awaited = -1;
    bool is_done = false;
    char *vec = nullptr, *mat = nullptr;
};

inline std::deque<Core> cores;
inline thread_local Core* core;
inline thread_local std::unique_lock<std::mutex>* turn;
inline std::condition_variable changed;
inline thread_local uint64_t counter_address;
constexpr uint64_t kCounterAddress = 0xC2C000;
#ifdef __CPU_SIM
constexpr bool kNeedsAddress = pto::NPUArch::ISA_HOST_ARCH == pto::NPUArch::A2A3;
#else
constexpr bool kNeedsAddress = true;
#endif

inline bool IsStuck() {
    for (Core& each : cores) {
        if (!each.is_done && (each.awaited < 0 || each.counters[each.awaited])) return false;
    }
    return true;
}

inline void Wait(int id) {
    core->awaited = id;
    changed.notify_all();
    changed.wait(*turn, [id] { return core->counters[id] || IsStuck(); });
    if (!core->counters[id]) throw std::logic_error("deadlock");
    --core->counters[id], core->awaited = -1;
}

// A counter goes up once every core on the setting side has set the flag.
inline void Set(int mode, int id) {
    const auto is_near = [mode](Core& each) { return mode == 0 || each.block == core->block; };
    const auto is_setter = [&](Core& each) { return is_near(each) && each.is_cube == core->is_cube; };
    ++core->sets[mode][id];
    for (Core& each : cores) {
        if (is_setter(each) && !each.sets[mode][id]) return;
    }
    for (Core& each : cores) {
        each.sets[mode][id] -= is_setter(each);
        each.counters[id] += is_near(each) && is_setter(each) == (mode != 2);
    }
}

inline Core& Peer(int sub_block) { return cores[3 * core->block + (core->is_cube ? 1 + sub_block : 0)]; }

inline void SetOne(int id) { ++Peer(id / kIds).counters[core->is_cube ? id % kIds : id + kIds * core->sub_block]; }

inline void RunTogether(int64_t blocks, int cubes, int vectors, const std::function<void()>& start, const std::function<void()>& run) {
    cores.clear();
    for (int64_t block = 0; block < blocks; ++block) {
        for (int at = 0; at < cubes + vectors; ++at) cores.push_back({block, at < cubes ? 0 : at - cubes, at < cubes});
    }
    std::mutex mutex;
    std::deque<std::jthread> threads;
    size_t started = 0, ended = 0;  // A core's memory lasts as long as its thread, and other cores write to it.
    for (Core& each : cores) {
        threads.emplace_back([&] {
            std::unique_lock lock(mutex);
            const auto meet = [&](size_t& count) {
                ++count, changed.notify_all();
                changed.wait(lock, [&] { return count == cores.size(); });
            };
            core = &each, turn = &lock;
            start();
            meet(started);
            try {
                run();
            } catch (const std::exception& error) {
                if (fault.empty()) fault = error.what();
            }
            each.is_done = true;
            meet(ended);
        });
    }
    threads.clear();
    for (Core& each : cores) {
        for (int count : each.counters) {
            if (count && fault.empty()) fault = "a counter is not 0 at the end";
        }
    }
}

// The fields of A2's message are those of the vendor's getFFTSMsg, which only its device code has.
inline void Signal(uint16_t message) {
    if (kNeedsAddress && counter_address != kCounterAddress) throw std::logic_error("no counters");
    Set(message >> 4 & 3, message >> 8 & 15);
}

}  // namespace isa_host

extern "C" int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t*) { return *address = isa_host::kCounterAddress, 0; }

#ifdef __CPU_SIM
inline uint16_t getFFTSMsg(uint16_t mode, uint16_t id) { return 1 | mode << 4 | id << 8; }
#endif
#define set_ffts_base_addr(address) (isa_host::counter_address = (address))
#define ffts_cross_core_sync(pipe, message) isa_host::Signal(message)
#define set_intra_block(pipe, id) isa_host::SetOne(id)
#define wait_intra_block(pipe, id) isa_host::Wait(id)
#define wait_flag_dev(...) isa_host::Wait((__VA_ARGS__))
#define get_block_idx() (isa_host::core->block)
#define get_subblockid() (isa_host::core->sub_block)
