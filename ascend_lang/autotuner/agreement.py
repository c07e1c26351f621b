"""Whether two runs gave the same results, but for the order of their sums."""

from dataclasses import dataclass

import numpy as np

from ascend_lang.autotuner.runs import Results
from ascend_lang.device.tolerance import distances
from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.host.arrays import Array
from ascend_lang.testing import absolute_error

# By a type's bytes, in ulps or in steps of a quantised value. Wider integers must be equal.
_FLOAT_ULPS = {4: 1024, 2: 4}
_BYTE_STEPS = 1


@dataclass(frozen=True)
class Agreement:
    rtol: float | None = None
    atol: float | None = None

    def difference(self, got: Results, wanted: Results) -> str | None:
        """The first way in which `got` is not `wanted`, in words."""
        if got.keys() != wanted.keys():
            return f"it writes {', '.join(got) or 'nothing'}, not {', '.join(wanted) or 'nothing'}"
        for name, (array, element) in got.items():
            other = wanted[name][0]
            if array.shape != other.shape:
                return f"`{name}` has shape {array.shape}, not {other.shape}"
            if array.dtype == other.dtype and array.tobytes() == other.tobytes():
                continue
            if (is_bad := self._differs(array, other, element)).any():
                at = np.unravel_index(is_bad.argmax(), is_bad.shape)
                place = f"`{name}[{', '.join(map(str, at))}]` is {array[at]}, not {other[at]}"
                return f"{place} ({is_bad.sum():,} of {array.size:,} elements differ)"
        return None

    def _differs(self, got: Array, wanted: Array, element: ElementType) -> Array:
        if self.rtol is None and self.atol is None:
            most = _FLOAT_ULPS.get(element.bytes, 0) if element.is_float else 0
            is_quantised = element.bytes == 1 and element is not BOOL
            return distances(got, wanted, element) > (_BYTE_STEPS if is_quantised else most)
        with np.errstate(all="ignore"):
            size = np.nan_to_num(np.abs(wanted.astype(np.float64)), posinf=0)
            return absolute_error(got, wanted) > (self.atol or 0) + (self.rtol or 0) * size
