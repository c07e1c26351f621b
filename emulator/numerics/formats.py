"""Conversion of values between element types, in each of the vendor's rounding modes."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import E1M2X2, HIF8, INTEGERS, PAIRS, S4X2
from ascend_lang.emulator.values import Array
from ascend_lang.hardware import small_types
from ascend_lang.hardware.dtypes import (
    BF16,
    E2M1X2,
    E8M0,
    F16,
    F32,
    S16,
    S32,
    S64,
    U32,
    ElementType,
)

# Each 4-bit float's magnitudes, by its three low bits; its mantissa bits; its lowest exponent.
_FP4 = {
    E2M1X2: (np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]), 1, 0),
    E1M2X2: (np.arange(8) / 4, 2, 0),
}

_HIF8_VALUES = small_types.VALUES[HIF8].astype(np.float64)
# Its positive codes in order. Rounding takes the last one, infinity, as what its fields say.
_HIF8_CODES = np.argsort(_HIF8_VALUES[:128]).astype(np.uint8)
_HIF8_STEPS = np.minimum(_HIF8_VALUES[_HIF8_CODES], 1.5 * 2**15)

# The endings of the C API's conversions, as in `asc_float2half_rn` and `__float2half_rn`.
ROUNDING_SUFFIXES = {
    "_rn": "CAST_RINT",
    "_rna": "CAST_ROUND",
    "_rd": "CAST_FLOOR",
    "_ru": "CAST_CEIL",
    "_rz": "CAST_TRUNC",
    "_ro": "CAST_ODD",
}


class Conversion(NamedTuple):
    source: ElementType
    target: ElementType
    rounding: str = "CAST_RINT"
    saturate: bool = False
    keep_nan: bool = False  # when saturating


def convert(conversion: Conversion, lanes: Array) -> Array:
    """Lanes of the source type as the target type. A 4-bit value has a byte to itself."""
    if not lanes.ndim:
        return convert(conversion, lanes.reshape(1))[0]
    source, target = conversion.source, conversion.target
    if source.is_float and target is F32:
        return floats.widen(lanes, source)
    if source.is_narrow:
        return floats.look_up(_table(conversion), lanes)
    if source is F32 and target.is_fp8:
        # Rounding to odd in 16 bits loses nothing that an 8-bit float depends on.
        bits = lanes.view(np.uint32)
        sticky = ((bits & 0xFFFF) + 0xFFFF) | bits
        return floats.look_up(_table(conversion._replace(source=BF16)), (sticky >> 16).astype("u2"))
    if source is F32 and target.is_float and conversion.rounding == "CAST_RINT":
        bounded = floats.saturate(lanes, target) if conversion.saturate else lanes
        return floats.narrow(bounded, target)
    if source is S32 and target is F32 and conversion.rounding == "CAST_RINT":
        return lanes.astype(np.float32)
    if source is F32 and target in INTEGERS and _well_inside(lanes, target):
        return floats.TO_INTEGRAL[conversion.rounding](lanes).astype(target.numpy)
    return _convert(conversion, lanes)


def _well_inside(lanes: Array, target: ElementType) -> bool:
    """Whether no lane is NaN or near the ends of an integer type, so that none needs clamping."""
    lowest, highest = target.lowest / 2, target.highest / 2
    return bool(lanes.min(initial=0) >= lowest and lanes.max(initial=0) < highest)


@cache
def _table(conversion: Conversion) -> Array:
    return _convert(conversion, floats.every_value(conversion.source))


def _convert(conversion: Conversion, lanes: Array) -> Array:
    source, target, rounding, saturate, keep_nan = conversion
    if E8M0 in (source, target):
        return _exponent_only(lanes, target)
    values = _decode(lanes, source)
    if target is HIF8:
        return _encode_hifloat8(values, lanes, conversion)
    if target in _FP4:
        return _encode_fp4(values, target, rounding)
    if target.is_float:
        if values.dtype.kind != "f":
            values = _to_odd_double(values)
        rounded = floats.round_to(values, target, rounding)
        if saturate and target is not F32:
            rounded = floats.saturate(rounded, target, keep_nan)
        return rounded.astype(np.float32).astype(target.numpy)
    low, high = (-8, 7) if target is S4X2 else (int(target.lowest), int(target.highest))
    if values.dtype.kind == "f":
        values = _to_integer(floats.TO_INTEGRAL[rounding](values), low, high, saturate)
    elif saturate or (source, target) == (S16, U32):
        values = np.clip(values, low, high)
    return (values & 15 if target is S4X2 else values).astype(target.numpy)


def _decode(lanes: Array, element: ElementType) -> Array:
    """Exactly, as float64 or a 64-bit integer."""
    if element.is_wide:
        return lanes
    if element is HIF8:
        return _HIF8_VALUES[lanes]
    if element is S4X2:
        return ((lanes.astype(np.int64) & 15) ^ 8) - 8
    if element in PAIRS:
        return _FP4[element][0][lanes & 7] * np.where(lanes & 8, -1, 1)
    return floats.widen(lanes, element).astype(np.float64 if element.is_float else np.int64)


def _to_odd_double(integers: Array) -> Array:
    """Doubles that round to float32 just as the integers do."""
    odd = (integers | ((integers & 0x7FF) + 0x7FF)) >> 11 << 11
    return np.where(np.abs(integers >> 1) < 1 << 51, integers, odd).astype(np.float64)


def _to_integer(whole: Array, low: int, high: int, saturate: bool) -> Array:
    """Without saturation the low bits are kept, but infinities still clamp. NaN gives 0."""
    clamps = True if saturate else np.isinf(whole)
    if saturate and high < 1 << 53:
        return np.nan_to_num(np.clip(whole, low, high), copy=False).astype(np.int64)
    finite = np.where(np.isfinite(whole), whole, 0)
    wrapped = (finite - np.rint(finite / 2.0**64) * 2.0**64).clip(-(2.0**63), 2.0**63)
    integers = np.where(wrapped == 2.0**63, -(2.0**63), wrapped).astype(np.int64)
    integers = np.where(clamps & (whole >= high), S64.wrap(high), integers)
    return np.where(clamps & (whole <= low), low, integers)


def _encode_fp4(values: Array, target: ElementType, rounding: str) -> Array:
    magnitudes, mantissa, lowest_exponent = _FP4[target]
    bounded = np.clip(np.where(np.isnan(values), 0, values), -magnitudes[-1], magnitudes[-1])
    rounded = floats.round_to_grid(bounded, mantissa, lowest_exponent, rounding)
    return (np.searchsorted(magnitudes, np.abs(rounded)) | np.signbit(rounded) << 3).astype("u1")


def _encode_hifloat8(values: Array, lanes: Array, conversion: Conversion) -> Array:
    """Ties go away from zero. Far from 1, hybrid rounding takes its threshold from the low bits."""
    size, last = np.fmin(np.abs(values), _HIF8_STEPS[-1]), len(_HIF8_STEPS) - 1
    below = np.minimum(np.searchsorted(_HIF8_STEPS, size, side="right") - 1, last - 1)
    fraction = (size - _HIF8_STEPS[below]) / (_HIF8_STEPS[below + 1] - _HIF8_STEPS[below])
    threshold: Array | float = 0.5
    if conversion.rounding == "CAST_HYBRID":
        if conversion.source is F16:
            noise = (2 * (lanes.view(np.uint16) & 1) + 1) / 4
        else:
            noise = (lanes.view(np.uint32) & 0x3FFF) / 2**14
        threshold = np.where((size >= 16) | ((size >= 2.0**-23) & (size < 2.0**-3)), noise, 0.5)
    codes = _HIF8_CODES[np.minimum(below + (fraction >= threshold), last - conversion.saturate)]
    codes = np.where((values < 0) & (codes != 0), codes | 0x80, codes)
    return np.where(np.isnan(values), np.uint8(0 if conversion.saturate else 0x80), codes)


def _exponent_only(lanes: Array, target: ElementType) -> Array:
    """The vendor's library moves the exponent field between bfloat16 and e8m0, with no rounding."""
    if target is E8M0:
        return (lanes.view(np.uint16) >> 7).astype(np.uint8).view(target.numpy)
    exponents = lanes.view(np.uint8).astype(np.uint16)
    return np.where(exponents == 0xFF, np.uint16(0x7FC0), exponents << 7).view(target.numpy)
