#pragma once

#include "NPUFunctions.h"

namespace c10_npu {
// Like the real one, it sets no device that the thread seems to have already.
struct NPUGuard {
    const c10::DeviceIndex before = current_device();
    explicit NPUGuard(c10::DeviceIndex device) { if (device != before) SetDevice(device); }
    ~NPUGuard() { if (current_device() != before) SetDevice(before); }
};
}  // namespace c10_npu
