"""Runs a SIMD function without its data, to find the instructions that can run together.

Addresses, counters and masks that follow from the arguments are worked out, and checked, as in a
real run. A value that depends on the UB is a placeholder: the n-th result of some *batch*. An
instruction joins a batch that does the same thing to results of the same batches, so the trips of a
loop fall together by themselves. A load or a store joins only a batch that comes after every access
that it overlaps. Running the batches in order therefore keeps every dependence, to the byte.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.checked_unit import VEC_LOAD, VEC_STORE, CheckedUnit
from ascend_lang.emulator.fast.plans.formulas import Formula, NeedsValues, Retrace, TraceContext
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, IndexedParts
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import ScalarValue, Symbolic, UndefinedScalar
from ascend_lang.emulator.values import Mask, Placeholder, RegTensor, splat
from ascend_lang.hardware.dtypes import S64, ElementType

MAX_TRACED_STEPS = 5_000_000  # bounds the memory that one trace takes

BatchKind: TypeAlias = Literal["compute", "input", "load", "store", "gather", "scatter"]
Details: TypeAlias = tuple[Any, ...]  # what the instructions of a batch share; see steps.py


class Untraceable(Exception):
    """What the function does next depends on its data. The message says how."""


@dataclass(eq=False, slots=True)
class Batch:
    """Instructions that can run as one call of numpy."""

    index: int
    kind: BatchKind
    details: Details
    operands: list[tuple[Any, ...]] = field(default_factory=list)  # a tuple for each instruction
    accesses: list[VectorAccess] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Traced(Placeholder):
    """A result of the instruction at `position` in a batch."""

    unit: "Tracer"
    source: tuple[int, int]  # the batch, and which of its results
    position: int
    loads: int

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        batch, loads = self.unit.join("compute", (function, results), arguments)
        position = len(batch.operands) - 1
        if results == 1:
            return Traced(self.unit, (batch.index, 0), position, loads)
        return tuple(Traced(self.unit, (batch.index, n), position, loads) for n in range(results))


Held: TypeAlias = RegTensor | Mask | Traced  # what a register or a mask holds while tracing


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
        self, kind: BatchKind, details: Details, operands: tuple[Any, ...], after: int = -1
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

    def load(self, pointer: BufferPointer, size: int, align: int) -> Traced:
        access = self.check_load(pointer, size, align)
        return self._schedule("load", (size, pointer.buffer), (), access)

    def store(self, where: ContiguousParts, value: RegTensor | Traced) -> None:
        pointer, size, _, mask, lanes = where  # the mask may be `Traced` too
        if mask is None or (isinstance(mask, Mask) and mask.taint is None):
            access = self.check_store(where)
            if access is not None:
                self._schedule("store", (size, access.bytes.bits, 1), (value,), access)
            return
        start = int(pointer.address)
        if not bounds.holds(pointer.buffer, start, start + size):
            raise Untraceable("only a computed mask keeps a store inside its buffer")
        access = self.check_store(where._replace(mask=None))
        assert access is not None
        self._schedule("store", (size, None, lanes), (value, mask), access)

    def gather(self, where: IndexedParts) -> Traced:
        return self._indexed("gather", VEC_LOAD, where)

    def scatter(self, where: IndexedParts, value: RegTensor | Traced) -> None:
        self._indexed("scatter", VEC_STORE, where, value)

    def _indexed(
        self, batch_kind: BatchKind, kind: int, where: IndexedParts, *value: RegTensor | Traced
    ) -> Traced:
        (buffer, address), offsets, mask, lanes, size = where
        if any(isinstance(x, Traced) or x.taint is not None for x in (offsets, mask)):
            access = self._access(kind, buffer, byte_sets.span(buffer.start, buffer.end))
            access.indexed = access.unknown = True
        else:
            checked = self.check_parts(buffer, where.addresses(), size, kind)
            access = checked or self._access(kind, buffer, ByteSet(buffer.start, 0))
        operands = (splat(address, S64, 1), offsets, mask, *value)
        return self._schedule(batch_kind, (buffer, lanes, size), operands, access)

    def _schedule(
        self, kind: BatchKind, details: Details, operands: Sequence[Held], access: VectorAccess
    ) -> Traced:
        """Add an access to a batch that comes after all those that it depends on."""
        sources = 0
        for operand in operands:
            sources |= operand.loads
        loads, after = self.order.record(access, sources)
        batch, _ = self.join(kind, (*details, self.at), tuple(operands), after)
        batch.accesses.append(access)
        access.step = batch.index
        return Traced(self, (batch.index, 0), len(batch.operands) - 1, loads)

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> NoReturn:
        raise Untraceable("it makes a scalar store")

    def read(self, pointer: BufferPointer, element: ElementType) -> NoReturn:
        raise Untraceable("it makes a scalar load")

    def number(self, value: Held) -> NoReturn:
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
