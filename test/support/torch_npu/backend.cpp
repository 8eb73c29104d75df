// A device for torch on the stand-in for CANN. Like torch_npu, it keeps its own work in a queue on the host, which a
// launch overtakes unless it asks for the stream with `true`.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <acl/acl.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include "torch_npu/csrc/core/npu/NPUFormat.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"

extern "C" void stand_in_adopt(char* start, size_t bytes, int device);

namespace {

constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

std::vector<std::function<void()>> queue;
const void* in_private_format;

aclrtStream Stream() {
    static const aclrtStream stream = [] {
        aclrtStream made = nullptr;
        TORCH_CHECK(!aclInit(nullptr) && !aclrtSetDevice(0) && !aclrtCreateStream(&made));
        return made;
    }();
    return stream;
}

void Drain() {
    for (const auto& task : std::exchange(queue, {})) {
        TORCH_CHECK(aclrtSynchronizeStream(Stream()) == ACL_SUCCESS, "a kernel faulted");
        task();
    }
}

// Nothing is freed, since a stream may still have work for it.
struct Allocator : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
        char* start = bytes ? new (std::align_val_t(512)) char[bytes] : nullptr;
        std::fill_n(start, bytes, char(0x7F));
        if (bytes) stand_in_adopt(start, bytes, 0);
        return {start, c10::Device(kNpu, 0)};
    }
    void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} allocator;

at::Tensor OnHost(const at::Tensor& tensor) {
    return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), at::dtype(tensor.dtype()));
}

at::Tensor Empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout>,
                 std::optional<at::Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
    return at::detail::empty_generic(sizes, &allocator, kKeys, c10::dtype_or_default(type), format);
}

at::Tensor EmptyStrided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                        std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>) {
    return at::detail::empty_strided_generic(sizes, strides, &allocator, kKeys, c10::dtype_or_default(type));
}

at::Tensor Copy(const at::Tensor& from, const at::Tensor& to, bool) {
    queue.push_back([=] { OnHost(to).copy_(OnHost(from)); });
    if (from.is_cpu() || to.is_cpu()) Drain();
    return to;
}

at::Tensor& Zero(at::Tensor& tensor) {
    queue.push_back([=] { OnHost(tensor).zero_(); });
    return tensor;
}

}  // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, c10::impl::NoOpDeviceGuardImpl<kNpu>);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
    m.impl("empty.memory_format", Empty);
    m.impl("empty_strided", EmptyStrided);
    m.impl("as_strided", at::native::as_strided_tensorimpl);
    m.impl("_copy_from", Copy);
    m.impl("zero_", Zero);
}

c10_npu::NPUStream c10_npu::getCurrentNPUStream(c10::DeviceIndex) { return {}; }

void* c10_npu::NPUStream::stream(bool need_empty) const {
    if (need_empty) Drain();
    return Stream();
}

int64_t at_npu::native::get_npu_format(const at::Tensor& tensor) {
    return in_private_format && tensor.data_ptr() == in_private_format ? 29 : 2;
}

extern "C" void stand_in_make_private(const void* address) { in_private_format = address; }
