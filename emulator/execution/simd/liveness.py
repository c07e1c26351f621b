"""Whether bytes that a SIMD function loads can reach anything that it stores.

An aligned load has no mask, so correct code reads bytes of the next row that it never uses. Those
cannot race. To tell them apart, the function is run on no data at all: every byte is undefined, and
the *suspect* ones carry `MARKER` as their origin. The instructions' own rules for undefined lanes
then show whether the marker reaches a store.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import MARKER
from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.dry_run import DryRun
from ascend_lang.emulator.machine import BufferPointer, IndexedParts
from ascend_lang.emulator.scalars import UNSET, ScalarValue, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.values import Mask, RegTensor, Taint
from ascend_lang.hardware.dtypes import S64


class _Used(Exception):
    """A suspect byte has an effect, or the function's path depends on a register."""


def any_used(
    call: VectorCall, rules: Rules, suspects: Mapping[int, ByteSet], scalars: Sequence[ScalarValue]
) -> bool:
    """`suspects` gives bytes for some of the call's `load`s, which are numbered from 0.

    `scalars` are the values that its scalar loads gave, in order.
    """
    try:
        call.function(_Probe(call, rules, suspects, scalars), *call.arguments)
    except (_Used, UndefinedUse):
        return True
    return False


class _Probe(DryRun):
    def __init__(
        self,
        call: VectorCall,
        rules: Rules,
        suspects: Mapping[int, ByteSet],
        scalars: Sequence[ScalarValue],
    ) -> None:
        super().__init__(call, rules, scalars)
        self._suspects = suspects
        self._loads = 0

    @property
    def special(self) -> dict[str, int]:
        raise _Used

    def load(self, pointer: BufferPointer, size: int, align: int) -> RegTensor:
        taint = np.full(size, UNSET, np.uint8)
        if suspects := self._suspects.get(self._loads):
            taint[suspects.flags(int(pointer.address), size)] = MARKER
        self._loads += 1
        return RegTensor(np.zeros(size, np.uint8), taint)

    def store(
        self,
        pointer: BufferPointer,
        value: RegTensor,
        size: int,
        align: int,
        mask: Mask | None = None,
        lanes: int = 1,
    ) -> None:
        taint = value.taint_of(value.size)
        stored = None if taint is None else taint[:size].reshape(lanes, -1).max(axis=1)
        _require_unused(stored if mask is None else mask.select_taint(lanes, stored, None))

    def gather(self, where: IndexedParts) -> RegTensor:
        base, offsets, mask, lanes, size = where
        self.store(base, offsets, S64.bytes * lanes, 1, mask, lanes)  # an index counts as used
        return RegTensor(np.zeros(lanes * size, np.uint8), np.full(lanes, UNSET, np.uint8))

    def scatter(self, where: IndexedParts, value: RegTensor) -> None:
        self.gather(where)
        self.store(where.base, value, where.size * where.lanes, 1, where.mask, where.lanes)

    def number(self, value: RegTensor) -> int:
        raise _Used

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        raise _Used


def _require_unused(taint: Taint) -> None:
    if taint is not None and (taint == MARKER).any():
        raise _Used
