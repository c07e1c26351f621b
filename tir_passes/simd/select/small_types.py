"""The conversions of `numerics/small_types.py` that the SIMD unit has a `Cast` for."""

from ascend_lang.hardware.dtypes import BF16, E2M1X2, F32, HIF8, SMALL_RANGES, U8, U32
from ascend_lang.tir_passes.simd.select.casts import cast, cast_register
from ascend_lang.tir_passes.simd.select.vectors import Vector, part_count

_LOW_HALF = 0xFFFF


def _rounded_to_odd(x: Vector) -> Vector:
    """Words whose high halves are bfloat16s that round to the same fp4 as the floats do."""
    bits = x.unsigned()
    return bits | ((bits & _LOW_HALF) + _LOW_HALF)


def to_fp4(low: Vector, high: Vector) -> Vector:
    """The instruction turns the two bfloat16s of each 32-bit word into one byte."""
    words = (_rounded_to_odd(low) >> 16) | (_rounded_to_odd(high) & (_LOW_HALF << 16))
    return cast(words.viewed_as(BF16), E2M1X2).viewed_as(U8)


def from_fp4(code: Vector) -> Vector:
    pairs, layouts = code.parts[0].viewed_as(E2M1X2), range(part_count(F32, code.lanes))
    words = [cast_register(code.code, pairs, BF16, part * code.slot) for part in layouts]
    return (code.with_parts(words).viewed_as(U32) << 16).viewed_as(F32)


def to_hifloat8(x: Vector) -> Vector:
    """The instruction's own saturation would turn NaN into 0."""
    lowest, highest = SMALL_RANGES[HIF8]
    return cast(x.maximum(lowest).minimum(highest), HIF8, "ROUND").viewed_as(U8)


def from_hifloat8(code: Vector) -> Vector:
    return cast(code.viewed_as(HIF8), F32)
