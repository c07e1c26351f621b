"""The groups of element types that the vendor's type lists are made of."""

import numpy as np

from ascend_lang.hardware.dtypes import (
    BF16,
    BOOL,
    E2M1X2,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    ElementType,
)

_BYTE = np.dtype(np.uint8)

# These can only be moved and cast. An "x2" element packs two values, the first in its low bits.
E1M2X2 = ElementType("float4_e1m2fnx2", "fp4x2_e1m2_t", "uint", _BYTE)
S4X2 = ElementType("int4x2", "int4x2_t", "uint", _BYTE)
HIF8 = ElementType("hifloat8", "hifloat8_t", "uint", _BYTE)
PAIRS = (E2M1X2, E1M2X2, S4X2)
STORAGE_ONLY = (E8M0, HIF8, *PAIRS)

SIGNED = (S8, S16, S32, S64)
INTEGERS = (S8, U8, S16, U16, S32, U32, S64, U64)
INTEGERS_FROM_16_BITS = INTEGERS[2:]
INTEGERS_TO_32_BITS = INTEGERS[:6]
HALF_AND_FLOAT = (F16, F32)
FLOATS = (F16, BF16, F32)
NUMBERS = (*INTEGERS, *FLOATS)
EVERY = (BOOL, *NUMBERS, E4M3, E5M2, *STORAGE_ONLY)


def of_width(*sizes: int) -> tuple[ElementType, ...]:
    """Every type whose size in bytes is one of these."""
    return tuple(element for element in EVERY if element.bytes in sizes)
