"""Runs a SIMD function a second time, without its data, to learn something about it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import MARKER, Origins
from ascend_lang.emulator.execution.processor import Processor, Rules, VectorCall
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Accesses, BufferPointer, ContiguousParts, IndexedParts
from ascend_lang.emulator.scalars import UNSET, ScalarValue, Symbolic, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.source import unsupported
from ascend_lang.emulator.values import RegTensor
from ascend_lang.hardware.dtypes import S64, ElementType


class DryRun(Processor):
    """The parts of a `VectorUnit` that every such run has in common.

    The real run has made the checks and has had the effects, so this one has neither. Its scalar
    loads give what they gave then, so that it takes the same path.
    """

    def __init__(self, call: VectorCall, rules: Rules, scalars: Iterable[ScalarValue]) -> None:
        super().__init__(rules._replace(watch=None), call.location, Origins())
        self.control = call.control
        self._call, self._scalars = call, iter(scalars)

    def run(self) -> Any:
        return self._call.function(self, *self._call.arguments)

    def read(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        return next(self._scalars, element.numpy.type(0) if element.is_float else 0)

    def visible_stores(self) -> int:
        return 0

    def was_read_ahead(self, visible_stores: int) -> None: ...
    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> None: ...
    def require_aligned(self, pointer: BufferPointer, align: int) -> None: ...
    def barrier(self, earlier: Accesses, later: Accesses) -> None: ...
    def report(self, fault: Fault) -> None: ...
    def print(self, text: str | Symbolic) -> None: ...


class _Used(Exception):
    """A suspect byte has an effect, or the function's path depends on a register."""


class LivenessProbe(DryRun):
    """Finds whether bytes that a SIMD function loads can reach anything that it stores.

    An aligned load has no mask, so correct code reads bytes of the next row that it never uses.
    Those cannot race. To tell them apart, the function is run on no data at all: every byte is
    undefined, and the *suspect* ones carry `MARKER` as their origin. The instructions' own rules
    for undefined lanes then show whether the marker reaches a store.
    """

    def any_used(self, suspects: Mapping[int, ByteSet]) -> bool:
        """`suspects` gives bytes for some of the call's `load`s, which are numbered from 0."""
        self._suspects, self._loads = suspects, 0
        try:
            self.run()
        except (_Used, UndefinedUse):
            return True
        return False

    def results(self) -> Any:
        """What the function returns, with no suspects."""
        self._suspects, self._loads = {}, 0
        try:
            return self.run()
        except _Used:
            reason = "using a scalar after a `__VEC_SCOPE__` whose addresses come from data"
            raise unsupported(reason, self._call.location) from None

    @property
    def special(self) -> dict[str, int]:
        raise _Used

    def load(self, pointer: BufferPointer, size: int, align: int) -> RegTensor:
        taint = np.full(size, UNSET, np.uint8)
        if suspects := self._suspects.get(self._loads):
            taint[suspects.flags(int(pointer.address), size)] = MARKER
        self._loads += 1
        return RegTensor(np.zeros(size, np.uint8), taint)

    def store(self, where: ContiguousParts, value: RegTensor) -> None:
        _, size, _, mask, lanes = where
        taint = value.taint_of(value.size)
        stored = None if taint is None else taint[:size].reshape(lanes, -1).max(axis=1)
        stored = stored if mask is None else mask.select_taint(lanes, stored, None)
        if stored is not None and (stored == MARKER).any():
            raise _Used

    def gather(self, where: IndexedParts) -> RegTensor:
        base, offsets, mask, lanes, size = where
        indices = ContiguousParts(base, S64.bytes * lanes, 1, mask, lanes)
        self.store(indices, offsets)  # an index counts as used
        return RegTensor(np.zeros(lanes * size, np.uint8), np.full(lanes, UNSET, np.uint8))

    def scatter(self, where: IndexedParts, value: RegTensor) -> None:
        self.gather(where)
        base, _, mask, lanes, size = where
        self.store(ContiguousParts(base, size * lanes, 1, mask, lanes), value)

    def number(self, value: RegTensor) -> int:
        raise _Used

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        raise _Used
