// A stand-in for libascendcl, with two devices. It is as unforgiving as the real one is documented to be: the host
// cannot touch device memory, a kernel cannot touch any other, and a launch runs only once its stream is synchronised.
#include <acl/acl.h>
#include <acl/error_codes/rt_error_codes.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "launch.h"

namespace {

constexpr int kDevices = 2;

struct Context {
    int users = 0;
};

struct Memory {
    size_t bytes;
    Context* owner;
    bool is_torchs;
};

struct Stream {
    Context* owner;
    std::vector<std::pair<StandInWork, std::vector<char>>> queue;
};

struct Failure {
    int status, calls_before;
};

std::recursive_mutex lock;
bool is_initialised;
Context contexts[kDevices];
std::map<char*, Memory> memory;
std::map<void*, Stream> streams;
std::map<std::string, Failure> failures;
std::map<std::string, int64_t> counts;
uintptr_t last_stream;

thread_local Context* current;
thread_local aclError last_error;
thread_local std::string message, reported;

const char* Setting(const char* name, const char* otherwise) { return getenv(name) ? getenv(name) : otherwise; }

aclError Fail(aclError status, const std::string& why) {
    message += why;
    return last_error = status;
}

aclError Enter(const std::string& name, bool needs_context) {
    ++counts[name];
    if (const auto failure = failures.find(name); failure != failures.end() && failure->second.calls_before-- <= 0) {
        return Fail(failure->second.status, "injected fault in " + name);
    }
    if (!is_initialised && name != "aclInit") return Fail(ACL_ERROR_UNINITIALIZE, "aclInit has not been called");
    if (needs_context && !(current && current->users)) return Fail(ACL_ERROR_RT_CONTEXT_NULL, "no current context");
    return ACL_SUCCESS;
}

#define ENTER(name, needs_context)                                                                                     \
    const std::lock_guard guard(lock);                                                                                 \
    if (const aclError status = Enter(name, needs_context)) return status

bool IsOnDevice(const void* address, size_t bytes) {
    for (const auto& [start, block] : memory) {
        if (start <= address && static_cast<const char*>(address) + bytes <= start + block.bytes) return true;
    }
    return false;
}

// Lifts the protection of device memory while it lives.
struct Access {
    Access() { Protect(PROT_READ | PROT_WRITE); }
    ~Access() { Protect(PROT_NONE); }
    static void Protect(int rights) {
        for (const auto& [start, block] : memory) {
            if (!block.is_torchs) mprotect(start, block.bytes, rights);
        }
    }
};

aclError CheckStream(void* stream) {
    if (!streams.count(stream)) return Fail(ACL_ERROR_RT_PARAM_INVALID, "no such stream");
    return streams[stream].owner == current ? 0 : Fail(ACL_ERROR_RT_STREAM_CONTEXT, "the stream is another device's");
}

aclError Enqueue(uint32_t blocks, void* stream, StandInWork work, const char* closure, size_t bytes) {
    ENTER("launch", true);
    if (const aclError status = CheckStream(stream)) return status;
    streams[stream].queue.push_back({work, {closure, closure + bytes}});
    counts["blocks"] += blocks;
    counts["last stream"] = reinterpret_cast<intptr_t>(stream);
    counts["last device"] = current - contexts;
    return ACL_SUCCESS;
}

}  // namespace

extern "C" {

aclError aclInit(const char*) {
    ENTER(__func__, false);
    if (is_initialised) return ACL_ERROR_REPEAT_INITIALIZE;
    is_initialised = true;
    return ACL_SUCCESS;
}

aclError aclFinalize() {
    ENTER(__func__, false);
    is_initialised = false;
    return ACL_SUCCESS;
}

const char* aclGetRecentErrMsg() {
    reported = std::move(message);
    message.clear();
    return reported.empty() ? nullptr : reported.c_str();
}

aclError aclrtGetLastError(aclrtLastErrLevel level) {
    const aclError status = level == ACL_RT_THREAD_LEVEL ? last_error : aclError(ACL_ERROR_RT_PARAM_INVALID);
    last_error = ACL_SUCCESS;
    return status;
}

const char* aclrtGetSocName() { return Setting("STAND_IN_CHIP", "Ascend910_9391"); }

aclError aclrtGetDeviceCount(uint32_t* count) {
    ENTER(__func__, false);
    *count = getenv("STAND_IN_NO_DEVICES") ? 0 : kDevices;
    return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t* device) {
    ENTER(__func__, true);
    *device = current - contexts;
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device) {
    ENTER(__func__, false);
    if (device < 0 || device >= kDevices) return Fail(ACL_ERROR_RT_INVALID_DEVICEID, "no such device");
    current = &contexts[device];
    ++current->users;
    return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t device) {
    ENTER(__func__, false);
    if (device < 0 || device >= kDevices || !contexts[device].users) return Fail(ACL_ERROR_RT_INVALID_DEVICEID, "not set");
    --contexts[device].users;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
    ENTER(__func__, false);
    const bool is_cube = attribute == ACL_DEV_ATTR_CUBE_CORE_NUM;
    if (device >= kDevices || !(is_cube || attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM)) return Fail(ACL_ERROR_RT_PARAM_INVALID, "query");
    *value = atoi(Setting("STAND_IN_CORES", "6")) / (is_cube ? 2 : 1);
    return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
    ENTER(__func__, true);
    *context = current;
    return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    ENTER(__func__, false);
    if (!context) return Fail(ACL_ERROR_RT_PARAM_INVALID, "a null context");
    current = static_cast<Context*>(context);
    return ACL_SUCCESS;
}

aclError aclrtCreateStream(aclrtStream* stream) {
    ENTER(__func__, true);
    *stream = reinterpret_cast<void*>(last_stream += uintptr_t(1) << 40);  // A pointer cut to 32 bits would be null.
    streams[*stream].owner = current;
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    const std::lock_guard guard(lock);
    const auto queue = streams.count(stream) ? std::move(streams[stream].queue) : Stream().queue;
    if (const aclError status = Enter(__func__, true)) return status;
    if (const aclError status = CheckStream(stream)) return status;
    const Access access;
    for (const auto& [work, closure] : queue) {
        work.forget_buffers();
        work.declare_buffer(0, 0);  // With no buffer at all, the model would allow any address.
        for (const auto& [start, block] : memory) {
            if (block.owner == current) work.declare_buffer(reinterpret_cast<uintptr_t>(start), block.bytes);
        }
        if (const char* fault = work.run(closure.data()); *fault) return Fail(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, fault);
    }
    return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream) {
    ENTER(__func__, true);
    if (const aclError status = CheckStream(stream)) return status;
    streams.erase(stream);
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
    ENTER(__func__, true);
    if (bytes == 0 || policy != ACL_MEM_MALLOC_HUGE_FIRST) return Fail(ACL_ERROR_RT_PARAM_INVALID, "size or policy");
    *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(*address, 0xFF, bytes);
    mprotect(*address, bytes, PROT_NONE);
    memory[static_cast<char*>(*address)] = {bytes, current, false};
    return ACL_SUCCESS;
}

aclError aclrtFree(void* address) {
    ENTER(__func__, true);
    const auto block = memory.find(static_cast<char*>(address));
    if (block == memory.end()) return Fail(ACL_ERROR_RT_PARAM_INVALID, "not an allocation");
    munmap(address, block->second.bytes);
    memory.erase(block);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
    ENTER(__func__, true);
    const bool uploads = kind == ACL_MEMCPY_HOST_TO_DEVICE, downloads = kind == ACL_MEMCPY_DEVICE_TO_HOST;
    if (bytes > room || uploads == downloads || IsOnDevice(to, bytes) != uploads || IsOnDevice(from, bytes) != downloads) {
        return Fail(ACL_ERROR_RT_PARAM_INVALID, "the addresses do not fit the kind of copy");
    }
    const Access access;
    memcpy(to, from, bytes);
    counts[uploads ? "bytes up" : "bytes down"] += bytes;
    return ACL_SUCCESS;
}

// Only uploads, whose source is read once the stream gets to them.
aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind, aclrtStream stream) {
    ENTER(__func__, true);
    if (const aclError status = CheckStream(stream)) return status;
    if (bytes > room || kind != ACL_MEMCPY_HOST_TO_DEVICE || !IsOnDevice(to, bytes) || IsOnDevice(from, bytes)) {
        return Fail(ACL_ERROR_RT_PARAM_INVALID, "the addresses do not fit the kind of copy");
    }
    const struct Copy {
        void* to;
        const void* from;
        size_t bytes;
    } copy{to, from, bytes};
    const auto run = [](const void* closure) {
        const auto& [to, from, bytes] = *static_cast<const Copy*>(closure);
        memcpy(to, from, bytes);
        return "";
    };
    const char* closure = reinterpret_cast<const char*>(&copy);
    streams[stream].queue.push_back({{run, [](uintptr_t, uintptr_t) {}, [] {}}, {closure, closure + sizeof copy}});
    return ACL_SUCCESS;
}

// The rest is no part of ACL.

void stand_in_enqueue(uint32_t blocks, void* stream, StandInWork work, const void* closure, size_t bytes) {
    Enqueue(blocks, stream, work, static_cast<const char*>(closure), bytes);
}

// After so many more calls, every call of the function fails.
void stand_in_fail(const char* name, int status, int calls_before) { failures[name] = {status, calls_before}; }

void stand_in_mend() { failures.clear(); }

// Has memory of the host's count as a device's, for a stand-in tensor.
void stand_in_adopt(char* start, size_t bytes, int device) { memory[start] = {bytes, &contexts[device], true}; }

int64_t stand_in_count(const char* what) {
    counts["live allocations"] = counts["live devices"] = 0;
    for (const auto& [start, block] : memory) counts["live allocations"] += !block.is_torchs;
    for (const Context& context : contexts) counts["live devices"] += context.users;
    counts["live streams"] = streams.size();
    counts["initialised"] = is_initialised;
    return counts[what];
}

void stand_in_reset() {
    for (Context& context : contexts) context.users = 0;
    is_initialised = false;
    memory.clear();
    streams.clear();
    failures.clear();
    counts.clear();
}
}
