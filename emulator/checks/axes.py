"""Indices that leave their axis. The text names the axes, in macros that a device defines away."""

from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.tree import Axis
from ascend_lang.emulator.values import Mask, RegTensor, joint_taint, pure

OUT_OF_BOUNDS = "out-of-bounds"
_INT32, _UINT32 = np.dtype(np.int32), np.dtype(np.uint32)


def leaves(start: Any, length: Any, size: Any) -> Any:
    """Whether any of `length` indices from `start` is outside. It takes numbers or arrays."""
    return (length > 0) & ((start < 0) | (length > size - start))


def fault(axis: Axis, start: int, length: int, size: int) -> Fault:
    name, number = axis
    if number < 0:
        reason = f"`{name}` is {length}, which does not fit an int32"
        remedy = 'declare one of its sizes with T.dynamic(name, "int64")'
        return Fault(OUT_OF_BOUNDS, reason, remedy=remedy)
    where = f"axis {number} of `{name}`, which has {size} elements"
    if length == 1:
        reason = f"index {start} is outside {where}"
    else:
        furthest = start if start < 0 else start + length - 1
        reason = f"the indices {start}:{start + length} reach {furthest}, outside {where}"
    first = start if start < 0 else max(start, size)
    remedy = "guard the access with an `if`, or shorten the loop or the slice"
    return Fault(OUT_OF_BOUNDS, reason, buffer=name, element=first, remedy=remedy)


@pure
def check_lanes(axis: Axis, mask: Mask, sizes: RegTensor, *words: RegTensor) -> Mask:
    """Raise for an active lane whose index is outside. A 64-bit index has a low and a high word.

    An undefined index is left to the access that uses it.
    """
    indices = words[-1].lanes(_INT32)
    if len(words) > 1:
        indices = indices.astype(np.int64) << 32 | words[0].lanes(_UINT32)
    lanes, limits = indices.shape[-1], sizes.lanes(_INT32)
    outside = ((indices < 0) | (indices >= limits)) & mask.active(lanes)
    if outside.any():
        if (taint := joint_taint(lanes, mask, sizes, *words)) is not None:
            outside = outside & (taint == 0)
        if outside.any():
            index, size = (np.broadcast_to(x, outside.shape)[outside][0] for x in (indices, limits))
            raise fault(axis, int(index), 1, int(size))
    return mask
