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

template <auto function, typename... Args>
auto asc_vf_call(dim3 threads, Args... args) -> decltype(function(args...));

namespace detail {

template <typename T>
using Shuffled = std::enable_if_t<one_of<T, int32_t, uint32_t, int64_t, uint64_t> || is_float<T>, T>;
template <typename T>
using Reduced = std::enable_if_t<one_of<T, int32_t, uint32_t> || is_ieee<T>, T>;

}  // namespace detail

void asc_syncthreads();
void asc_threadfence_block();
int32_t laneid();
uint32_t asc_activemask();
int32_t asc_any(int32_t predicate);

template <typename T>
detail::Shuffled<T> asc_shfl(T value, int32_t lane);
template <typename T>
detail::Shuffled<T> asc_shfl_up(T value, uint32_t delta);
template <typename T>
detail::Shuffled<T> asc_shfl_xor(T value, int32_t mask);
template <typename T>
detail::Reduced<T> asc_reduce_add(T value);
template <typename T>
detail::Reduced<T> asc_reduce_max(T value);
template <typename T>
detail::Reduced<T> asc_reduce_min(T value);
template <typename T>
detail::Shuffled<T> asc_atomic_add(T* address, T value);
template <typename T>
detail::Shuffled<T> asc_atomic_max(T* address, T value);
template <typename T>
detail::Shuffled<T> asc_atomic_min(T* address, T value);

int max(int, int);
int min(int, int);
bool isnan(float);
bool isinf(float);
bool isfinite(float);
float fabsf(float);
float floorf(float);
float ceilf(float);
float rintf(float);
float truncf(float);
float sqrtf(float);
float expf(float);
float logf(float);
float tanhf(float);
float erff(float);
float fmaxf(float, float);
float fminf(float, float);
float copysignf(float, float);
float fmaf(float, float, float);

int __float_as_int(float);
unsigned __float_as_uint(float);
float __int_as_float(int);
float __uint_as_float(unsigned);
half __ushort_as_half(unsigned short);
bfloat16_t __ll2bfloat16_rn(long long);
bfloat16_t __ull2bfloat16_rn(unsigned long long);

struct float2 {
  float x, y;
};
enum __asc_saturation_t { __ASC_NOSAT, __ASC_SATFINITE };
enum __asc_fp8_interpretation_t { __ASC_E4M3, __ASC_E5M2 };
float2 make_float2(float x, float y);
unsigned short __asc_cvt_float2_to_fp8x2(float2, __asc_saturation_t, __asc_fp8_interpretation_t);
