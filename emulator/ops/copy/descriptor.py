"""The fields of a copy that both APIs share: their ranges, and the padding of rows."""

from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Core, Padding
from ascend_lang.emulator.scalars import concretise
from ascend_lang.hardware.dtypes import ElementType

MAX_ROWS = 4095
MAX_ROW_BYTES = (1 << 21) - 1


def within(name: str, value: Any, highest: int, lowest: int = 0) -> int:
    """A field of a copy's descriptor. The chip would drop the bits that do not fit."""
    number = int(value)
    if not lowest <= number <= highest:
        reason = f"a copy's {name} is {number}, outside the range {lowest} to {highest}"
        raise Fault("out-of-bounds", reason)
    return number


def element_bytes(value: Any, element: ElementType) -> bytes:
    return np.asarray(concretise(value)).astype(element.numpy).tobytes()


def padding(
    core: Core, element: ElementType, left: Any, right: Any, value: bytes | None
) -> Padding:
    """Pads of `left` and `right` elements. Without a `value`, they take `SetPadValue`'s."""
    most = element.per_block
    left, right = within("leftPadding", left, most), within("rightPadding", right, most)
    if value is None and "pad" in core.special:
        value = core.special["pad"].to_bytes(8, "little")[: element.bytes]
    filler = value if left or right else None
    return Padding(left * element.bytes, right * element.bytes, value, filler)
