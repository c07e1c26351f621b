"""The vendor's rules on a destination that overlaps a source.

The library's loops load a repeat before they store it, and those with a mask have a barrier between
repeats. So an overlap that the documentation rules out often still has one result, and draws only a
warning. A repeat that reads an earlier one's result with no barrier is a fault of the vector unit.
"""

from functools import lru_cache
from typing import NamedTuple

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer, Core
from ascend_lang.emulator.ops.tensor.accesses import Tensor
from ascend_lang.emulator.ops.tensor.addressing import Repeats, ones
from ascend_lang.hardware.programming_model import BLOCK_BYTES

_REMEDY = "give the result a buffer of its own"


class _Blocks(NamedTuple):
    """A tensor's addresses, in bytes."""

    start: int
    size: int
    block_step: int
    repeat_step: int

    def end(self, repeats: Repeats) -> int:
        last_block = (self.size // BLOCK_BYTES - 1) * self.block_step
        return self.start + (repeats.times - 1) * self.repeat_step + last_block + BLOCK_BYTES

    def active(self, repeats: Repeats, repeat: int) -> list[int]:
        count, bits = self.size // BLOCK_BYTES, repeats.bits_of(repeat)
        lanes, first = repeats.lanes // count, self.start + repeat * self.repeat_step
        return [
            first + n * self.block_step for n in range(count) if bits >> n * lanes & ones(lanes)
        ]


def _blocks(tensor: Tensor) -> _Blocks:
    access, start, block_stride, repeat_bytes = tensor
    return _Blocks(int(start.address), access.size, block_stride * BLOCK_BYTES, repeat_bytes)


@lru_cache(maxsize=1024)
def _broken_rule(target: _Blocks, source: _Blocks, repeats: Repeats, may_carry: bool) -> str | None:
    if target.end(repeats) <= source.start or source.end(repeats) <= target.start:
        return None
    earlier: set[int] = set()
    for repeat in range(repeats.times):
        written, read = target.active(repeats, repeat), source.active(repeats, repeat)
        if not (may_carry or earlier.isdisjoint(read)):
            return "a repeat reads what an earlier one has written"
        if target.size == source.size and written != read and set(written) & set(read):
            return "within a repeat they overlap only in part"
        earlier.update(written)
    return None


def check_repeats(
    core: Core, name: str, target: Tensor, source: Tensor, repeats: Repeats, may_carry: bool
) -> None:
    """The general rule. With `may_carry`, a repeat may read the result of an earlier one."""
    if min(target.access.size, source.access.size) < BLOCK_BYTES:
        return
    if reason := _broken_rule(_blocks(target), _blocks(source), repeats, may_carry):
        heading = f"the vendor does not support this overlap of the operands of `{name}`"
        core.warn("tensor-overlap", f"{heading}: {reason}", _REMEDY)


def require_apart(
    core: Core, name: str, target: BufferPointer, size: int, source: BufferPointer, source_size: int
) -> None:
    """For a call whose page allows no overlap at all. Sizes are in bytes."""
    first = max(int(target.address), int(source.address))
    if first < min(int(target.address) + size, int(source.address) + source_size):
        reason = f"the destination of `{name}` must not overlap its source"
        fault = Fault("undefined-behaviour", reason, remedy=_REMEDY)
        core.report(target.buffer.pinpoint(fault, first))
