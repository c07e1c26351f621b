"""Runs a SIMD function without its data, to find the instructions that can run together.

Addresses, counters and masks that follow from the arguments are worked out, and checked, as in a
real run. A value that depends on the UB is a placeholder: the n-th result of some *batch*. An
instruction joins a batch that does the same thing to results of the same batches, so the trips of a
loop fall together by themselves. A load or a store joins only a batch that comes after every access
that it overlaps. Running the batches in order therefore keeps every dependence, to the byte.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.checked_unit import INT64, VEC_LOAD, VEC_STORE, CheckedUnit
from ascend_lang.emulator.fast.plans.formulas import Formula, NeedsValues, Retrace, TraceContext
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.scalars import ScalarValue, Symbolic, UndefinedScalar
from ascend_lang.emulator.values import Mask, Placeholder, RegTensor, splat
from ascend_lang.hardware.dtypes import S64, ElementType

MAX_TRACED_STEPS = 5_000_000  # bounds the memory that one trace takes

BatchKind: TypeAlias = Literal["compute", "input", "load", "store", "gather", "scatter"]


class Untraceable(Exception):
    """What the function does next depends on its data. The message says how."""


@dataclass(eq=False, slots=True)
class Batch:
    """Instructions that can run as one call of numpy."""

    index: int
    kind: BatchKind
    details: tuple[Any, ...]  # what all of its instructions share
    operands: list[tuple[Any, ...]] = field(default_factory=list)  # a tuple for each instruction
    accesses: list[VectorAccess] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)


class Traced(Placeholder):
    """A result of the instruction at `position` in a batch."""

    __slots__ = ("loads", "position", "source", "unit")

    def __init__(self, unit: Tracer, source: tuple[int, int], position: int, loads: int) -> None:
        self.unit = unit
        self.source = source  # the batch, and which of its results
        self.position = position
        self.loads = loads

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        batch, loads = self.unit.join("compute", (function, results), arguments)
        position = len(batch.operands) - 1
        if results == 1:
            return Traced(self.unit, (batch.index, 0), position, loads)
        return tuple(Traced(self.unit, (batch.index, n), position, loads) for n in range(results))


class Tracer(CheckedUnit):
    """A `VectorUnit` that records batches."""

    def __init__(
        self, call: VectorCall, inputs: frozenset[int], rules: Rules, need_numbers: set[Instruction]
    ) -> None:
        """`inputs` are the positions of the arguments to take as formulas.

        `need_numbers` has the instructions that cannot take a formula. The trace may add to it.
        """
        super().__init__(call, rules, Origins())
        self.inputs = inputs
        self.context = TraceContext(call.arguments, self.splat)
        self.batches: list[Batch] = []
        self.checkpoint = min(self.checkpoint, MAX_TRACED_STEPS)
        self._need_numbers = need_numbers
        self._open: dict[Hashable, Batch] = {}  # the latest batch of each kind of instruction

    def trace(self) -> None:
        arguments = list(self.call.arguments)
        for position in self.inputs:
            arguments[position] = Formula(self.context, frozenset([position]))
        self.run(arguments)

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        if not self.inputs or self.context.in_instruction:
            return super().perform(instruction, *operands)
        needs_numbers = instruction in self._need_numbers
        known = [_concretised(operand, needs_numbers) for operand in operands]
        self.context.in_instruction = True
        try:
            return super().perform(instruction, *known)
        except Retrace:
            if needs_numbers:
                raise NeedsValues(self.inputs) from None
            self._need_numbers.add(instruction)
            raise
        finally:
            self.context.in_instruction = False

    def splat(self, formula: Formula, element: ElementType, lanes: int) -> Traced:
        batch, _ = self.join("input", (element, lanes, self.at), ())
        batch.formulas.append(formula)
        return Traced(self, (batch.index, 0), len(batch.operands) - 1, 0)

    def join(
        self, kind: BatchKind, details: tuple[Any, ...], operands: tuple[Any, ...], after: int = -1
    ) -> tuple[Batch, int]:
        """Add an instruction to a batch later than `after`. Also gives the loads that feed it."""
        key: list[Hashable] = [kind, details]
        loads = 0
        for operand in operands:
            if type(operand) is Traced:
                key.append(operand.source)
                loads |= operand.loads
            elif isinstance(operand, RegTensor | Mask):  # constants of one shape are stacked
                key.append((operand.data.dtype, operand.data.shape))
            elif isinstance(operand, Formula):
                operand.specialise()
            else:
                key.append((operand,))
        frozen = tuple(key)
        batch = self._open.get(frozen)
        if batch is None or batch.index <= after:
            batch = self._open[frozen] = Batch(len(self.batches), kind, details)
            self.batches.append(batch)
        batch.operands.append(operands)
        return batch, loads

    def load(self, pointer: BufferPointer, size: int, align: int) -> Any:
        access = self.check_load(pointer, size, align)
        return self._schedule("load", (size, pointer.buffer), (), access)

    def store(
        self,
        pointer: BufferPointer,
        value: Any,
        size: int,
        align: int,
        mask: Any = None,
        lanes: int = 1,
    ) -> None:
        if mask is None or (isinstance(mask, Mask) and mask.taint is None):
            access = self.check_store(pointer, size, align, mask, lanes)
            if access is not None:
                self._schedule("store", (size, access.bytes.bits, 1), (value,), access)
            return
        start = int(pointer.address)
        if not bounds.holds(pointer.buffer, start, start + size):
            raise Untraceable("only a computed mask keeps a store inside its buffer")
        access = self.check_store(pointer, size, align, None, 1)
        assert access is not None
        self._schedule("store", (size, None, lanes), (value, mask), access)

    def gather(
        self, base: BufferPointer, offsets: Any, lanes: int, size: int, align: int, mask: Any
    ) -> Any:
        access = self._check_indexed(base, offsets, lanes, size, align, mask, VEC_LOAD)
        details = (base.buffer, lanes, size, align)
        return self._schedule("gather", details, (_base(base), offsets, mask), access)

    def scatter(
        self,
        base: BufferPointer,
        offsets: Any,
        value: Any,
        lanes: int,
        size: int,
        align: int,
        mask: Any,
    ) -> None:
        access = self._check_indexed(base, offsets, lanes, size, align, mask, VEC_STORE)
        details = (base.buffer, lanes, size, align)
        self._schedule("scatter", details, (_base(base), offsets, mask, value), access)

    def _check_indexed(
        self,
        base: BufferPointer,
        offsets: Any,
        lanes: int,
        size: int,
        align: int,
        mask: Any,
        kind: int,
    ) -> VectorAccess:
        buffer = base.buffer
        if any(isinstance(value, Traced) or value.taint is not None for value in (offsets, mask)):
            whole = byte_sets.span(buffer.start, buffer.end)
            anywhere = self._access(kind, buffer, whole)
            anywhere.indexed = anywhere.unknown = True
            return anywhere
        addresses = int(base.address) + offsets.lanes(INT64)[:lanes][mask.active(lanes)]
        access = self.check_lanes(buffer, addresses, size, align, kind)
        return access or self._access(kind, buffer, byte_sets.span(buffer.start, buffer.start))

    def _schedule(
        self,
        kind: BatchKind,
        details: tuple[Any, ...],
        operands: tuple[Any, ...],
        access: VectorAccess,
    ) -> Traced:
        sources = 0
        for operand in operands:
            sources |= operand.loads
        loads, after = self.order.record(access, sources)
        batch, _ = self.join(kind, (*details, self.at), operands, after)
        batch.accesses.append(access)
        access.step = batch.index
        return Traced(self, (batch.index, 0), len(batch.operands) - 1, loads)

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> NoReturn:
        raise Untraceable("it makes a scalar store")

    def read(self, pointer: BufferPointer, element: ElementType) -> NoReturn:
        raise Untraceable("it makes a scalar load")

    def number(self, value: Any) -> NoReturn:
        raise Untraceable("an address depends on a register")

    def print(self, text: str | Symbolic) -> NoReturn:
        raise Untraceable("it prints")

    def enter_branch(self, condition: UndefinedScalar) -> NoReturn:
        raise Untraceable("it branches on an undefined value")

    def pause(self) -> None:
        raise Untraceable("it runs too many instructions")

    @property
    def special(self) -> NoReturn:
        raise Untraceable("it uses a special-purpose register")


def _concretised(operand: Any, numbers_too: bool) -> Any:
    """An instruction's operand. An address is always needed as a number."""
    if isinstance(operand, BufferPointer) and isinstance(operand.address, Formula):
        return BufferPointer(operand.buffer, int(operand.address))
    return operand.concretise() if numbers_too and isinstance(operand, Formula) else operand


def _base(pointer: BufferPointer) -> RegTensor:
    return splat(pointer.address, S64, 1)
