// The macros that a compilation starts with. This file holds only #define lines.
#define __cplusplus 201703L
#define __NPU_ARCH__ 3510
#define __CCE_AICORE__ 310
#define __NPU_DEVICE__ 1
#define ASCEND_LANG_UNDEFINED ASCEND_LANG_UNDEFINED
#define ASCEND_LANG_INDEX ASCEND_LANG_INDEX
#define ASCEND_LANG_CHECK_RANGE ASCEND_LANG_CHECK_RANGE
#define ASCEND_LANG_CHECK_LANES ASCEND_LANG_CHECK_LANES
#define ASCEND_LANG_SHOW ASCEND_LANG_SHOW
#define ASCEND_LANG_PRINT(print, on_device, ...) ASCEND_LANG_SHOW(__VA_ARGS__)
#define ASCEND_LANG_NO_AUTO_SYNC ASCEND_LANG_NO_AUTO_SYNC
#define ASCEND_LANG_FOR_CHECKS(...) __for_checks(); __VA_ARGS__; __for_checks()

#define ASCEND_IS_AIV constexpr(!__on_cube_core)
#define ASCEND_IS_AIC constexpr(__on_cube_core)
#define ASCEND_IS_NOT_AIV constexpr(__on_cube_core)
#define ASCEND_IS_NOT_AIC constexpr(!__on_cube_core)
#define ASC_IS_AIV constexpr(!__on_cube_core)
#define ASC_IS_AIC constexpr(__on_cube_core)
#define ASCEND_IS_AICORE constexpr(true)
#define g_coreType (__on_cube_core ? AscendC::AIC : AscendC::AIV)
#define GM_ADDR __gm__ uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type) __task_type(#type);
#define ASCENDC_ASSERT(...)
#define ASSERT(...)
#define ASSERT_MSG(holds, ...) do { if (!(holds)) { printf(__VA_ARGS__); __trap(); } } while (0)
#define DEBUG_CODE(...)
#define ASCENDC_HOST __host__
#define ASCENDC_AICORE __aicore__
#define ASCENDC_HOST_AICORE __host_aicore__
#define __SIMT_DEVICE_FUNCTIONS_DECL__ __simt_callee__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __sync_alias__
#define __sync_noalias__
#define __builtin_bit_cast(type, value) __bit_cast<type>(value)
#define mem_bar(order) AscendC::Reg::LocalMemBar<__##order>()
#define __VST_VLD AscendC::Reg::MemType::VEC_STORE, AscendC::Reg::MemType::VEC_LOAD
#define __VLD_VST AscendC::Reg::MemType::VEC_LOAD, AscendC::Reg::MemType::VEC_STORE
#define __VST_VST AscendC::Reg::MemType::VEC_STORE, AscendC::Reg::MemType::VEC_STORE
#define LAUNCH_BOUND(threads) __launch_bounds__(threads)
#define __local_mem__ __ubuf__
#define __inline__ inline
#define __forceinline__ inline
#define __kfc_workspace__
#define __noinline__
#define __no_simd_vf_fusion__
#define __restrict__
#define __restrict
#define _Pragma(text)
#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))
#define __builtin_expect(value, expected) (value)

#define NULL 0L
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define ASCRT_INF_F INFINITY
#define ASCRT_NAN_F NAN
#define ASCRT_PI_F 3.141592654f
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define CHAR_BIT 8
#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT64_MIN (-9223372036854775807L - 1)
#define INT64_MAX 9223372036854775807L
#define UINT64_MAX 18446744073709551615UL
#define INT_MIN INT32_MIN
#define INT_MAX INT32_MAX
#define UINT_MAX UINT32_MAX
#define SIZE_MAX UINT64_MAX
