// The SIMT calls on 8-bit floats.
#pragma once

#include "asc_bf16.h"

enum __asc_saturation_t { __ASC_NOSAT, __ASC_SATFINITE };
enum __asc_fp8_interpretation_t { __ASC_E4M3, __ASC_E5M2 };
unsigned short __asc_cvt_float2_to_fp8x2(float2, __asc_saturation_t, __asc_fp8_interpretation_t);
