#pragma once

#include "NPUFunctions.h"

namespace at_npu::native {
inline int64_t get_npu_format(const at::Tensor& tensor) { return npu_double("get_format", {tensor}).toInt(); }
inline at::Tensor npu_format_cast(const at::Tensor& tensor, int64_t format)
{
    return npu_double("format_cast", {tensor, format}).toTensor();
}
}  // namespace at_npu::native
