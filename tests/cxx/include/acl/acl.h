// The ACL calls of a bundle's host program. They act on host memory, so that it can also be run.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

using aclError = int;
using aclrtStream = void*;
constexpr aclError ACL_SUCCESS = 0;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtDevAttr { ACL_DEV_ATTR_VECTOR_CORE_NUM };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST };

inline aclError aclInit(const char* /*config*/) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t device) { return device == 0 ? ACL_SUCCESS : 1; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream*) { return ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return "no such device"; }

// The device has as many vector cores as the environment's VECTOR_CORES says, or else 64.
inline aclError aclrtGetDeviceInfo(uint32_t /*device*/, aclrtDevAttr, int64_t* value) {
  const char* cores = std::getenv("VECTOR_CORES");
  *value = cores ? std::atoi(cores) : 64;
  return *value < 0 ? 1 : ACL_SUCCESS;
}

inline aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
  *address = std::malloc(size);
  return ACL_SUCCESS;
}

inline aclError aclrtFree(void* address) {
  std::free(address);
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t count, aclrtMemcpyKind) {
  std::memcpy(dst, src, count);
  return count <= room ? ACL_SUCCESS : 1;
}
