// The SIMT calls on bfloat16.
#pragma once

#include "asc_fp16.h"

SHUFFLES_AND_ATOMICS(bfloat16_t);
bfloat16_t __ll2bfloat16_rn(long long);
bfloat16_t __ull2bfloat16_rn(unsigned long long);
