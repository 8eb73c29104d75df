// The part of torch_npu's header that exported operators use. test/interop compiles one against the vendor's instead.
#pragma once

#include <c10/core/Device.h>

namespace c10_npu {

struct NPUStream {
    void* stream(bool need_empty) const;
};

NPUStream getCurrentNPUStream(c10::DeviceIndex device_index = -1);

}  // namespace c10_npu
