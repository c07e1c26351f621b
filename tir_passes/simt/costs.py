"""Estimates the work of a warp in parallel loops, so that layouts can be compared.

The unit is one arithmetic operation. The weights are rounded from docs/cycle-model.md.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tvm import ir

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.ir.buffers import GM, scope_of, strides_of
from ascend_lang.tir_passes.ir.traverse import uses
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.simt.threads import Threads, each_bit

_ITERATION, _ADDRESS, _SHUFFLE, _BARRIER = 8, 4, 5, 40
_UB_PASS, _GM_LINE = 8, 11
_BANKS, _BANK_BYTES, _LINE_BYTES = 32, 8, 128
_UNKNOWN_STRIDE = 4096  # elements


@dataclass(eq=False)
class NestWork:
    """What runs directly inside some parallel loops, which are named by their counters."""

    counters: tuple[ir.Var, ...]
    # How many accesses are in GM or not, and move so many bytes for a step of each counter.
    accesses: Counter[tuple[bool, tuple[int, ...]]] = field(default_factory=Counter)

    def add(self, access: Access) -> None:
        steps = tuple(_bytes_a_step(access, counter) for counter in self.counters)
        self.accesses[scope_of(access.buffer) == GM, steps] += 1

    def cost(
        self,
        masks: tuple[int, ...],
        extents: Mapping[ir.Var, int],
        reduced: set[ir.Var],
        scanned: set[ir.Var],
        threads: Threads,
    ) -> int:
        """With these thread bits for each loop."""
        loops = list(zip(self.counters, masks, strict=True))
        shares = {counter: -(-extents[counter] >> mask.bit_count()) for counter, mask in loops}
        each = _ITERATION + _SHUFFLE * sum(m.bit_count() for c, m in loops if c in scanned)
        for (in_gm, steps), count in self.accesses.items():
            each += count * (_ADDRESS + _memory_cost(in_gm, steps, masks))
        across = sum(mask for counter, mask in loops if counter in reduced)
        exchange = _SHUFFLE * across.bit_count() + _BARRIER * bool(across & ~threads.lanes)
        outputs = math.prod(share for counter, share in shares.items() if counter not in reduced)
        return math.prod(shares.values()) * each + outputs * exchange


def _bytes_a_step(access: Access, counter: ir.Var) -> int:
    """An index that is not affine in the counter, such as `j // 4`, is taken to move by one."""
    elements = sum(
        (access.context.facts.affine(index).coefficient(counter) or 1)
        * (known_int(stride) or _UNKNOWN_STRIDE)
        for index, stride in zip(access.indices, strides_of(access.buffer), strict=True)
        if uses(index, counter)
    )
    return elements * element_type(access.buffer).bytes


@lru_cache(maxsize=4096)
def _memory_cost(in_gm: bool, steps: tuple[int, ...], masks: tuple[int, ...]) -> int:
    """Of one access by a warp: its lines of GM, or the most words that it needs from one bank."""
    addresses = {0}
    for step, mask in zip(steps, masks, strict=True):
        for position in range(len(each_bit(mask % WARP_THREADS))):
            addresses |= {address + (step << position) for address in addresses}
    if in_gm:
        return _GM_LINE * len({address // _LINE_BYTES for address in addresses})
    words = {address // _BANK_BYTES for address in addresses}
    return _UB_PASS * max(Counter(word % _BANKS for word in words).values())
