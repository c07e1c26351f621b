// The SIMT calls on bfloat16.
#pragma once

#include "asc_fp16.h"

SHUFFLES_AND_ATOMICS(bfloat16_t);
