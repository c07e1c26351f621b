"""One trace for the rows of a group whose SIMD loops have many different trip counts.

Counts are sorted into classes that end at the powers of two. A loop is traced at the largest count
of its class, and each trip that only some rows make is *optional*: its stores are masked to those
rows. After the loop, each row's registers are as its own last trip left them. An address that
follows from the count, as that of a loop's tail does, becomes an input of the plan.

The trace then covers more bytes than a row touches, and takes nothing that is optional to order
other accesses. So it may suspect a fault that no row has. The function then goes back to a trace
for each count, as it does for whatever else masks cannot express.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.execution.simd.checked_unit import VEC_LOAD, VEC_STORE
from ascend_lang.emulator.fast.bail_out import Untraceable
from ascend_lang.emulator.fast.plans.formulas import Formula, Retrace
from ascend_lang.emulator.fast.plans.tracer import Held, Traced, Tracer
from ascend_lang.emulator.fast.rows import power_of_two_above, spread
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import (
    Accesses,
    Argument,
    Buffer,
    BufferPointer,
    ContiguousParts,
    IndexedParts,
)
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register.datapath import byte_taints, unpacked_taint
from ascend_lang.emulator.scalars import IntegerValue, Symbolic, fingerprint, lift
from ascend_lang.emulator.values import (
    UNSIGNED,
    Mask,
    Placeholder,
    RegTensor,
    Value,
    first_lanes,
    pure,
    splat,
    tidy,
)
from ascend_lang.hardware.dtypes import S64, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES

_MAX_EXACT_COUNTS = 4  # that a function's loops may have, with a trace for each

_Trip = tuple[IntegerValue, RegTensor]  # whether a row makes it, as a scalar and as data


def ragged_loop(unit: Any, counter: Any, bound: Any) -> "RaggedLoop | None":
    """Translated code calls this before a counted loop. None means an ordinary loop."""
    if isinstance(unit, MaskingTracer) and type(counter) is int and isinstance(bound, Formula):
        return unit.start_loop(bound - counter)
    return None


class RaggedLoop:
    def __init__(self, tracer: "MaskingTracer", trips: Formula) -> None:
        self._tracer, self._trips = tracer, trips
        self._most = int(lift(power_of_two_above, trips))
        self._least = self._most // 2 + (self._most > 1)
        self._done, self._outer = 0, tracer.order.optional_from
        self._register = splat(trips, S64, 1)
        self._exits: list[Sequence[Any]] = []  # the variables, after each possible count

    def goes_on(self, variables: list[Any]) -> bool:
        """Called in place of the loop's condition, with the variables that its trips assign."""
        optional = self._tracer.optional
        if self._done >= self._least:
            self._exits.append(variables)
            if self._done > self._least:
                self._tracer.order.optional_from = self._outer
                if _is_ruled_out(optional.pop()[0]):
                    return False
            if self._done == self._most or _is_ruled_out(is_made := self._trips > self._done):
                return False
            optional.append((is_made, _is_below(splat(self._done, S64, 1), self._register)))
            self._tracer.order.optional_from = self._tracer.order.count
        self._done += 1
        return True

    def results(self) -> list[Any]:
        return [self._at_exit(values) for values in zip(*self._exits, strict=True)]

    def _at_exit(self, values: Sequence[Any]) -> Any:
        if all(value is values[0] for value in values):
            return values[0]
        if not all(isinstance(value, Held) for value in values):
            return _Unknown()
        operands = self._least, self._register, *values
        batch, _ = self._tracer.join("choice", (_by_count, 1), operands)
        return Traced(self._tracer, batch.last_result(), 0)


def _is_ruled_out(is_made: IntegerValue) -> bool:
    """Whether the guards so far show that no row makes a trip."""
    return (is_made.value if isinstance(is_made, Formula) else is_made) == 0


class _Unknown(Symbolic, Placeholder):
    """A scalar or a pointer that depends on which trip was the last. Few are used again."""

    rank = 3

    def _refuse(self, *operands: Any, **named: Any) -> NoReturn:
        raise Untraceable("it uses a scalar that a loop has changed", "compute it from the count")

    map = concretise = apply = splat = __getattr__ = __getitem__ = _refuse


class MaskingTracer(Tracer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.optional: list[_Trip] = []  # those that are running, outermost first
        self._trips_of: dict[VectorAccess, list[_Trip]] = {}
        self._moving_places: dict[VectorAccess, tuple[RegTensor, int]] = {}  # address and size

    def run(self, arguments: Sequence[Argument]) -> None:
        """Whether an access with an address for each row overlaps another is left to the plan."""
        super().run(arguments)
        hazards, self.order.hazards = self.order.hazards, []
        for hazard in hazards:
            if self._moving_places.keys().isdisjoint(hazard) or any(x.unknown for x in hazard):
                self.order.hazards.append(hazard)
            else:
                _require_apart(*self._place_of(hazard.earlier), *self._place_of(hazard.later))

    def _place_of(self, access: VectorAccess) -> tuple[Mask, RegTensor, int]:
        first, end = access.bytes.first, access.bytes.end
        start, size = self._moving_places.get(access) or (splat(first, S64, 1), end - first)
        return _only_in(self._trips_of[access], first_lanes(1, 1)), start, size

    def _access(self, kind: int, buffer: Buffer, touched: byte_sets.ByteSet) -> VectorAccess:
        access = super()._access(kind, buffer, touched)
        self._trips_of[access] = self.optional.copy()
        return access

    def start_loop(self, trips: Any) -> RaggedLoop | None:
        history = self._history
        if not isinstance(trips, Formula):
            return None
        if history.masks_loops:
            self.is_masked = True
            return RaggedLoop(self, trips)
        counts = spread(self.context.scalars.value(trips.term), 1)
        history.trip_counts.update(map(fingerprint, counts))
        if len(history.trip_counts) > _MAX_EXACT_COUNTS:
            history.masks_loops = True
            raise Retrace
        return None

    def _keeps_address(self, instruction: Instruction) -> bool:
        return self.is_masked and instruction not in self._history.need_numbers

    def load(self, pointer: BufferPointer, size: int, align: int) -> Traced:
        if isinstance(pointer.address, Formula):
            return self._moving(VEC_LOAD, ContiguousParts(pointer, size, align))
        self._is_skipped(pointer)
        return super().load(pointer, size, align)

    def store(self, where: ContiguousParts, value: RegTensor | Traced) -> None:
        if isinstance(where.start.address, Formula):
            self._moving(VEC_STORE, where, where.mask or first_lanes(1, 1), value)
        elif not self._is_skipped(where.start):
            mask = self._masked(where.mask or first_lanes(1, 1)) if self.optional else where.mask
            super().store(where._replace(mask=mask), value)

    def gather(self, where: IndexedParts) -> Traced:
        if any(isinstance(x, Traced) for x in (where.offsets, where.mask)):
            where = where._replace(mask=self._masked(where.mask))
        return super().gather(where)

    def scatter(self, where: IndexedParts, value: RegTensor | Traced) -> None:
        super().scatter(where._replace(mask=self._masked(where.mask)), value)

    def check_indices(self, axis: tree.Axis, mask: Mask, *registers: RegTensor) -> None:
        super().check_indices(axis, self._masked(mask), *registers)

    def barrier(self, earlier: Accesses, later: Accesses) -> None:
        self._require_all_rows()
        super().barrier(earlier, later)

    def read(self, pointer: BufferPointer, element: ElementType) -> Formula:
        self._require_all_rows()
        return super().read(pointer, element)

    def was_read_ahead(self, visible_stores: int) -> None:
        if self._moving_places:
            raise Untraceable("an unaligned load may have an address for each row")
        super().was_read_ahead(visible_stores)

    def _require_all_rows(self) -> None:
        if self.optional:
            raise Untraceable(
                "such a loop has a barrier or a scalar load", "move that out of the loop"
            )

    def _masked(self, mask: Mask) -> Mask:
        return _only_in(self.optional, mask)

    def _is_skipped(self, pointer: BufferPointer) -> bool:
        """An optional trip that starts past a buffer becomes a guard, which ends its loop."""
        buffer, address = pointer.buffer, int(pointer.address)
        if not self.optional or buffer.start <= address < buffer.end:
            return False
        self.context.in_instruction = False  # no operand becomes a number
        is_skipped = not all(is_made for is_made, _ in self.optional)
        self.context.in_instruction = True
        return is_skipped

    def _moving(self, kind: int, where: ContiguousParts, *stored: Held) -> Traced:
        """An access whose address differs between the rows. It may be anywhere in its buffer."""
        (buffer, address), size, align, _, lanes = where
        access = self._access(kind, buffer, byte_sets.span(buffer.start, buffer.end))
        access.call, access.indexed, access.unmasked = None, True, not stored
        last = min(buffer.end - 1, (self.rules.target.memories[buffer.memory].bytes or 0) - size)
        start = splat(address, S64, 1)
        operands = start, self._masked(first_lanes(1, 1)), *stored
        self._moving_places[access] = start, size
        outer = self.order.optional_from
        self.order.optional_from = outer or 0  # it does not replace the accesses that it covers
        details = buffer, lanes, size, align, last
        traced = self._schedule("row store" if stored else "row load", details, operands, access)
        self.order.optional_from = outer
        return traced


@pure
def _is_below(done: RegTensor, trips: RegTensor) -> RegTensor:
    return RegTensor(done.data < trips.data)


@pure
def _require_apart(
    is_made: Mask, start: RegTensor, size: int, other_is_made: Mask, other: RegTensor, length: int
) -> Mask:
    overlaps = (start.data < other.data + length) & (other.data < start.data + size)
    if (overlaps & is_made.data & other_is_made.data).any():
        raise Fault("race", "two accesses with no order between them may overlap")
    return is_made


def _only_in(trips: Sequence[_Trip], mask: Mask) -> Mask:
    for _, is_made in trips:
        mask = _only_where(is_made, mask)
    return mask


@pure
def _only_where(is_made: RegTensor, mask: Mask) -> Mask:
    taint = None if mask.taint is None else tidy(mask.taint * is_made.data)
    return Mask(mask.data & is_made.data, taint)


def _by_count(least: int, trips: RegTensor, *values: Value) -> Value:
    """For each row, the value that a variable had after as many trips as the row makes."""

    def chosen(arrays: list[Any]) -> Any:
        index = np.clip(trips.data - least, 0, len(arrays) - 1)
        stack = np.stack(np.broadcast_arrays(*arrays, index)[:-1])
        return np.take_along_axis(stack, np.broadcast_to(index, stack.shape[1:])[None], 0)[0]

    is_defined = all(value.taint is None for value in values)
    if masks := [x for x in values if isinstance(x, Mask)]:
        clean = np.zeros(REGISTER_BYTES, np.uint8)
        taints = [clean if x.taint is None else x.taint_of(REGISTER_BYTES) for x in masks]
        return Mask(chosen([x.active(REGISTER_BYTES) for x in masks]), tidy(chosen(taints)))
    registers = [x for x in values if isinstance(x, RegTensor)]
    taint = None if is_defined else unpacked_taint(chosen([byte_taints(x, 8) for x in registers]))
    return RegTensor(chosen([x.lanes(UNSIGNED[8]) for x in registers]), taint)
