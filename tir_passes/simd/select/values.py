"""Constants and casts for a value of any kind. `numerics` builds the casts that these lack."""

from typing import Any

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, S32, S64, U8, U32, ElementType
from ascend_lang.tir_passes.simd.select import quantising, wide
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.casts import cast, resize
from ascend_lang.tir_passes.simd.select.masks import PrefixMask
from ascend_lang.tir_passes.simd.select.vectors import filled
from ascend_lang.tir_passes.simd.select.wide import WideVector

Value = Any  # a `Vector`, a `WideVector` or a `LaneMask`, as its element type says


def uniform(code: MachineBuilder, element: ElementType, lanes: int, number: float) -> Value:
    """A number in every lane."""
    if element is BOOL:
        return PrefixMask(code, lanes, lanes if number else 0)
    if element.is_wide:
        return wide.filled_words(code, element, lanes, int(number))
    return filled(code, element, lanes, number)


def has_cast(source: ElementType, target: ElementType) -> bool:
    if source is target or not (source.is_float or target.is_float):
        return True
    conversion = isa.CONVERSIONS.get((source, target))
    return conversion is not None and (target.is_float or conversion.saturates)


def convert(value: Value, target: ElementType) -> Value:
    """The language's cast, for a pair of types that `has_cast` accepts."""
    source = value.element
    if source is target:
        return value
    if source is BOOL:
        return uniform(value.code, target, value.lanes, 1).where(value, 0)
    if target is BOOL:
        return value.compare("NE", 0)
    if source.is_float and target is F32 and value.number is not None:
        return filled(value.code, F32, value.lanes, value.number)
    if target.is_float and isinstance(value, WideVector):
        return wide.to_float(value)
    if target.is_float:
        return cast(value, target, saturate=target.is_fp8)
    if source is F32 and target is S32:
        return quantising.to_int32(value)
    if source.is_float:
        return wide.from_float(value) if target is S64 else cast(value, target, "TRUNC", True)
    if isinstance(value, WideVector):
        return value.viewed_as(target) if target.is_wide else resize(value.low, target)
    if target.is_wide:
        return wide.extended(resize(value, S32 if value.element.is_signed else U32), target)
    return resize(value, target)


def reinterpret(value: Value, target: ElementType) -> Value:
    """The same bits, as another type of that size."""
    if value.element is BOOL:
        value = convert(value, U8)
    return convert(value.unsigned(), BOOL) if target is BOOL else value.viewed_as(target)
