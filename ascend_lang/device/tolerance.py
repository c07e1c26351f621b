"""How far a device's results may be from the emulator's, in `--ascend-device` and in bundles.

A bundle needs nothing of ours, so its `host.h` measures distances itself, against these defaults.
"""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ascend_lang.hardware.dtypes import BOOL, E2M1X2, E8M0, ElementType
from ascend_lang.host.arrays import Array
from ascend_lang.testing import absolute_error, ulp_of

# The chip's exp, log, divide and square root are specified only to 1 ulp, and errors add up.
ULPS = 4
FP8_ULPS = 1


@dataclass(frozen=True)
class Tolerance:
    ulps: float = ULPS  # for floats of 16 and 32 bits
    atol: float | Mapping[str, float] | None = None  # for quantised results: of all, or by name

    def __post_init__(self) -> None:
        steps = self.atol.values() if isinstance(self.atol, Mapping) else [self.atol or 0]
        for amount in (self.ulps, *steps):
            if not isinstance(amount, numbers.Real) or not float(amount) >= 0:
                raise ValueError(f"a tolerance is a number from 0, not {amount!r}")

    def of(self, name: str, element: ElementType) -> float:
        """The most that `distances` may give for a tensor."""
        if element is BOOL or (element.is_float and not element.is_fp8):
            return self.ulps if element.is_float else 0
        default = min(self.ulps, FP8_ULPS) if element.is_fp8 and element is not E8M0 else 0
        if isinstance(self.atol, Mapping):
            return self.atol.get(name, default)
        # Wide integers are indices and counts, so like scales they have to be named.
        is_meant = element.bytes <= 2 and element is not E8M0
        return self.atol if self.atol is not None and is_meant else default


def distances(got: Array, wanted: Array, element: ElementType) -> Array:
    """For floats in ulps, of the value or of the tensor's mean magnitude; otherwise in steps."""
    if element is E2M1X2:
        low, high = (np.abs(_fp4_rank(got >> n) - _fp4_rank(wanted >> n)) for n in (0, 4))
        return np.maximum(low, high).astype(np.float64)
    if element is E8M0:
        a, b = got.view(np.uint8), wanted.view(np.uint8)
        return np.where((a == 0xFF) != (b == 0xFF), np.inf, absolute_error(a, b))  # 0xFF is NaN
    with np.errstate(all="ignore"):
        if not element.is_float:
            return absolute_error(got, wanted)
        size = np.nan_to_num(np.abs(wanted.astype(np.float64)), posinf=0)
        return absolute_error(got, wanted) / ulp_of(np.maximum(size, size.mean()), element.numpy)


def _fp4_rank(bits: Array) -> Array:
    """The place of the 4-bit float in the low bits among the values of its type."""
    return np.where(bits & 8, -1, 1) * (bits & 7)
