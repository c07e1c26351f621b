// Declarations of the SIMT calls that the compiler emits, for `g++ -fsyntax-only`.
// Written from the vendor's documentation.
#pragma once

#include "element_types.h"

#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(threads)

struct dim3 {
  dim3(unsigned x, unsigned y = 1, unsigned z = 1);
  unsigned x, y, z;
};
extern const dim3 threadIdx;
void __trap();

namespace AscendC::Simt {
template <typename... Args>
void printf(const char* format, Args... args);
}

template <auto function, typename... Args>
auto asc_vf_call(dim3 threads, Args... args) -> decltype(function(args...));

// Each header overloads these for its own types. No other type may match by conversion.
#define SHUFFLES_AND_ATOMICS(T) \
  T asc_shfl(T value, int32_t lane, int32_t width = 32); \
  T asc_shfl_up(T value, uint32_t delta, int32_t width = 32); \
  T asc_shfl_down(T value, uint32_t delta, int32_t width = 32); \
  T asc_shfl_xor(T value, int32_t mask, int32_t width = 32); \
  T asc_atomic_add(T* address, T value); \
  T asc_atomic_max(T* address, T value); \
  T asc_atomic_min(T* address, T value)
#define WARP_REDUCTIONS(T) \
  T asc_reduce_add(T value); \
  T asc_reduce_max(T value); \
  T asc_reduce_min(T value)

template <typename T>
T asc_shfl(T, int32_t, int32_t = 32) = delete;
template <typename T>
T asc_shfl_up(T, uint32_t, int32_t = 32) = delete;
template <typename T>
T asc_shfl_down(T, uint32_t, int32_t = 32) = delete;
template <typename T>
T asc_shfl_xor(T, int32_t, int32_t = 32) = delete;
template <typename T>
T asc_reduce_add(T) = delete;
template <typename T>
T asc_reduce_max(T) = delete;
template <typename T>
T asc_reduce_min(T) = delete;

SHUFFLES_AND_ATOMICS(int32_t);
SHUFFLES_AND_ATOMICS(uint32_t);
SHUFFLES_AND_ATOMICS(int64_t);
SHUFFLES_AND_ATOMICS(uint64_t);
SHUFFLES_AND_ATOMICS(float);
WARP_REDUCTIONS(int32_t);
WARP_REDUCTIONS(uint32_t);
WARP_REDUCTIONS(float);

void asc_syncthreads();
void asc_threadfence_block();
void asc_threadfence();
int8_t asc_ldcg(int8_t* address);
uint8_t asc_ldcg(uint8_t* address);
int16_t asc_ldcg(int16_t* address);
uint16_t asc_ldcg(uint16_t* address);
int32_t asc_ldcg(int32_t* address);
uint32_t asc_ldcg(uint32_t* address);
int64_t asc_ldcg(int64_t* address);
uint64_t asc_ldcg(uint64_t* address);
float asc_ldcg(float* address);
int32_t laneid();
uint32_t asc_activemask();
uint32_t asc_ballot(int32_t predicate);
int32_t asc_any(int32_t predicate);

bool isnan(float);
float fabsf(float);
float floorf(float);
float ceilf(float);
float rintf(float);
float truncf(float);
float sqrtf(float);
float expf(float);
float logf(float);
float fmaxf(float, float);
float fminf(float, float);
float fmaf(float, float, float);

int __float2int_rz(float);
unsigned __float2uint_rz(float);
long long __float2ll_rz(float);
unsigned long long __float2ull_rz(float);
int __float_as_int(float);
unsigned __float_as_uint(float);
float __int_as_float(int);
float __uint_as_float(unsigned);

struct float2 {
  float x, y;
};
float2 make_float2(float x, float y);
