// The double of the vendor's shared-memory library. A test points `shmem_double` at shmem.py.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {
__attribute__((visibility("default"), weak)) int64_t (*shmem_double)(const char*, int64_t, int64_t);
}

enum { ACLSHMEM_STATUS_IS_INITIALIZED = 2 };

inline int aclshmemx_init_status() { return shmem_double(__func__, 0, 0); }
inline int aclshmem_my_pe() { return shmem_double(__func__, 0, 0); }
inline int aclshmem_n_pes() { return shmem_double(__func__, 0, 0); }
inline void aclshmem_barrier_all() { shmem_double(__func__, 0, 0); }
inline void* aclshmem_align(size_t alignment, size_t size) { return (void*)shmem_double(__func__, alignment, size); }
inline void* aclshmem_ptr(void* address, int pe) { return (void*)shmem_double(__func__, (int64_t)address, pe); }
inline void aclshmem_free(void* address) { shmem_double(__func__, (int64_t)address, 0); }
