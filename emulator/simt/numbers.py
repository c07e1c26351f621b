"""Arithmetic that C's operators and the vendor's calls share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.ops import floats
from ascend_lang.emulator.ops.conversion import Conversion, convert
from ascend_lang.emulator.simt.lanes import NotEmulated
from ascend_lang.hardware.dtypes import ELEMENT_TYPES, F32, S32, U64, ElementType

Function = Callable[..., Any]


def element_of(dtype: np.dtype[Any]) -> ElementType:
    if dtype.name not in ELEMENT_TYPES:
        raise NotEmulated(f"{dtype.name} arithmetic in a SIMT function")
    return ELEMENT_TYPES[dtype.name]


def on_arrays(function: Function) -> Function:
    """Let a function of arrays take the scalars that stand for values which all threads share."""

    @functools.wraps(function)
    def apply(*operands: Any) -> Any:
        if all(operand.ndim for operand in operands):
            return function(*operands)
        result = function(*map(np.atleast_1d, operands))
        return result if any(operand.ndim for operand in operands) else result[0]

    return apply


def in_float32(function: Function) -> Function:
    """Let a function of float32s take 16-bit floats too, with one more rounding."""

    def apply(*operands: Any) -> Any:
        if operands[0].dtype == np.float32:
            return function(*operands)
        element = element_of(operands[0].dtype)
        return floats.narrow(function(*(floats.widen(x, element) for x in operands)), element)

    return on_arrays(apply)


def flushing(function: Function) -> Function:
    """As the chip's divider and function unit work: subnormal operands and results become zero."""

    def apply(*operands: Any) -> Any:
        result = function(*(floats.flush(x, F32) for x in operands))
        return floats.flush(result.astype(np.float32, copy=False), F32)

    return apply


def _skipping_nan(extreme: Function) -> Function:
    def apply(a: Any, b: Any) -> Any:
        result = extreme(a, b)
        if np.isnan(result).any():
            return np.where(np.isnan(a), b, np.where(np.isnan(b), a, result))
        return result

    return in_float32(apply)


fmax, fmin = _skipping_nan(floats.maximum), _skipping_nan(floats.minimum)
_divide = flushing(np.divide)


@on_arrays
def divide(a: Any, b: Any) -> Any:
    if a.dtype == np.float32:
        return _divide(a, b)
    element = element_of(a.dtype)
    quotient = np.divide(*(floats.flush(floats.widen(x, element), element) for x in (a, b)))
    return floats.narrow(floats.flush(quotient, element), element)


def conversion(source: np.dtype[Any], target: np.dtype[Any]) -> Function:
    """C's conversion. Floats become integers by truncating and clamping, and NaN becomes 0."""
    if source == target:
        return lambda data: data
    if target.kind == "b":
        return lambda data: data != 0
    if source.kind == "b" or (source.kind in "iu" and target.kind in "iu"):
        return lambda data: data.astype(target)
    have, want = element_of(source), element_of(target)
    if any(side.is_float and side.bytes == 1 for side in (have, want)):
        raise NotEmulated("converting an 8-bit float with a cast in a SIMT function")
    if want.is_integer and want.bytes < S32.bytes:
        # The vendor says nothing of these. Taking the low bits shows up code that relies on them.
        to_int = rounded_conversion(Conversion(have, S32, "CAST_TRUNC", saturate=True))
        return lambda data: to_int(data).astype(target)
    rounding = "CAST_TRUNC" if want.is_integer else "CAST_RINT"
    return rounded_conversion(Conversion(have, want, rounding, saturate=want.is_integer))


def rounded_conversion(wanted: Conversion) -> Function:
    """The SIMD unit's conversions, and uint64, which it lacks."""

    def from_uint64(data: Any) -> Any:
        # Above 2**53, the low bits matter only as a mark that the value is inexact.
        odd = np.where(data >> 53, (data | ((data & 0x7FF) + 0x7FF)) >> 11 << 11, data)
        return floats.round_to(odd, wanted.target, wanted.rounding).astype(wanted.target.numpy)

    def to_uint64(data: Any) -> Any:
        whole = floats.TO_INTEGRAL[wanted.rounding](floats.widen(data, wanted.source))
        inside = np.where((whole > 0) & (whole < 2.0**64), whole, 0).astype(np.uint64)
        return np.where(whole >= 2.0**64, ~np.uint64(0), inside)

    if U64 in (wanted.source, wanted.target):
        return on_arrays(from_uint64 if wanted.source is U64 else to_uint64)
    return on_arrays(functools.partial(convert, wanted))
