"""The language's cast between any two types, built from the conversions that the chip has.

To a float: round once, to nearest even; fp8 saturates. Float to integer: truncate and clamp, and
NaN gives 0. Between integers: wrap. To bool: whether the value is not 0.
"""

from typing import Any

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BF16, BOOL, F16, F32, S32, S64, U8, U32, U64, ElementType
from ascend_lang.tir_passes.legalise.builder import Builder
from ascend_lang.tir_passes.legalise.conversions import cast, resize
from ascend_lang.tir_passes.legalise.masks import Leading, Mask
from ascend_lang.tir_passes.legalise.vectors import Vector, filled
from ascend_lang.tir_passes.legalise.wide import (
    Wide,
    extended,
    float_to_wide,
    wide_filled,
    wide_to_float,
)

Value = Any  # a Vector, a Wide or a Mask, as its element type says


def uniform(code: Builder, element: ElementType, lanes: int, number: float) -> Value:
    """A number in every lane."""
    if element is BOOL:
        return Leading(code, lanes, lanes if number else 0)
    if element in isa.INT64:
        return wide_filled(code, element, lanes, int(number))
    return filled(code, element, lanes, number)


def convert(value: Value, target: ElementType) -> Value:
    source = value.element
    if source is target:
        return value
    if source is BOOL:
        return uniform(value.code, target, value.lanes, 1).where(value, 0)
    if target is BOOL:
        return _is_nonzero(value)
    if source.is_float:
        return _float_to_float(value, target) if target.is_float else _to_integer(value, target)
    return _to_float(value, target) if target.is_float else _integer_to_integer(value, target)


def _is_nonzero(value: Value) -> Mask:
    if value.element in isa.FP8:
        value = value.unsigned() << 1  # drops the sign, so that -0 is 0
    return value.compare("NE", 0)


def _integer_to_integer(value: Value, target: ElementType) -> Value:
    if isinstance(value, Wide):
        return value.viewed_as(target) if target in isa.INT64 else resize(value.low, target)
    if target in isa.INT64:
        return extended(resize(value, S32 if value.element.kind == "int" else U32), target)
    return resize(value, target)


def _float_to_float(value: Vector, target: ElementType) -> Vector:
    if target is F32 and value.number is not None:
        return filled(value.code, F32, value.lanes, value.number)
    if (value.element, target) not in isa.CONVERSIONS:
        value = cast(value, F32)  # exact
    return cast(value, target, saturate=target in isa.FP8)


def _to_integer(value: Vector, target: ElementType) -> Value:
    direct = isa.CONVERSIONS.get((value.element, target))
    if direct and direct.saturates and target is not S64:
        return cast(value, target, "TRUNC", saturate=True)
    value = convert(value, F32)
    if target is S64:
        return float_to_wide(value)
    if target in (U32, U64):
        # The upper half of the range goes through the signed conversion, less its top bit.
        signed, top = isa.SIGNED_OF_BYTES[target.bytes], 1 << (target.bits - 1)
        is_high = value.compare("GE", top)
        rest = _to_integer((value - top).where(is_high, value.maximum(0)), signed).unsigned()
        return (rest | top).where(is_high, rest)
    whole = cast(value, S32, "TRUNC", saturate=True)
    if target is S32:
        return whole
    if (S32, target) in isa.CONVERSIONS:
        return cast(whole, target, saturate=True)
    return resize(whole.maximum(target.lowest).minimum(target.highest), target)


def _to_float(value: Value, target: ElementType) -> Vector:
    source = value.element
    if (source, target) in isa.CONVERSIONS and source is not S64:
        return cast(value, target)
    if source.bytes < 4:
        exact = cast(value, F16) if source.bytes == 1 else convert(value, S32)
        return convert(convert(exact, F32), target)
    if target is not BF16:
        # Integers that float32 has to round overflow every narrower float but bfloat16.
        return convert(_to_float32(value, "RINT"), target)
    # Rounding to odd first leaves the second rounding with the right answer.
    below, above = _to_float32(value, "FLOOR"), _to_float32(value, "CEIL")
    return cast(below.where((below.unsigned() << 31).compare("NE", 0), above), BF16)


def _to_float32(value: Value, rounding: str) -> Vector:
    """From an integer of 32 or 64 bits."""
    if value.element is S64:
        return wide_to_float(value, rounding)
    if value.element is S32:
        return cast(value, F32, rounding)
    # Halve what the signed conversion would misread. The lost bit stays, as a sticky bit.
    is_high = value.signed().compare("LT", 0)
    halved = ((value >> 1) | (value & 1)).where(is_high, value)
    result = _to_float32(halved.signed(), rounding)
    return (result + result).where(is_high, result)


def reinterpret(value: Value, target: ElementType) -> Value:
    """The same bits, as another type of that size."""
    if value.element is BOOL:
        value = convert(value, U8)
    return convert(value.unsigned(), BOOL) if target is BOOL else value.viewed_as(target)
