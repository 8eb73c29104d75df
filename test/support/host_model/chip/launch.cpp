// Running a kernel's blocks, and reporting its faults.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core.h"
#include "model/system.h"

namespace host_model {

bool is_a5;
bool saturates;
const char* current_call = "launch";

namespace {
int64_t block_index, block_count;
jmp_buf escape;
bool catches_faults;
char message[512];

// Most of a core is history that a small kernel never touches, so its pages come only on demand.
Core* CoreOf(Kind kind) {
    static Core* cores[2];
    Core*& found = cores[int(kind)];
    if (!found) found = static_cast<Core*>(calloc(1, sizeof(Core)));
    found->kind = kind;
    return found;
}
}  // namespace

void Fault(const char* format, ...) {
    const int prefix = snprintf(message, sizeof message, "%s: ", current_call);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + prefix, sizeof message - prefix, format, arguments);
    va_end(arguments);
    if (catches_faults) longjmp(escape, 1);
    fprintf(stderr, "Ascend C host model, block %ld: %s\n", block_index, message);
    abort();
}

void CheckRange(const char* what, int64_t value, int64_t low, int64_t high) {
    if (value < low || value > high) Fault("%s is %ld, outside [%ld, %ld]", what, value, low, high);
}

void SetSaturation(bool on) { saturates = on; }

void RunBlocks(int arch, Kind kind, int64_t blocks, void (*run)(const void*), const void* kernel) {
    is_a5 = arch == 3510;
    message[0] = '\0';
    if (setjmp(escape)) return;
    current_call = "launch";
    CheckRange("the block count", blocks, 1, 65535);
    block_count = blocks;
    core = CoreOf(kind);
    for (block_index = 0; block_index < blocks; ++block_index) {
        saturates = true;  // The reference gives both defaults. This is the one that a kernel has to switch off.
        ResetPipes();
        ResetGlobalAccess(block_index == 0);
        run(kernel);
        current_call = "end of kernel";
        CheckPipesAreIdle();
        CheckGlobalAccessIsDone();
    }
}

}  // namespace host_model

int64_t AscendC::GetBlockIdx() { return host_model::block_index; }
int64_t AscendC::GetBlockNum() { return host_model::block_count; }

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
