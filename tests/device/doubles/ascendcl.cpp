// The double of libascendcl.so. It takes ACL's calls by the C ABI, and hands them to runtime.py.
// With -DREAL_HEADERS it is compiled against the vendor's declarations instead of these.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#ifdef REAL_HEADERS
#include "acl/acl_rt.h"
#else
typedef int aclError;
typedef void *aclrtStream, *aclrtBinHandle, *aclrtFuncHandle;
enum aclrtDevAttr : int {};
enum aclrtMemMallocPolicy : int {};
enum aclrtMemcpyKind : int {};
enum aclrtLastErrLevel : int {};
enum aclmdlRICaptureStatus : int {};
typedef void* aclmdlRI;
enum aclrtLaunchKernelAttrId : int { ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE = 2 };
struct aclrtLaunchKernelAttr {
    aclrtLaunchKernelAttrId id;
    union { uint32_t dynUBufSize, rsv[4]; } value;
};
struct aclrtLaunchKernelCfg { aclrtLaunchKernelAttr* attrs; size_t numAttrs; };
struct aclrtBinaryLoadOptions;
struct aclrtPlaceHolderInfo;
#endif

extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int);
int PyRun_SimpleStringFlags(const char*, void*);

// While this is set, a launch only counts itself: the null launcher of the benchmark.
bool drops_launches;
uint64_t dropped_launches;
}

static int64_t (*handler)(const char* name, const uint64_t* args, size_t count);

template <class... Args> static int64_t forward(const char* name, Args... args)
{
    if (!handler) {
        char code[4096];
        snprintf(code, sizeof code, CONNECT, (void*)&handler);
        const int state = PyGILState_Ensure();
        if (PyRun_SimpleStringFlags(code, nullptr) != 0) abort();
        PyGILState_Release(state);
    }
    const uint64_t words[] = {(uint64_t)args..., 0};
    return handler(name, words, sizeof...(args));
}

#define FORWARD(...) { return forward(__func__, __VA_ARGS__); }

extern "C" {
const char* aclGetRecentErrMsg() { return (const char*)forward(__func__); }
const char* aclrtGetSocName() { return (const char*)forward(__func__); }
aclError aclInit(const char* config) FORWARD(config)
aclError aclrtGetDeviceCount(uint32_t* count) FORWARD(count)
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attr, int64_t* value) FORWARD(device, attr, value)
aclError aclrtSetDevice(int32_t device) FORWARD(device)
aclError aclrtGetDevice(int32_t* device) FORWARD(device)
aclError aclrtCreateStream(aclrtStream* stream) FORWARD(stream)
aclError aclrtDestroyStream(aclrtStream stream) FORWARD(stream)
aclError aclrtSynchronizeStream(aclrtStream stream) FORWARD(stream)
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) FORWARD(stream, timeout)
aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy policy) FORWARD(address, size, policy)
aclError aclrtFree(void* address) FORWARD(address)
aclError aclrtMemcpy(void* target, size_t room, const void* source, size_t size, aclrtMemcpyKind kind)
    FORWARD(target, room, source, size, kind)
aclError aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size, aclrtMemcpyKind kind,
    aclrtStream stream) FORWARD(target, room, source, size, kind, stream)
aclError aclrtSynchronizeDevice() { return forward(__func__); }
aclError aclrtGetLastError(aclrtLastErrLevel level) FORWARD(level)
aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* graph)
    FORWARD(stream, status, graph)
aclError aclrtBinaryLoadFromData(const void* data, size_t size, const aclrtBinaryLoadOptions* options,
    aclrtBinHandle* binary) FORWARD(data, size, options, binary)
aclError aclrtBinaryGetFunction(const aclrtBinHandle binary, const char* name, aclrtFuncHandle* function)
    FORWARD(binary, name, function)

aclError aclrtLaunchKernelWithHostArgs(aclrtFuncHandle function, uint32_t blocks, aclrtStream stream,
    aclrtLaunchKernelCfg* config, void* args, size_t size, aclrtPlaceHolderInfo*, size_t placeholders)
{
    if (drops_launches) return ++dropped_launches, 0;
    uint32_t ub_bytes = 0;
    for (size_t i = 0; config && i < config->numAttrs; ++i) {
        const aclrtLaunchKernelAttr& attr = config->attrs[i];
        if (attr.id == ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE) ub_bytes = attr.value.dynUBufSize;
    }
    return forward(__func__, function, blocks, stream, ub_bytes, args, size, placeholders);
}
}
