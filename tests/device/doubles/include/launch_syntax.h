// What `kernel<<<blocks, ub_bytes, stream>>>(...)` does. host_compiler.py puts this in its place.
#pragma once

#include <stddef.h>

#include "element_types.h"

#define __gm__

extern "C" {
int aclrtGetDevice(int32_t*);
int aclrtBinaryLoadFromData(const void*, size_t, const void*, void**);
int aclrtBinaryGetFunction(void*, const char*, void**);
int aclrtLaunchKernelWithHostArgs(void*, uint32_t, void*, void*, void*, size_t, void*, size_t);
}

template <typename Kernel> struct Launch;

// The arguments are converted to the kernel's own parameter types, as in any call.
template <typename... Parameters>
struct Launch<void(Parameters...)> {
    void** functions;  // for each device
    const char *binary, *name;
    uint32_t blocks, ub_bytes;
    void* stream;

    void operator()(Parameters... arguments) const
    {
        int32_t device;
        void* loaded;
        if (aclrtGetDevice(&device)) return;
        if (!functions[device] && (aclrtBinaryLoadFromData(binary, __builtin_strlen(binary), nullptr, &loaded) ||
                                   aclrtBinaryGetFunction(loaded, name, &functions[device]))) return;
        char block[1024] = {};
        size_t end = 0;
        [[maybe_unused]] const auto pack = [&](const auto& value) {
            const size_t alignment = sizeof value < 4 ? 4 : sizeof value;
            end = (end + alignment - 1) / alignment * alignment;
            __builtin_memcpy(block + end, &value, sizeof value);
            end += sizeof value;
        };
        (pack(arguments), ...);
        uint32_t attribute[5] = {2, ub_bytes};
        struct { void* attributes; size_t count; } config = {attribute, 1};
        aclrtLaunchKernelWithHostArgs(functions[device], blocks, stream, &config, block, end ? (end + 7) / 8 * 8 : 8, nullptr, 0);
    }
};
