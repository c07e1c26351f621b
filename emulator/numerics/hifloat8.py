"""`hifloat8_t`, Huawei's 8-bit float, which has fewer mantissa bits the further it is from 1.

After the sign, a prefix says how many bits the exponent has. These hold the exponent's own sign,
and its magnitude without the leading 1. The remaining bits are the mantissa.
"""

from functools import cache

import numpy as np

from ascend_lang.emulator.values import Array, Bytes

_EXPONENT_BITS = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}  # by prefix
_SIGN = _NAN = 0x80
_INFINITY = 0x6F  # the code that would be 1.5 * 2 ** 15


def _magnitude(code: int) -> float:
    bits = f"{code:07b}"
    prefix = next((each for each in _EXPONENT_BITS if bits.startswith(each)), None)
    if prefix is None:
        return 2.0 ** (code - 23) if code else 0
    end = len(prefix) + _EXPONENT_BITS[prefix]
    field, mantissa = bits[len(prefix) : end], bits[end:]
    exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if field else 0
    return (1 + int(mantissa, 2) / 2 ** len(mantissa)) * 2.0**exponent


@cache
def _magnitudes() -> Array:
    return np.array([_magnitude(code) for code in range(_SIGN)], np.float32)


def decode(codes: Bytes) -> Array:
    """As float32."""
    values = np.concatenate([_magnitudes(), -_magnitudes()])
    values[[_INFINITY, _SIGN | _INFINITY, _NAN]] = np.inf, -np.inf, np.nan
    return values.take(codes)


def encode(values: Array, saturates: bool) -> Bytes:
    """Round to the nearest, with ties away from zero. Saturation also turns NaN into 0."""
    codes = np.argsort(_magnitudes()).astype(np.uint8)[: -1 if saturates else None]
    ascending = _magnitudes()[codes]
    found = codes[np.searchsorted((ascending[:-1] + ascending[1:]) / 2, np.abs(values), "right")]
    found |= ((values < 0) & (found != 0)) * np.uint8(_SIGN)
    return np.where(np.isnan(values), np.uint8(0 if saturates else _NAN), found)
