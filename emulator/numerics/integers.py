"""Integer arithmetic that numpy lacks."""

import numpy as np

from ascend_lang.emulator.values import UNSIGNED, Array


def high_product(x: Array, y: Array) -> Array:
    """The upper half of the full product of two 32-bit or two 64-bit integers."""
    if x.itemsize == 4:
        return (np.multiply(x, y, dtype=f"{x.dtype.kind}8") >> 32).astype(x.dtype)
    a, b, low = x.view(UNSIGNED[8]), y.view(UNSIGNED[8]), 0xFFFF_FFFF
    middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32)
    carry = (a & low) * (b >> 32) + (middle & low) >> 32
    high = (a >> 32) * (b >> 32) + (middle >> 32) + carry
    return (high - b * (x < 0) - a * (y < 0)).astype(x.dtype)


def quotient(a: Array, b: Array) -> Array:
    """Rounded towards zero. Division by zero sets every bit."""
    divisor = b + (b == 0)
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, divisor)) // divisor)
