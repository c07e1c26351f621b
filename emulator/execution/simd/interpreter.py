"""The reference way to run a vector function: one instruction at a time, on one core."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks.barriers import Access
from ascend_lang.emulator.checks.undefined import PAST_BUFFER, Origins
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.simd import checked_unit as vector_unit
from ascend_lang.emulator.execution.simd.checked_unit import INT64, CheckedUnit, VectorCall
from ascend_lang.emulator.machine import Buffer, Pointer
from ascend_lang.emulator.memory.gm import UnifiedBuffer
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.values import Mask, Register, Taint, join, splat, tidy
from ascend_lang.hardware.dtypes import ElementType

UINT8 = np.dtype(np.uint8)


class DirectUnit(CheckedUnit):
    def __init__(
        self,
        call: VectorCall,
        rules: Rules,
        ub: UnifiedBuffer,
        origins: Origins,
        special: dict[str, int],
        output: Callable[[Any], None],
    ) -> None:
        super().__init__(call, rules)
        self.origins = origins
        self.special = special
        self._ub = ub
        self._output = output
        self._branches = [0]  # the origin that the enclosing undefined conditions pass on

    def print(self, text: Any) -> None:
        self._output(text)

    def load(self, pointer: Pointer, size: int, align: int) -> Register:
        access = self.check_load(pointer, size, align)
        return self._read(access, slice(pointer.address, pointer.address + size))

    def store(
        self,
        pointer: Pointer,
        value: Register,
        size: int,
        align: int,
        mask: Mask | None = None,
        lanes: int = 1,
    ) -> None:
        access = self.check_store(pointer, size, align, mask, lanes)
        if mask is None or mask.is_full(lanes):
            self._write(
                access, slice(pointer.address, pointer.address + size), value, slice(size), mask
            )
            return
        chosen = np.flatnonzero(np.repeat(mask.active(lanes), size // lanes))
        self._write(access, pointer.address + chosen, value, chosen, mask)
        if (unsure := mask.taint_of(lanes)) is not None:
            self._spoil(
                pointer.buffer, pointer.address + np.arange(size), np.repeat(unsure, size // lanes)
            )

    def gather(
        self, base: Pointer, offsets: Register, lanes: int, size: int, align: int, mask: Mask
    ) -> Register:
        addresses, chosen = self._lanes(base, offsets, lanes, size, mask)
        data, taint = np.zeros(lanes * size, np.uint8), np.zeros(lanes * size, np.uint8)
        access = self.check_lanes(base.buffer, addresses, size, align, vector_unit.VEC_LOAD)
        loads = offsets.loads | mask.loads
        if access is not None:
            parts = self._read(access, (addresses[:, None] + np.arange(size)).ravel(), loads)
            data[chosen], loads = parts.data, parts.loads
            taint[chosen] = 0 if parts.taint is None else parts.taint
        unsure = mask.taint_of(lanes)
        result = Register(
            data, tidy(join(taint, None if unsure is None else np.repeat(unsure, size)))
        )
        result.loads = loads
        return result

    def scatter(
        self,
        base: Pointer,
        offsets: Register,
        value: Register,
        lanes: int,
        size: int,
        align: int,
        mask: Mask,
    ) -> None:
        self._require_defined(mask.taint_of(lanes), "decides where a scatter writes")
        addresses, chosen = self._lanes(base, offsets, lanes, size, mask)
        access = self.check_lanes(base.buffer, addresses, size, align, vector_unit.VEC_STORE)
        if access is not None and offsets.loads:
            access.indexed = True
        where = (addresses[:, None] + np.arange(size)).ravel()
        self._write(access, where, value, chosen, mask, offsets.loads)

    def read(self, pointer: Pointer, element: ElementType) -> Any:
        pointer = Pointer(pointer.buffer, int(pointer.address))
        access = self.check_scalar(pointer, element.bytes, vector_unit.SCALAR_LOAD)
        raw = self._read(access, slice(pointer.address, pointer.address + element.bytes))
        value = raw.lanes(element.numpy)[0]
        value = value if element.is_float else value.item()
        self.scalars.append(value)
        if raw.taint is None or not self.tracks_undefined:
            return value
        return UndefinedScalar(value, int(raw.taint.max()))

    def write(self, pointer: Pointer, element: ElementType, value: Any) -> None:
        pointer = Pointer(pointer.buffer, int(pointer.address))
        access = self.check_scalar(pointer, element.bytes, vector_unit.SCALAR_STORE)
        where = slice(pointer.address, pointer.address + element.bytes)
        self._write(access, where, splat(value, element, 1), slice(None), None)

    def number(self, value: Register) -> int:
        if value.taint is not None:
            self._require_defined(value.taint_of(value.data.shape[-1])[:1], "reaches an address")  # type: ignore[index]
        self.scalars.append(int(value.data[0]))
        return int(value.data[0])

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        self._branches.append(max(self._branches[-1], condition.origin))
        return bool(condition.value)

    def leave_branch(self, *assigned: Any) -> list[Any]:
        origin = self._branches.pop()
        return [_tainted(value, origin) for value in assigned]

    def _read(self, access: Access, where: slice | NDArray[np.int64], sources: int = 0) -> Register:
        self._ub.reserve(access.bytes.end)
        taint = self._ub.shadow[0, where]
        buffer = access.buffer
        if access.counted.bits != access.bytes.bits:
            addresses = np.r_[where]
            inside = (addresses >= buffer.start) & (addresses < buffer.start + buffer.size)
            taint = np.where(inside, taint, np.uint8(PAST_BUFFER))
        value = Register(self._ub.data[0, where].copy(), self._named(taint, buffer))
        value.loads, _ = self.order.record(access, sources)
        return value

    def _named(self, taint: NDArray[np.uint8], buffer: Buffer) -> Taint:
        """A taint whose origins say that this load read them."""
        if not taint.any():
            return None
        numbers = np.zeros(256, np.uint8)
        for number in sorted(set(taint.tobytes())):
            numbers[number] = self.origins.loaded(number, buffer, self.at)
        return numbers[taint]

    def _write(
        self,
        access: Access | None,
        where: slice | NDArray[np.int64],
        value: Register,
        chosen: slice | NDArray[np.int64],
        mask: Mask | None,
        sources: int = 0,
    ) -> None:
        if access is None:
            return
        self.order.record(access, sources | value.loads | (mask.loads if mask else 0))
        self._ub.reserve(access.bytes.end)
        self._ub.data[0, where] = value.lanes(UINT8)[chosen]
        taint = value.taint_of(value.size)
        steered = self._branches[-1]
        self._ub.shadow[0, where] = steered if taint is None else np.maximum(taint[chosen], steered)

    def _spoil(
        self, buffer: Buffer, addresses: NDArray[np.int64], taint: NDArray[np.uint8]
    ) -> None:
        """Make bytes undefined, because an undefined mask decided whether they were written."""
        end = buffer.start + buffer.size
        self._ub.reserve(end)
        inside = (addresses >= buffer.start) & (addresses < end)
        shadow, addresses = self._ub.shadow[0], addresses[inside]
        shadow[addresses] = np.maximum(shadow[addresses], taint[inside])

    def _lanes(
        self, base: Pointer, offsets: Register, lanes: int, size: int, mask: Mask
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The addresses of the active lanes, and the places of their bytes in the register."""
        active = mask.active(lanes)
        if (taint := offsets.taint_of(offsets.size // INT64.itemsize)) is not None:
            self._require_defined(taint[:lanes] * active, "reaches an address")
        addresses = base.address + offsets.lanes(INT64)[:lanes][active]
        return addresses, np.flatnonzero(np.repeat(active, size))

    def _require_defined(self, taint: Taint, use: str) -> None:
        if taint is not None and taint.any():
            self.report(self.origins.fault(int(taint[taint.nonzero()][0]), use))


def _tainted(value: Any, origin: int) -> Any:
    if isinstance(value, Register | Mask):
        spoilt = type(value)(value.data, np.full(value.data.shape[-1], origin, np.uint8))
        spoilt.loads = value.loads
        return spoilt
    if isinstance(value, Pointer):
        return Pointer(value.buffer, _tainted(value.address, origin))
    if isinstance(value, int | np.generic):
        return UndefinedScalar(value, origin)
    if isinstance(value, list):  # a struct, an array, or a variable whose address is taken
        value[:] = [_tainted(item, origin) for item in value]
    return value
