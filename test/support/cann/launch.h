// What the stand-in for bisheng turns `kernel<<<blocks, 0, stream>>>(...)` into: work that waits on a stream.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

// Each kernel library has its own copy of the host model.
struct StandInWork {
    const char* (*run)(const void* closure);  // Gives the model's fault, or an empty string.
    void (*declare_buffer)(uintptr_t start, uintptr_t bytes);
    void (*forget_buffers)();
};

void stand_in_enqueue(uint32_t blocks, void* stream, StandInWork work, const void* closure, size_t bytes);

void host_model_declare_buffer(uintptr_t start, uintptr_t bytes);
void host_model_forget_buffers();
void host_model_catch_faults();
const char* host_model_fault();
}

template <typename Closure> void StandInLaunch(uint32_t blocks, void* stream, const Closure& closure) {
    const auto run = [](const void* copy) {
        host_model_catch_faults();
        (*static_cast<const Closure*>(copy))();
        return host_model_fault();
    };
    const StandInWork work = {run, host_model_declare_buffer, host_model_forget_buffers};
    stand_in_enqueue(blocks, stream, work, &closure, sizeof closure);
}
