"""Element types. The compiler and the emulator share these."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import ml_dtypes
import numpy as np

from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES


@dataclass(frozen=True)
class ElementType:
    name: str  # as kernels spell it, and nearly always TVM and numpy too
    c_name: str
    kind: Literal["float", "int", "uint", "bool"]
    numpy: np.dtype[Any]

    @property
    def bytes(self) -> int:
        return self.numpy.itemsize

    @property
    def bits(self) -> int:
        return 8 * self.bytes

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_signed(self) -> bool:
        """Whether it is a signed integer."""
        return self.kind == "int"

    @property
    def is_fp8(self) -> bool:
        """Whether it is an 8-bit float. These are stored and converted, but have no arithmetic."""
        return self.is_float and self.bytes == 1

    @property
    def is_small(self) -> bool:
        """Whether it is one of the small types, which are listed below."""
        return self.name in STORAGE_TYPES

    @property
    def tir_name(self) -> str:
        """TVM has no hifloat8, so a type that the chip lacks stands in for it."""
        return "float8_e5m2fnuz" if self.name == "hifloat8" else self.name

    @property
    def is_wide(self) -> bool:
        """Whether it has 64 bits. The SIMD unit computes on its two 32-bit words."""
        return self.bytes == 8

    @property
    def is_narrow(self) -> bool:
        """Whether it has under 32 bits, so that scalar code computes on it as an int or a float."""
        return self.bytes < 4

    @property
    def lanes(self) -> int:
        """How many fill a vector register."""
        return REGISTER_BYTES // self.bytes

    @property
    def per_block(self) -> int:
        """How many fill a 32-byte block."""
        return BLOCK_BYTES // self.bytes

    @cached_property
    def lowest(self) -> float:
        """The lowest finite value."""
        if self.is_float:
            return float(ml_dtypes.finfo(self.numpy).min)
        return 0 if self.kind == "bool" else int(np.iinfo(self.numpy).min)

    @cached_property
    def highest(self) -> float:
        """The highest finite value."""
        if self.is_float:
            return float(ml_dtypes.finfo(self.numpy).max)
        return 1 if self.kind == "bool" else int(np.iinfo(self.numpy).max)

    @cached_property
    def precision(self) -> tuple[int, int]:
        """The least exponent of a normal value of a float type, and the bits of its fraction."""
        info = ml_dtypes.finfo(self.numpy)
        return int(info.minexp), int(info.nmant)

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The lowest and the highest value of an integer type, or of bool."""
        return int(self.lowest), int(self.highest)

    @property
    def signed(self) -> "ElementType":
        """The signed integer of the same size."""
        return SIGNED_OF_BYTES[self.bytes]

    @property
    def unsigned(self) -> "ElementType":
        """The unsigned integer of the same size, which holds the bits of this type."""
        return UNSIGNED_OF_BYTES[self.bytes]

    def resized(self, size: int) -> "ElementType":
        """The integer of `size` bytes that is signed if this type is."""
        return (SIGNED_OF_BYTES if self.is_signed else UNSIGNED_OF_BYTES)[size]

    def wrap(self, number: int) -> int:
        """The value of this integer type that has the low bits of `number`."""
        lowest, _ = self.limits
        return (number - lowest) % (1 << self.bits) + lowest

    def __str__(self) -> str:
        return self.name


BOOL = ElementType("bool", "bool", "bool", np.dtype(np.bool_))
S8 = ElementType("int8", "int8_t", "int", np.dtype(np.int8))
S16 = ElementType("int16", "int16_t", "int", np.dtype(np.int16))
S32 = ElementType("int32", "int32_t", "int", np.dtype(np.int32))
S64 = ElementType("int64", "int64_t", "int", np.dtype(np.int64))
U8 = ElementType("uint8", "uint8_t", "uint", np.dtype(np.uint8))
U16 = ElementType("uint16", "uint16_t", "uint", np.dtype(np.uint16))
U32 = ElementType("uint32", "uint32_t", "uint", np.dtype(np.uint32))
U64 = ElementType("uint64", "uint64_t", "uint", np.dtype(np.uint64))
F16 = ElementType("float16", "half", "float", np.dtype(np.float16))
BF16 = ElementType("bfloat16", "bfloat16_t", "float", np.dtype(ml_dtypes.bfloat16))
F32 = ElementType("float32", "float", "float", np.dtype(np.float32))
E4M3 = ElementType("float8_e4m3fn", "fp8_e4m3fn_t", "float", np.dtype(ml_dtypes.float8_e4m3fn))
E5M2 = ElementType("float8_e5m2", "fp8_e5m2_t", "float", np.dtype(ml_dtypes.float8_e5m2))

SIGNED_OF_BYTES = {element.bytes: element for element in (S8, S16, S32, S64)}
UNSIGNED_OF_BYTES = {element.bytes: element for element in (U8, U16, U32, U64)}

ELEMENT_TYPES = {
    element.name: element
    for element in (BOOL, S8, S16, S32, S64, U8, U16, U32, U64, F16, BF16, F32, E4M3, E5M2)
}

# The small types: these are stored and converted, but no unit computes in them. An "X2" element
# packs two 4-bit values, the first in its low bits. numpy holds all but e8m0 as plain bytes.
E8M0 = ElementType("float8_e8m0fnu", "fp8_e8m0_t", "float", np.dtype(ml_dtypes.float8_e8m0fnu))
E2M1X2 = ElementType("float4_e2m1fn", "fp4x2_e2m1_t", "uint", np.dtype(np.uint8))
S4X2 = ElementType("int4", "int4x2_t", "uint", np.dtype(np.uint8))
HIF8 = ElementType("hifloat8", "hifloat8_t", "uint", np.dtype(np.uint8))
PAIRS = (E2M1X2, S4X2)
# The lowest and the highest finite value of each.
SMALL_RANGES = {
    E8M0: (2.0**-127, 2.0**127),
    E2M1X2: (-6.0, 6.0),
    S4X2: (-8, 7),
    HIF8: (-32768.0, 32768.0),
}

STORAGE_TYPES = {element.name: element for element in SMALL_RANGES}
ALL_TYPES = ELEMENT_TYPES | STORAGE_TYPES
