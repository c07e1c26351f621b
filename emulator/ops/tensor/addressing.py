"""Which lanes a call works on, and the mask register.

A call runs some *repeats*, each on up to a register's worth of lanes. It has one of these:

- a count of consecutive elements;
- a number of repeats, with a mask that is a count of leading lanes or a bit for each lane;
- a number of repeats, with the mask that `SetVectorMask` left in the mask register.

After `SetMaskCount`, either kind of mask is instead the count of elements in all the repeats.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Core
from ascend_lang.emulator.ops.control import ALL_LANES, COUNTER_MODE, VECTOR_MASK
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.tensor.entries import Given, tensor_table
from ascend_lang.emulator.values import Mask

table = tensor_table()

MASK = "ArrayOr<uint64_t> mask"
SET_MASK = "bool setMask = 1"

REGISTER_BITS = ALL_LANES.bit_length()  # of the mask register
_LOW_WORD = 0xFFFF_FFFF  # all that the vendor's library reads of a count
_MAX_REPEATS = 0xFFFF  # its loops count in 16 bits


class Repeats(NamedTuple):
    times: int
    lanes: int
    bits: int  # the active lanes of each repeat
    last_bits: int  # those of the last one

    def bits_of(self, repeat: int) -> int:
        return self.last_bits if repeat == self.times - 1 else self.bits

    def masks(self) -> Iterator[tuple[int, Mask]]:
        """The number and the mask of each repeat."""
        for repeat in range(self.times):
            yield repeat, mask_of(self.bits_of(repeat), self.lanes)


@lru_cache(maxsize=1024)
def mask_of(bits: int, lanes: int) -> Mask:
    return Mask(np.array([bits >> lane & 1 for lane in range(lanes)], np.bool_))


def ones(count: int) -> int:
    return (1 << count) - 1


def whole(times: int, lanes: int) -> Repeats:
    """Repeats in which every lane is active."""
    if not 0 <= times <= _MAX_REPEATS:
        reason = f"a call on tensors runs 0 to {_MAX_REPEATS:,} repeats, not {times:,}"
        raise Fault("out-of-bounds", reason)
    return Repeats(times, lanes, ones(lanes), ones(lanes))


def counted(count: int, lanes: int) -> Repeats:
    """The repeats over this many consecutive elements."""
    if count < 0:
        raise Fault("out-of-bounds", f"the count of elements is negative: {count}")
    return whole(-(-count // lanes), lanes)._replace(last_bits=ones((count - 1) % lanes + 1))


def is_counter_mode(core: Core) -> bool:
    return bool(core.control & COUNTER_MODE)


def repeats_of(core: Core, given: Given, lanes: int, sets_mask: object = True) -> Repeats:
    """The repeats that a call's `count`, or its `mask` and `repeats`, ask for."""
    if "count" in given:
        return counted(int(given["count"]), lanes)
    mask, is_count = given.get("mask"), is_counter_mode(core)
    if mask is None or not sets_mask:
        bits = core.special.get(VECTOR_MASK, ALL_LANES)
    elif hasattr(mask, "moved"):  # an array
        words = 1 if is_count else -(-lanes // 64)
        bits = sum(int(mask.moved(word).value) << 64 * word for word in range(words))
        if not is_count and lanes <= REGISTER_BITS:  # the library passes it through the register
            core.special[VECTOR_MASK] = bits
    else:
        bits = int(mask) if is_count else ones(min(int(mask) & _LOW_WORD, lanes))
    if is_count:
        return counted(bits & _LOW_WORD, lanes)
    bits &= ones(lanes)
    return whole(int(given.get("repeats", 1)), lanes)._replace(bits=bits, last_bits=bits)


def _set_bits(core: Core, high: Any, low: Any) -> None:
    core.special[VECTOR_MASK] = int(high) << 64 | int(low)


_MASK_MODE = "<T, MaskMode mode = NORMAL>"
table.add("SetVectorMask", f"{_MASK_MODE}(uint64_t high, uint64_t low)", Instruction(_set_bits))


@table.define("SetVectorMask", f"{_MASK_MODE}(int32_t length)")
def _set_length(call: VendorCall) -> Instruction:
    is_count, lanes = call["mode"] == "COUNTER", call.element().lanes

    def run(core: Core, given: Any) -> None:
        length = int(given) & _LOW_WORD
        if is_count:
            core.special[VECTOR_MASK] = length
        else:
            is_full = length >= REGISTER_BITS or length == lanes != 64
            core.special[VECTOR_MASK] = ALL_LANES if is_full else ones(length)

    return Instruction(run)


def _reset(core: Core) -> None:
    core.special.pop(VECTOR_MASK, None)


def _count_elements(core: Core) -> None:
    core.control |= COUNTER_MODE


def _count_lanes(core: Core) -> None:
    core.control &= ~COUNTER_MODE


table.add("ResetMask", "()", Instruction(_reset))
table.add("SetMaskCount", "()", Instruction(_count_elements))
table.add("SetMaskNorm", "()", Instruction(_count_lanes))
