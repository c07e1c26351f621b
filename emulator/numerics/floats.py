"""Float arithmetic as the chip rounds it, on arrays of any shape.

16-bit values are worked on as float32, which has enough spare bits that rounding twice changes
no sum, product, quotient or root.
"""

from collections.abc import Callable
from functools import cache

import ml_dtypes
import numpy as np

from ascend_lang.emulator.values import UNSIGNED, Array
from ascend_lang.hardware.dtypes import BF16, F16, F32, ElementType

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_SIGN = np.uint32(0x8000_0000)
_BELOW_SINGLE = (1 << 29) - 1  # the bits of a float64 that a float32 lacks
_FEW_LANES = 1024
_BELOW_SINGLES = int.from_bytes(_BELOW_SINGLE.to_bytes(8, "little") * _FEW_LANES, "little")
_HALF_TINY = 2.0**-14


def every_value(element: ElementType) -> Array:
    """All the values of an 8- or 16-bit type, in the order of their bits."""
    return np.arange(1 << element.bits, dtype=UNSIGNED[element.bytes]).view(element.numpy)


def look_up(table: Array, lanes: Array) -> Array:
    """The entries, of a table over `every_value`, for these lanes."""
    bits = table.view(UNSIGNED[table.itemsize])
    return bits.take(lanes.view(UNSIGNED[lanes.itemsize]), mode="wrap").view(table.dtype)


@cache
def _widened(element: ElementType) -> Array:
    return every_value(element).astype(np.float32)


def widen(lanes: Array, element: ElementType) -> Array:
    """Floats of 8 and 16 bits as float32. Anything else stays as it is."""
    if not (element.is_float and element.is_narrow):
        return lanes
    if element is BF16:
        return lanes.view(BF16.numpy).astype(np.float32)
    return look_up(_widened(element), lanes)


def narrow(values: Array, element: ElementType) -> Array:
    """Round to a type, to nearest even."""
    if values.dtype == element.numpy:
        return values
    if values.dtype == np.float64 and element is not F32:
        values = round_to(values, element, "CAST_RINT").astype(np.float32)
    return _to_half(values) if element is F16 else values.astype(element.numpy)


def _to_half(values: Array) -> Array:
    """Several times faster than `astype`, and 25 times where results are subnormal."""
    magnitude = np.abs(values)
    np.minimum(magnitude, 65536, out=magnitude)  # which becomes infinity; NaN stays
    # Adding a power of two, 13 binades up, leaves the half's mantissa in the lowest bits.
    exponent = np.maximum(magnitude, _HALF_TINY).view(np.uint32)
    exponent &= 0x7F80_0000
    exponent += 13 << 23
    magnitude += exponent.view(np.float32)
    exponent >>= 13
    half = exponent.astype(np.uint16)
    half += magnitude.view(np.uint32).astype(np.uint16)
    half -= (126 << 10) & 0xFFFF
    np.copyto(half, 0x7E00, where=np.isnan(values))
    half |= np.signbit(values) * np.uint16(0x8000)
    return half.view(np.float16)


def saturate(values: Array, element: ElementType, keep_nan: bool = False) -> Array:
    """Clamp to a type's finite range. NaN becomes 0."""
    clamped = np.clip(values, element.lowest, element.highest)
    if not keep_nan:
        np.copyto(clamped, 0, where=np.isnan(clamped))
    return clamped


@cache
def _smallest_normal(element: ElementType) -> float:
    return float(ml_dtypes.finfo(element.numpy).smallest_normal)


def flush(values: Array, element: ElementType) -> Array:
    """Zero, with its sign, for each value that is subnormal in a type."""
    tiny = _smallest_normal(element)
    if values.size and values.flat[0] > 0 and values.min() >= tiny:  # as after `Exp`: one pass
        return values
    subnormal = np.abs(values) < tiny
    return values * ~subnormal if subnormal.any() else values


def flushing(function: Callable[..., Array], element: ElementType) -> Callable[..., Array]:
    """As the chip's divider and function unit work: subnormal operands and results become zero."""

    def flushed(*operands: Array) -> Array:
        return flush_result(function(*[flush(x, element) for x in operands]), element)

    return flushed


def flush_result(values: Array, element: ElementType) -> Array:
    """As `flush`, but rounded to the type first, which may make a value normal."""
    return flush(widen(narrow(values, element), element), element)


def through_double(function: np.ufunc) -> Callable[..., Array]:
    """A correctly rounded function of float32s. numpy's own float32 forms are up to 2 ulp out."""

    def rounded(*operands: Array) -> Array:
        result = np.empty(np.broadcast(*operands).shape, np.float32)
        return function(*operands, out=result, dtype=np.float64)[()]

    return rounded


def _round_away(values: Array) -> Array:
    whole = np.trunc(values)
    return np.copysign(np.abs(whole) + (np.abs(values - whole) >= 0.5), values)


def _round_odd(values: Array) -> Array:
    whole = np.abs(np.trunc(values))
    return np.copysign(whole + ((whole != np.abs(values)) & (whole % 2 == 0)), values)


TO_INTEGRAL: dict[str, Callable[[Array], Array]] = {
    "CAST_RINT": np.rint,
    "CAST_ROUND": _round_away,
    "CAST_FLOOR": np.floor,
    "CAST_CEIL": np.ceil,
    "CAST_TRUNC": np.trunc,
    "CAST_ODD": _round_odd,
}


def round_to_grid(values: Array, mantissa: int, lowest_exponent: int, rounding: str) -> Array:
    """Round to `mantissa` bits after the point, with gradual underflow and no overflow."""
    step = np.maximum(np.frexp(values)[1] - 1, lowest_exponent) - mantissa
    return np.ldexp(TO_INTEGRAL[rounding](np.ldexp(values, -step)), step)


def round_to(values: Array, element: ElementType, rounding: str) -> Array:
    """The values of a float type that `values` round to, as float64. Overflow is IEEE's."""
    values = values.astype(np.float64, copy=False)
    info = ml_dtypes.finfo(element.numpy)
    rounded = round_to_grid(values, info.nmant, info.minexp, rounding)
    over = (np.abs(rounded) > element.highest) & np.isfinite(values)
    if not over.any():
        return rounded
    away = {"CAST_FLOOR": values < 0, "CAST_CEIL": values > 0}.get(
        rounding, rounding in ("CAST_RINT", "CAST_ROUND")
    )
    return np.where(over, np.copysign(np.where(away, np.inf, element.highest), values), rounded)


def maximum(a: Array, b: Array) -> Array:
    """NaN wins, and +0 is above -0."""
    return _with_zeros_signed(np.maximum(a, b), np.bitwise_and, a, b)


def minimum(a: Array, b: Array) -> Array:
    """NaN wins, and -0 is below +0."""
    return _with_zeros_signed(np.minimum(a, b), np.bitwise_or, a, b)


def _with_zeros_signed(result: Array, of_signs: np.ufunc, a: Array, b: Array) -> Array:
    if result.dtype != np.float32 or not (zeros := result == 0).any():
        return result
    signs = of_signs(a.view(np.uint32), b.view(np.uint32))
    signs &= _SIGN
    np.copyto(result, signs.view(np.float32), where=zeros)
    return result


def multiply_add_to_odd(a: Array, b: Array, c: Array) -> Array:
    """a * b + c of float32s, as a float64 that rounds to any narrower type as the true sum does."""
    return _add_to_odd(np.multiply(a, b, dtype=np.float64), c)


def _add_to_odd(product: Array, c: Array) -> Array:
    total = product + c
    addend = total - product
    error = (product - (total - addend)) + (c - addend)
    # Truncate towards zero, then set the last bit, wherever the sum was rounded.
    inexact = np.abs(error) > 0
    overshot = inexact & (np.signbit(error) != np.signbit(total))
    return ((total.view(np.int64) - overshot) | inexact).view(np.float64)


def multiply_add(a: Array, b: Array, c: Array) -> Array:
    """a * b + c of float32s, rounded once.

    Going through float64 can only be wrong where that lands halfway between two float32s.
    """
    product, addend = a.astype(_DOUBLE) * b.astype(_DOUBLE), c.astype(_DOUBLE)
    total = product + addend
    result = total.astype(_SINGLE, order="C")
    # A tie ends in 28 zeros. And a product that has only 24 bits makes it a sum of two float32s,
    # which may be rounded twice. Few lanes are quicker to test as bytes than as an array.
    if total.size <= _FEW_LANES:
        if b"\0\0\0" not in total.tobytes():
            return result
        if not int.from_bytes(product.tobytes(), "little") & _BELOW_SINGLES:
            return result
    elif not (
        (bits := product.view(np.uint64)).item(0) & _BELOW_SINGLE or (bits & _BELOW_SINGLE).any()
    ):
        return result
    scratch = total.view(np.uint64).astype(np.uint32)
    scratch <<= 3
    is_tie = scratch == _SIGN
    np.left_shift(result.view(np.uint32), 1, out=scratch)
    scratch -= 1
    if scratch.min() < 1 << 24:  # subnormals tie elsewhere
        is_tie |= scratch < 1 << 24
    if (where := np.flatnonzero(is_tie)).size:
        product, addend = (np.broadcast_to(x, total.shape).take(where) for x in (product, addend))
        sums = total.take(where)
        if ((sums - product != addend) | (sums - addend != product)).any():  # most ties are exact
            result.ravel()[where] = _add_to_odd(product, addend)
    return result
