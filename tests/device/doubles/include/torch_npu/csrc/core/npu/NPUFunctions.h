// The double of torch_npu's C++. It calls torch_npu.py through the operators `npu_double::*`.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

inline c10::IValue npu_double(const std::string& name, torch::jit::Stack stack)
{
    c10::Dispatcher::singleton().findSchemaOrThrow(("npu_double::" + name).c_str(), "").callBoxed(stack);
    return stack.empty() ? c10::IValue() : stack[0];
}

namespace c10_npu {
inline c10::DeviceIndex device_count() { return npu_double("device_count", {}).toInt(); }
inline c10::DeviceIndex current_device() { return npu_double("get_device", {}).toInt(); }
inline int SetDevice(c10::DeviceIndex device) { return npu_double("set_device", {(int64_t)device}), 0; }
}  // namespace c10_npu
