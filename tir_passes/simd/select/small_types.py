"""The conversions of `numerics/small_types.py` that the SIMD unit has a `Cast` for."""

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BF16, E2M1X2, F32, HIF8, SMALL_RANGES, U8, U16, U32
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.simd.select.casts import cast, cast_register
from ascend_lang.tir_passes.simd.select.vectors import Vector, part_count

_LOW_HALF = 0xFFFF


def to_fp4(low: Vector, high: Vector) -> Vector:
    """The instruction turns the two bfloat16s of each 32-bit word into one byte.

    So that there is only one rounding, each bfloat16 is odd if any bits were cut from it.
    """
    a, b = low.unsigned(), high.unsigned()
    kept, cut = (a >> 16) | (b & (_LOW_HALF << 16)), (a & _LOW_HALF) | (b << 16)
    is_inexact = cut.viewed_as(U16).apply(isa.MINS, constant(1, U16)).viewed_as(U32)
    return cast((kept | is_inexact).viewed_as(BF16), E2M1X2).viewed_as(U8)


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
