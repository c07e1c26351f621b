"""The small types in numpy: what each code is worth, and the code for a value."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ascend_lang.hardware.dtypes import E2M1X2, E8M0, HIF8, PAIRS, S4X2, SMALL_RANGES, ElementType

Array = NDArray[Any]


def _hifloat8(code: int) -> float:
    """After the sign, a prefix gives the width of the exponent, which has a sign of its own."""
    if code in (0, 0x80):
        return np.nan if code else 0.0
    sign, bits = -1 if code & 0x80 else 1, f"{code & 0x7F:07b}"
    if code & 0x7F == 0x6F:
        return sign * np.inf
    if bits.startswith("0000"):
        return sign * 2.0 ** (int(bits, 2) - 23)
    widths = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
    prefix = next(filter(bits.startswith, widths))
    field, mantissa = bits[len(prefix) :][: widths[prefix]], bits[len(prefix) + widths[prefix] :]
    exponent = int(f"{'-' if field[0] == '1' else ''}1{field[1:]}", 2) if field else 0
    return sign * int(f"1{mantissa}", 2) * 2.0 ** (exponent - len(mantissa))


_CODES = np.arange(256, dtype=np.uint8)
VALUES: dict[ElementType, Array] = {
    E8M0: _CODES.view(E8M0.numpy).astype(np.float32),
    E2M1X2: _CODES[:16].view(ml_dtypes.float4_e2m1fn).astype(np.float32),
    S4X2: _CODES[:16].view(ml_dtypes.int4).astype(np.int8),
    HIF8: np.array([_hifloat8(code) for code in range(256)], np.float32),
}


def decode(stored: Array, element: ElementType) -> Array:
    """The values in an array of bytes. Those of a 4-bit type make the last axis twice as long."""
    codes = np.atleast_1d(stored).view(np.uint8)
    if element in PAIRS:
        codes = np.stack([codes & 15, codes >> 4], -1).reshape(
            *codes.shape[:-1], 2 * codes.shape[-1]
        )
    values: Array = VALUES[element][codes]
    return values


def encode(values: Array, element: ElementType) -> Array:
    """What a kernel stores for these values."""
    values = np.atleast_1d(values)
    if element is S4X2:
        is_float = values.dtype.kind not in "biu" and values.dtype != ml_dtypes.int4
        whole = np.nan_to_num(values.astype(float)).clip(-8, 7) if is_float else values
        return packed(whole.astype(np.int8))
    with np.errstate(over="ignore", invalid="ignore"):
        values = values.astype(np.float32)
    size, is_nan = np.fmin(np.abs(values), SMALL_RANGES[element][1]), np.isnan(values)
    if element is E2M1X2:
        return packed(
            np.where(is_nan, 0, np.copysign(size, values)).astype(ml_dtypes.float4_e2m1fn)
        )
    order = np.argsort(VALUES[element][: 255 if element is E8M0 else 128]).astype(np.uint8)
    steps = VALUES[element][order].astype(float)
    codes = order[np.searchsorted((steps[:-1] + steps[1:]) / 2, size, side="right")]
    if element is HIF8:
        codes = np.where((values < 0) & (codes != 0), codes | 0x80, codes)
    return np.where(is_nan, np.uint8(0x80 if element is HIF8 else 0xFF), codes).view(element.numpy)


def packed(codes: Array) -> Array:
    """Pairs along the last axis, from one byte for each 4-bit value."""
    if codes.shape[-1] % 2:
        raise ValueError(
            f"4-bit values come in pairs, so the last axis of {codes.shape} must be even"
        )
    low = codes.view(np.uint8) & 15
    pairs: Array = low[..., 0::2] | low[..., 1::2] << 4
    return pairs
