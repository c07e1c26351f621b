"""The plain way to run a SIMD function: one instruction at a time, on one core."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.checks.undefined import PAST_BUFFER
from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.execution.simd.checked_unit import VEC_LOAD, VEC_STORE, CheckedUnit
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.machine import Argument, BufferPointer, ContiguousParts, IndexedParts
from ascend_lang.emulator.scalars import ScalarValue, Symbolic, UndefinedScalar
from ascend_lang.emulator.values import Array, Mask, RegTensor, Taint, splat, tidy
from ascend_lang.hardware.dtypes import S64, U8, ElementType

_Index: TypeAlias = slice | Array  # some bytes, of the UB or of a register


def interpret(
    core: CoreState, function: Callable[..., None], arguments: Sequence[Argument]
) -> tuple[VectorCall, Summary]:
    """Run a SIMD function on a core's UB, and report a barrier that it lacks."""
    call = VectorCall(function, tuple(map(passed, arguments)), core.control, core.at)
    unit = Interpreter(call, core)
    unit.run(call.arguments)
    summary = Summary(unit, core.launch.liveness)
    with unit.reporting():
        if hazard := summary.first_real(unit.order.hazards):
            raise hazard.fault()
    return call, summary


def passed(value: Argument) -> Argument:
    """An argument as a SIMD function gets it: structs are copied, and addresses are numbers."""
    if isinstance(value, BufferPointer) and type(value.address) is not int:
        return BufferPointer(value.buffer, int(value.address))
    return list(map(passed, value)) if isinstance(value, list) else value


class Interpreter(CheckedUnit):
    """A `VectorUnit` that works on the data."""

    def __init__(self, call: VectorCall, core: CoreState) -> None:
        super().__init__(call, core.rules, core.origins)
        self.special = core.special
        self._core = core
        self._ub = core.ub
        self._branches = [0]  # the origin that the enclosing undefined conditions pass on

    def print(self, text: str | Symbolic) -> None:
        self._core.output(text)

    def load(self, pointer: BufferPointer, size: int, align: int) -> RegTensor:
        access = self.check_load(pointer, size, align)
        return self._read(access, _span(pointer, size))

    def store(self, where: ContiguousParts, value: RegTensor) -> None:
        pointer, size, _, mask, lanes = where
        access = self.check_store(where)
        if mask is None or mask.is_full(lanes):
            self._write(access, _span(pointer, size), value, slice(size), mask.loads if mask else 0)
            return
        chosen = np.flatnonzero(np.repeat(mask.active(lanes), size // lanes))
        self._write(access, int(pointer.address) + chosen, value, chosen, mask.loads)
        if (unsure := mask.taint_of(lanes)) is not None:
            # An undefined mask has decided whether these bytes were written.
            buffer, addresses = pointer.buffer, int(pointer.address) + np.arange(size)
            self._ub.reserve(buffer.end)
            inside = (addresses >= buffer.start) & (addresses < buffer.end)
            taint = np.repeat(unsure, size // lanes)
            np.maximum.at(self._ub.shadow[0], addresses[inside], taint[inside])

    def gather(self, where: IndexedParts) -> RegTensor:
        _, offsets, mask, lanes, size = where
        access, addresses, chosen = self._indexed(where, VEC_LOAD)
        data, taint = np.zeros(lanes * size, np.uint8), np.zeros(lanes * size, np.uint8)
        loads = offsets.loads | mask.loads
        if access is not None:
            parts = self._read(access, addresses, loads)
            data[chosen], loads = parts.data, parts.loads
            taint[chosen] = 0 if parts.taint is None else parts.taint
        if (unsure := mask.taint_of(lanes)) is not None:
            taint = np.maximum(taint, np.repeat(unsure, size))
        return RegTensor(data, tidy(taint), loads)

    def scatter(self, where: IndexedParts, value: RegTensor) -> None:
        self._require_defined(where.mask.taint_of(where.lanes), "decides where a scatter writes")
        access, addresses, chosen = self._indexed(where, VEC_STORE, value)
        if access is None:
            return
        access.indexed |= bool(where.offsets.loads)
        hazards, known = self.order.hazards, len(self.order.hazards)
        self._ub.reserve(access.bytes.end)
        before = self._ub.data[0, addresses]
        self._write(access, addresses, value, chosen, where.mask.loads | where.offsets.loads)
        if len(hazards) > known:  # two scatters of one value give the same result in any order
            changed = byte_sets.scattered(addresses[before != self._ub.data[0, addresses]], 1)
            hazards[known:] = [
                hazard
                for hazard in hazards[known:]
                if hazard.bytes.meets(changed) or not all(each.keeps_one_lane for each in hazard)
            ]

    def read(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        access = self.check_scalar(pointer, element.bytes, write=False)
        raw = self._read(access, _span(pointer, element.bytes))
        value = raw.lanes(element.numpy)[0]
        value = value if element.is_float else value.item()
        self.scalars.append(value)
        if raw.taint is None or not self.tracks_undefined:
            return value
        return UndefinedScalar(value, int(raw.taint.max()))

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> None:
        access = self.check_scalar(pointer, element.bytes, write=True)
        where = _span(pointer, element.bytes)
        self._write(access, where, splat(value, element, 1), slice(None), 0)

    def number(self, value: RegTensor) -> int:
        if (taint := value.taint_of(value.data.shape[-1])) is not None:
            self._require_defined(taint[:1], "reaches an address")
        self.scalars.append(int(value.data[0]))
        return int(value.data[0])

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        self._branches.append(max(self._branches[-1], condition.origin))
        return bool(condition.value)

    def leave_branch(self, *assigned: Any) -> list[Any]:
        """The variables that the branch may have assigned, made undefined."""
        origin = self._branches.pop()
        return [_tainted(value, origin) for value in assigned]

    def _read(self, access: VectorAccess, where: _Index, sources: int = 0) -> RegTensor:
        self._ub.reserve(access.bytes.end)
        taint = self._ub.shadow[0, where]
        buffer = access.buffer
        if access.in_buffer.bits != access.bytes.bits:
            addresses = np.r_[where]
            inside = (addresses >= buffer.start) & (addresses < buffer.end)
            taint = np.where(inside, taint, np.uint8(PAST_BUFFER))
        named = self.origins.all_loaded(taint, buffer, self.at) if taint.any() else None
        value = RegTensor(self._ub.data[0, where].copy(), named)
        value.loads = self.order.record(access, sources)[0]
        return value

    def _write(
        self, access: VectorAccess | None, at: _Index, value: RegTensor, chosen: _Index, loads: int
    ) -> None:
        """Store the `chosen` bytes of a value. `loads` are those behind its mask and addresses."""
        if access is None:
            return
        self.order.record(access, loads | value.loads)
        self._ub.reserve(access.bytes.end)
        self._ub.data[0, at] = value.lanes(U8.numpy)[chosen]
        taint, origin = value.taint_of(value.size), self._branches[-1]
        self._ub.shadow[0, at] = origin if taint is None else np.maximum(taint[chosen], origin)

    def _indexed(
        self, where: IndexedParts, kind: int, value: RegTensor | None = None
    ) -> tuple[VectorAccess | None, Array, Array]:
        """The checked access, and for each of its bytes, its address and place in the register."""
        _, offsets, mask, lanes, size = where
        active = mask.active(lanes)
        if (taint := offsets.taint_of(offsets.size // S64.bytes)) is not None:
            self._require_defined(taint[:lanes] * active, "reaches an address")
        starts, chosen = where.addresses(), np.flatnonzero(np.repeat(active, size))
        stored = None if value is None else value.lanes(U8.numpy)[chosen].reshape(-1, size)
        access = self.check_parts(where.base.buffer, starts, size, kind, stored)
        return access, (starts[:, None] + np.arange(size)).ravel(), chosen

    def _require_defined(self, taint: Taint, use: str) -> None:
        if taint is not None and taint.any():
            self.report(self.origins.fault(int(taint[taint.nonzero()][0]), use))


def _span(pointer: BufferPointer, size: int) -> slice:
    start = int(pointer.address)
    return slice(start, start + size)


def _tainted(value: Any, origin: int) -> Any:
    if isinstance(value, RegTensor | Mask):
        return type(value)(value.data, np.full(value.data.shape[-1], origin, np.uint8), value.loads)
    if isinstance(value, BufferPointer):
        return BufferPointer(value.buffer, _tainted(value.address, origin))
    if isinstance(value, int | np.generic):
        return UndefinedScalar(value, origin)
    if isinstance(value, list):  # a struct, an array, or a variable whose address is taken
        value[:] = [_tainted(item, origin) for item in value]
    return value
