"""The groups of element types that the vendor's type lists are made of."""

import numpy as np

from ascend_lang.hardware import dtypes
from ascend_lang.hardware.dtypes import BF16, F16, F32, ElementType

_BYTE = np.dtype(np.uint8)

# These can only be moved and cast. An "x2" element packs two values, the first in its low bits.
E1M2X2 = ElementType("float4_e1m2fnx2", "fp4x2_e1m2_t", "uint", _BYTE)
S4X2, HIF8 = dtypes.S4X2, dtypes.HIF8
FP4 = (dtypes.E2M1X2, E1M2X2)
PAIRS = (*FP4, S4X2)
STORAGE_ONLY = (dtypes.E8M0, HIF8, *PAIRS)
# Half of an `int4x2_t`. Its `sizeof` is 1, but a tensor's counts and indices are of half bytes.
S4 = ElementType("int4b", "int4b_t", "uint", _BYTE)
HALF_BYTES = (S4, *FP4)  # a tensor of these counts and indexes half bytes

SIGNED = tuple(dtypes.SIGNED_OF_BYTES.values())
INTEGERS = tuple(element for signed in SIGNED for element in (signed, signed.unsigned))
INTEGERS_FROM_16_BITS = INTEGERS[2:]
INTEGERS_TO_32_BITS = INTEGERS[:6]
HALF_AND_FLOAT = (F16, F32)
FLOATS = (F16, BF16, F32)
NUMBERS = (*INTEGERS, *FLOATS)
EVERY = (dtypes.BOOL, *NUMBERS, dtypes.E4M3, dtypes.E5M2, *STORAGE_ONLY)


def of_width(*sizes: int) -> tuple[ElementType, ...]:
    """Every type whose size in bytes is one of these."""
    return tuple(element for element in EVERY if element.bytes in sizes)
