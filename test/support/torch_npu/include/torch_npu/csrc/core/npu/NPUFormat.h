// The part of torch_npu's header that exported operators use. test/interop compiles one against the vendor's instead.
#pragma once

#include <ATen/core/Tensor.h>

namespace at_npu::native {

int64_t get_npu_format(const at::Tensor& tensor);

}  // namespace at_npu::native
