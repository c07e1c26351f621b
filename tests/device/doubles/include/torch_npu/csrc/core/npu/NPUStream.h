#pragma once

#include "NPUFunctions.h"

namespace c10_npu {
struct NPUStream {
    c10::DeviceIndex index;
    c10::Device device() const { return {c10::DeviceType::PrivateUse1, index}; }
    void* stream(bool drains = true) const { return (void*)npu_double("stream", {(int64_t)index, drains}).toInt(); }
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex index = -1) { return {index < 0 ? current_device() : index}; }
}  // namespace c10_npu
