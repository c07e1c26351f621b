"""The element types of `T`. Calling one casts to it: `T.float32(x)`."""

from ascend_lang.language.base.value import DType

__all__ = [
    "bfloat16",
    "bool",
    "float4_e2m1fn",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "hifloat8",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip

bool = DType("bool")
"""True or false, stored as a byte."""
int8 = DType("int8")
"""A signed integer of 8 bits."""
int16 = DType("int16")
"""A signed integer of 16 bits."""
int32 = DType("int32")
"""A signed integer of 32 bits."""
int64 = DType("int64")
"""A signed integer of 64 bits."""
uint8 = DType("uint8")
"""An unsigned integer of 8 bits."""
uint16 = DType("uint16")
"""An unsigned integer of 16 bits."""
uint32 = DType("uint32")
"""An unsigned integer of 32 bits."""
uint64 = DType("uint64")
"""An unsigned integer of 64 bits."""
float32 = DType("float32")
"""An IEEE single-precision float."""
float16 = DType("float16")
"""An IEEE half-precision float. Its largest value is 65504."""
bfloat16 = DType("bfloat16")
"""A float of 16 bits, with the range of float32 and 7 bits of mantissa."""
float8_e4m3fn = DType("float8_e4m3fn")
"""A float of 8 bits, with 3 of mantissa and no infinity. Its largest value is 448."""
float8_e5m2 = DType("float8_e5m2")
"""A float of 8 bits, with 2 of mantissa. Its largest finite value is 57344."""
float8_e8m0fnu = DType("float8_e8m0fnu")
"""A power of two in 8 bits: the scale of a block in the MX formats."""
hifloat8 = DType("hifloat8")
"""Huawei's float of 8 bits, which is most precise near 1."""
float4_e2m1fn = DType("float4_e2m1fn")
"""A float of 4 bits, stored two to a byte. Its largest value is 6."""
int4 = DType("int4")
"""A signed integer of 4 bits, stored two to a byte."""
