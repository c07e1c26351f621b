"""The checks on a SIMD function's accesses to the UB, apart from what is done with the data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.barriers import AccessOrder, VectorAccess, repeated_index
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL, Processor, Rules, VectorCall
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Accesses, Argument, Buffer, BufferPointer, ContiguousParts
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import ScalarValue, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.values import Array, Mask

VEC_LOAD, VEC_STORE = int(Accesses.VEC_LOAD), int(Accesses.VEC_STORE)
_SCALAR_LOAD, _SCALAR_STORE = int(Accesses.SCALAR_LOAD), int(Accesses.SCALAR_STORE)
_KEPT_MASKS = 256


class CheckedUnit(Processor):
    """Checks bounds, alignment and order. Subclasses add what is done with the data."""

    def __init__(self, call: VectorCall, rules: Rules, origins: Origins) -> None:
        super().__init__(rules, call.location, origins)
        self.call = call
        self.control = call.control
        self.order = AccessOrder()
        self.executed: Counter[Instruction] = Counter()
        self.scalars: list[ScalarValue] = []  # what `read` and `number` gave, for the cycle model
        self._node: tree.Intrinsic | None = None
        self._enabled: dict[tuple[Mask, int, int], int] = {}  # the memo of `_enabled_bytes`

    def run(self, arguments: Sequence[Argument]) -> None:
        with self.reporting():
            self.call.function(self, *arguments)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            with super().reporting():
                yield
        except Fault as fault:
            if fault.location != self.call.location:
                fault.notes.append(note_at("the vector function is called at", self.call.location))
            raise

    def execute(self, node: tree.Intrinsic, *operands: Any) -> Any:
        self.at, self._node = node.location, node
        return self.perform(node.instruction, *operands)

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        self.executed[instruction] += 1
        self.steps += STEPS_PER_CALL
        return instruction.run(self, *operands)

    def instruction_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for instruction, times in self.executed.items():
            if instruction.steps:
                counts[instruction.name] += times * len(instruction.steps)
        return counts

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        """Which way an undefined condition goes. What is assigned meanwhile is undefined."""
        raise UndefinedUse(condition.origin)

    def barrier(self, earlier: Accesses, later: Accesses) -> None:
        self.order.barrier(earlier, later)

    def visible_stores(self) -> int:
        return self.order.visible

    def was_read_ahead(self, visible_stores: int) -> None:
        self.order.record_read_ahead(visible_stores)

    def check_load(self, pointer: BufferPointer, size: int, align: int) -> VectorAccess:
        """A load has no mask, so it may run past its buffer. Those bytes are undefined."""
        buffer, start = pointer.buffer, int(pointer.address)
        self.require_aligned(pointer, align)
        bounds.require_in_memory("a load reads", buffer, start, start + size, self.rules.target)
        access = self._access(VEC_LOAD, buffer, byte_sets.span(start, start + size))
        access.unmasked = True
        if not bounds.holds(buffer, start, start + size):
            end = min(start + size, buffer.end)
            access.in_buffer = byte_sets.span(max(start, buffer.start), end)
        return access

    def check_store(self, where: ContiguousParts) -> VectorAccess | None:
        """None if no lane is active."""
        pointer, size, align, mask, lanes = where
        self.require_aligned(pointer, align)
        bits = (1 << size) - 1 if mask is None else self._enabled_bytes(mask, lanes, size)
        return self._confined("a store writes", VEC_STORE, pointer, bits) if bits else None

    def check_scalar(self, pointer: BufferPointer, size: int, write: bool) -> VectorAccess:
        self.require_aligned(pointer, size)
        if write:
            return self._confined("a scalar store writes", _SCALAR_STORE, pointer, (1 << size) - 1)
        return self._confined("a scalar load reads", _SCALAR_LOAD, pointer, (1 << size) - 1)

    def check_parts(
        self, buffer: Buffer, addresses: Array, size: int, kind: int, stored: Array | None = None
    ) -> VectorAccess | None:
        """A gather or a scatter, given the addresses of its active lanes.

        `stored` has a row for each of those lanes. Two with equal rows may share an address.
        """
        if not len(addresses):
            return None
        action = "a gather reads" if kind == VEC_LOAD else "a scatter writes"
        if (skewed := addresses % size != 0).any():
            self.report(bounds.misaligned(buffer, int(addresses[skewed.argmax()]), size))
        # A block that a gather begins inside its buffer may end outside, like any other load.
        last = buffer.end - (1 if kind == VEC_LOAD else size)
        if (outside := (addresses < buffer.start) | (addresses > last)).any():
            address = int(addresses[outside.argmax()])
            first = bounds.first_outside(buffer, address, 1, size, 0)
            self.report(bounds.out_of_bounds(action, buffer, address if first is None else first))
        start, end = int(addresses.min()), int(addresses.max()) + size
        bounds.require_in_memory(action, buffer, start, end, self.rules.target)
        access = self._access(kind, buffer, byte_sets.scattered(addresses, size))
        if kind == VEC_STORE:
            if access.bytes.bits.bit_count() < size * len(addresses):
                order = np.argsort(addresses)
                clashes = np.diff(addresses[order]) < size
                if stored is not None and access.keeps_one_lane:
                    clashes &= np.diff(stored[order], axis=0).any(axis=1)
                if clashes.any():
                    repeat = int(addresses[order[clashes.argmax() + 1]])
                    self.report(repeated_index(buffer, repeat, self.at, self.at))
        elif not outside.any():
            access.in_buffer &= byte_sets.span(buffer.start, buffer.end)
        return access

    def _confined(self, action: str, kind: int, pointer: BufferPointer, bits: int) -> VectorAccess:
        """An access that must stay inside its buffer. `bits` are its bytes, as in a `ByteSet`."""
        buffer, touched = pointer.buffer, ByteSet(int(pointer.address), bits)
        first, limit = touched.first, buffer.end
        if first < buffer.start or touched.end > limit:
            beyond = ByteSet(limit, touched.bits_from(limit))
            address = first if first < buffer.start else beyond.first
            self.report(bounds.out_of_bounds(action, buffer, address))
        bounds.require_in_memory(action, buffer, touched.start, touched.end, self.rules.target)
        return self._access(kind, buffer, touched)

    def _access(self, kind: int, buffer: Buffer, touched: ByteSet) -> VectorAccess:
        write = kind in (VEC_STORE, _SCALAR_STORE)
        node = self._node if kind in (VEC_LOAD, VEC_STORE) else None
        serial = self.order.count
        access = VectorAccess(serial, kind, write, buffer, touched, touched, self.at, node)
        access.indexed = bool(self.scalars)  # after a scalar load, any address may come from data
        return access

    def _enabled_bytes(self, mask: Mask, lanes: int, size: int) -> int:
        key = (mask, lanes, size)
        if key not in self._enabled:
            if len(self._enabled) == _KEPT_MASKS:
                self._enabled.clear()
            self._enabled[key] = byte_sets.packed(np.repeat(mask.active(lanes), size // lanes))
        return self._enabled[key]
