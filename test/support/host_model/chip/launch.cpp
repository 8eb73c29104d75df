// Running a kernel's blocks, and reporting its faults.
#include <stdarg.h>
#include <stdio.h>

#include "core.h"

namespace host_model {

bool is_a5;
const char* current_call = "launch";
Core* core;
std::vector<Core*> resident;
LaunchShape launch;

namespace {
ucontext_t dispatcher;
void (*run_kernel)(const void*);
const void* kernel_arguments;
bool catches_faults;
char message[512];
// A fault leaves the stack that it happens on for good, so the blocks are dealt out on one of their own.
ucontext_t caller;
char dispatcher_stack[256 * kKiB];

template <size_t size> void Prepare(ucontext_t& context, char (&stack)[size], void (*entry)(), ucontext_t& next) {
    getcontext(&context);
    context.uc_stack = {stack, 0, size};
    context.uc_link = &next;
    makecontext(&context, entry, 0);
}

void RunCore() {
    run_kernel(kernel_arguments);
    current_call = "end of kernel";
    CheckPipesAreIdle();
    CheckGlobalAccessIsDone();
    core->has_ended = true;
}

void StartCore(Kind kind, int64_t block, int64_t sub_block) {
    // Most of a core's storage is history that a small kernel never touches, so its pages come only on demand.
    static std::vector<Storage*> storages;
    if (storages.size() == resident.size()) storages.push_back(static_cast<Storage*>(calloc(1, sizeof(Storage))));
    core = new Core{kind, int(resident.size()), block, sub_block, storages[resident.size()], now};
    resident.push_back(core);
    FillMemories();
    Prepare(core->context, core->storage->stack, RunCore, dispatcher);
}

void Vacate() {
    for (Core* each : resident) delete each;
    resident.clear();
    core = nullptr;
}

// Runs the resident cores as far as they get. Gives one that still waits, if any does.
Core* RunResidentCores() {
    Core* waiting = nullptr;
    for (bool has_moved = true; has_moved;) {
        has_moved = false, waiting = nullptr;
        for (Core* each : resident) {
            if (each->has_ended) continue;
            if (each->awaited && each->awaited->empty()) {
                if (!waiting) waiting = each;
                continue;
            }
            core = each, has_moved = true;
            swapcontext(&dispatcher, &each->context);
        }
    }
    return waiting;
}

bool HasUnansweredFlags() {
    for (const Core* each : resident) {
        for (const auto& queue : each->sent) {
            if (!queue.empty()) return true;
        }
    }
    return false;
}

// Blocks run one after another. Only if they wait for each other are several resident, as many as the largest chip takes.
void Dispatch() {
    CheckRange("the block count", launch.blocks, 1, 65535);
    const size_t size = launch.cubes + launch.vectors, most = (is_a5 ? 36 : 24) * (launch.cubes ? size : 2);
    for (int64_t block = 0; block < launch.blocks; ++block) {
        for (int i = 0; i < launch.cubes; ++i) StartCore(Kind::Cube, block, i);
        for (int i = 0; i < launch.vectors; ++i) StartCore(Kind::Vector, block, i);
        Core* waiting = RunResidentCores();
        if ((waiting || HasUnansweredFlags()) && block + 1 < launch.blocks && resident.size() < most) continue;
        current_call = "end of kernel";
        if ((core = waiting)) Fault("deadlock: it waits for flag %ld", core->awaited_id);
        for (Core* each : resident) core = each, CheckSignalsAreTaken();
        Vacate();
    }
}
}  // namespace

void Fault(const char* format, ...) {
    const int64_t block = core ? core->block : 0;
    int used = snprintf(message, sizeof message, "%s: ", current_call);
    va_list arguments;
    va_start(arguments, format);
    used += vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    if (core && launch.is_mix) {
        const char* names[] = {"vector core 0", "vector core 1", "the cube core"};
        snprintf(message + used, sizeof message - used, ", on %s of block %ld", names[core->kind == Kind::Cube ? 2 : core->sub_block], block);
    }
    if (catches_faults) setcontext(&caller);
    fprintf(stderr, "Ascend C host model, block %ld: %s\n", block, message);
    abort();
}

void CheckRange(const char* what, int64_t value, int64_t low, int64_t high) {
    if (value < low || value > high) Fault("%s is %ld, outside [%ld, %ld]", what, value, low, high);
}

void SetSaturation(bool on) { core->saturates = on; }
bool IsCube() { return core->kind == Kind::Cube; }

Core* PeerOf(Kind kind, int64_t sub_block) {
    const int first = core->number - core->number % (launch.cubes + launch.vectors);
    return resident[first + (kind == Kind::Cube ? 0 : launch.cubes) + sub_block];
}

void Suspend(int64_t id, const std::deque<Notice>& counter) {
    const char* call = current_call;
    core->awaited = &counter, core->awaited_id = id;
    swapcontext(&core->context, &dispatcher);
    core->awaited = nullptr, current_call = call;
}

void RunBlocks(int arch, const LaunchShape& shape, void (*run)(const void*), const void* kernel) {
    is_a5 = arch == 3510, launch = shape;
    run_kernel = run, kernel_arguments = kernel;
    message[0] = '\0', current_call = "launch";
    Prepare(dispatcher, dispatcher_stack, Dispatch, caller);
    swapcontext(&caller, &dispatcher);
    Vacate();
    ForgetGlobalAccesses();
}

}  // namespace host_model

int64_t AscendC::GetBlockIdx() { return host_model::core->block * GetSubBlockNum() + GetSubBlockIdx(); }
int64_t AscendC::GetBlockNum() { return host_model::launch.blocks; }
int64_t AscendC::GetSubBlockIdx() { return host_model::core->sub_block; }
int64_t AscendC::GetSubBlockNum() { return host_model::IsCube() ? 1 : host_model::launch.vectors; }

// By default a fault aborts the process. After this call it ends the launch instead, and `host_model_fault` tells why.
extern "C" void host_model_catch_faults() { host_model::catches_faults = true; }
extern "C" const char* host_model_fault() { return host_model::message; }

// Kernels are built with -fsanitize, but with these in place of the sanitizer's library.
#define HOST_MODEL_UNDEFINED(check, what)                                                                              \
    extern "C" __attribute__((visibility("hidden"))) void __ubsan_handle_##check() {                                   \
        host_model::current_call = "scalar code";                                                                      \
        host_model::Fault("undefined behaviour: " what);                                                               \
    }
HOST_MODEL_UNDEFINED(add_overflow, "a signed addition overflows")
HOST_MODEL_UNDEFINED(sub_overflow, "a signed subtraction overflows")
HOST_MODEL_UNDEFINED(mul_overflow, "a signed multiplication overflows")
HOST_MODEL_UNDEFINED(negate_overflow, "a negation overflows")
HOST_MODEL_UNDEFINED(divrem_overflow, "a division by zero, or one that overflows")
HOST_MODEL_UNDEFINED(shift_out_of_bounds, "a shift is out of range")
HOST_MODEL_UNDEFINED(float_cast_overflow, "a float does not fit the integer type")

void AscendC::Trap() {
    host_model::current_call = "Trap";
    host_model::Fault("the kernel stopped itself");
}
