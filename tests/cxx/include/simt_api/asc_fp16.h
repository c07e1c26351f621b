// The SIMT calls on halves, which `asc_simt.h` does not declare.
#pragma once

#include "asc_simt.h"

SHUFFLES_AND_ATOMICS(half);
WARP_REDUCTIONS(half);
half __ushort_as_half(unsigned short);
