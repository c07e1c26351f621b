// The calls of ACL that an exported project makes. ascendcl.cpp defines them.
#pragma once

#include <cstddef>
#include <cstdint>

typedef int aclError;
typedef void *aclrtStream, *aclmdlRI;
constexpr aclError ACL_SUCCESS = 0;
enum aclrtDevAttr { ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclmdlRICaptureStatus { ACL_MODEL_RI_CAPTURE_STATUS_NONE, ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE };

extern "C" {
const char* aclGetRecentErrMsg();
const char* aclrtGetSocName();
aclError aclrtGetLastError(aclrtLastErrLevel);
aclError aclrtGetDevice(int32_t*);
aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr, int64_t*);
aclError aclrtSynchronizeDevice();
aclError aclrtMemcpy(void*, size_t, const void*, size_t, aclrtMemcpyKind);
aclError aclrtMemcpyAsync(void*, size_t, const void*, size_t, aclrtMemcpyKind, aclrtStream);
aclError aclmdlRICaptureGetInfo(aclrtStream, aclmdlRICaptureStatus*, aclmdlRI*);
}
