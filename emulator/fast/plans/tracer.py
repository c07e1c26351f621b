"""Runs a SIMD function without its data, to find the instructions that can run together.

Addresses, counters and masks that follow from the arguments are worked out, and checked, as in a
real run. A value that depends on the UB is a placeholder: the n-th result of some *batch*. An
instruction joins a batch that does the same thing to results of the same batches, so the trips of a
loop fall together by themselves. A load or a store joins only a batch that comes after every access
that it overlaps. Running the batches in order therefore keeps every dependence, to the byte.
"""

import copy
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.checked_unit import VEC_LOAD, VEC_STORE, CheckedUnit
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.fast.bail_out import BailOut, Untraceable
from ascend_lang.emulator.fast.plans.batches import Batch, BatchKind, Details, Result, operand_key
from ascend_lang.emulator.fast.plans.formulas import (
    Evaluation,
    Formula,
    NeedsValues,
    Retrace,
    Term,
    TraceContext,
)
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, IndexedParts
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import UNSET, ScalarValue, Symbolic, UndefinedScalar, raw_value
from ascend_lang.emulator.values import Mask, Placeholder, RegTensor, splat
from ascend_lang.hardware.dtypes import S64, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES

# These two bound the memory that one trace takes.
_MAX_STEPS = 600_000
_MAX_BATCHES = 20_000
_LONGER = 8  # times the steps, for a long function that runs more than once
TOO_LONG = "it runs too many instructions"
_LOADS = "loads"  # the name of all the inputs that come from the UB
_MAX_EXACT_MASKS = 4  # traces that may fix the length of a mask, before it becomes data


@dataclass(eq=False)
class History:
    """What the calls and traces of one function have shown."""

    first: dict[int, Hashable] = field(default_factory=dict)  # scalar arguments, by position
    varying: set[int] = field(default_factory=set)
    specialised: set[Hashable] = field(default_factory=set)  # the inputs that cannot be formulas
    need_numbers: set[Instruction] = field(default_factory=set)  # those that cannot take one
    mask_lengths: set[Hashable] = field(default_factory=set)  # for each trace, those that it fixed
    guards_choices: bool = False  # the side of a `?:` that is not chosen may be undefined
    traces: int = 0
    trip_counts: set[Hashable] = field(default_factory=set)  # of loops whose bounds are inputs
    masks_loops: bool = False  # there are too many of those; see ragged_loops.py
    obstacle_to_masks: BailOut | None = None
    long_runs: int = 0  # by a core each, of calls that were too long to trace

    @property
    def most_steps(self) -> int:
        """A long trace takes memory, and saves time only if its plan is used again."""
        return _MAX_STEPS * (_LONGER if self.long_runs > 1 else 1)

    @property
    def is_ragged(self) -> bool:
        """Whether `UpdateMask` has seen too many lengths for each to have a trace."""
        return self.masks_loops or len(self.mask_lengths) > _MAX_EXACT_MASKS


@dataclass(eq=False, slots=True)
class Traced(Placeholder):
    """What a register holds while tracing, if it depends on the UB."""

    unit: "Tracer"
    result: Result
    loads: int

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        batch, loads = self.unit.join("compute", (function, results), arguments)
        if results == 1:
            return Traced(self.unit, batch.last_result(), loads)
        return tuple(Traced(self.unit, batch.last_result(n), loads) for n in range(results))


Held: TypeAlias = RegTensor | Mask | Traced  # what a register or a mask holds while tracing


class Tracer(CheckedUnit):
    """A `VectorUnit` that records batches."""

    def __init__(
        self,
        call: VectorCall,
        inputs: frozenset[int],
        rules: Rules,
        history: History,
        scalars: Evaluation,
        terms: MutableMapping[Hashable, Term],
    ) -> None:
        """`inputs` are the positions of the arguments to take as formulas."""
        super().__init__(call, rules, Origins())
        self.context = TraceContext(scalars, terms, self.splat)
        self.batches: list[Batch] = []
        self.checkpoint = min(self.checkpoint, history.most_steps)
        self.is_too_long = False
        self.is_masked = False  # it has a ragged loop
        self._inputs, self._history = inputs, history
        self._mask_lengths: list[Any] = []
        self._stored: dict[VectorAccess, Result] = {}  # what each store of a whole register wrote
        self._open: dict[Hashable, Batch] = {}  # the latest batch of each kind of instruction

    def trace(self) -> Summary | BailOut:
        """Fill `batches`, or else give the reason why the call must be interpreted."""
        arguments = list(self.call.arguments)
        for position in self._inputs:
            arguments[position] = self.context.input(position, Evaluation.argument, position)
        try:
            self.run(arguments)
        except Untraceable as obstacle:
            obstacle.location = self.at
            return obstacle.with_traceback(None)
        except Fault as fault:  # the interpreter will meet it too, and describe it better
            return BailOut(f"it may fault ({fault.code})")
        self._history.mask_lengths.add(tuple(self._mask_lengths))
        as_data = frozenset().union(*(x.inputs for batch in self.batches for x in batch.terms))
        summary = self._summary(as_data)
        if not summary.first_real(self.order.hazards):
            return summary
        if as_data:
            raise NeedsValues(as_data)
        return BailOut("it may lack a barrier")

    def _summary(self, as_data: frozenset[Hashable]) -> Summary:
        """Which lanes go unused must hold for all values of the inputs, so those are undefined."""
        loaded, given = tuple(self.scalars), enumerate(self.call.arguments)
        arguments = [UndefinedScalar(x, UNSET) if n in as_data else x for n, x in given]
        self.call = self.call._replace(arguments=tuple(arguments))
        if as_data - self._inputs:
            self.scalars = [UndefinedScalar(x, UNSET) for x in loaded]
        summary = copy.copy(Summary(self, {}))
        summary.scalars = loaded
        return summary

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        if not (self._inputs or self.scalars) or self.context.in_instruction:
            return super().perform(instruction, *operands)
        needs_numbers = instruction in self._history.need_numbers
        fixes_mask = instruction.name == "UpdateMask" and not self._history.is_ragged
        known = [
            x
            if isinstance(x, BufferPointer) and self._keeps_address(instruction)
            else _concretised(x, needs_numbers or fixes_mask)
            for x in operands
        ]
        if fixes_mask and isinstance(operands[0], Formula):
            self._mask_lengths += known
        self.context.in_instruction = True
        try:
            return super().perform(instruction, *known)
        except Retrace:
            if needs_numbers:
                raise NeedsValues(self._inputs or frozenset([_LOADS])) from None
            self._history.need_numbers.add(instruction)
            raise
        finally:
            self.context.in_instruction = False

    def _keeps_address(self, instruction: Instruction) -> bool:
        """Whether its addresses may stay formulas."""
        return False

    def choose(self, condition: ScalarValue, *sides: Any) -> ScalarValue:
        if self._history.guards_choices and isinstance(condition, Formula):
            condition = condition.concretise()
        return super().choose(condition, *sides)

    def splat(self, formula: Formula, element: ElementType, lanes: int) -> Traced:
        batch, _ = self.join("input", (element, lanes, self.at), ())
        batch.terms.append(formula.term)
        return Traced(self, batch.last_result(), 0)

    def join(
        self, kind: BatchKind, details: Details, operands: tuple[Any, ...], after: int = -1
    ) -> tuple[Batch, int]:
        """Add an instruction to a batch later than `after`. Also gives the loads that feed it."""
        loads, kept = 0, []
        for operand in operands:
            if type(operand) is Traced:
                loads |= operand.loads
            elif isinstance(operand, Formula):
                operand.specialise()
            kept.append(operand.result if type(operand) is Traced else operand)
        key = (kind, details, *map(operand_key, kept))
        batch = self._open.get(key)
        if batch is None or batch.index <= after:
            if len(self.batches) == _MAX_BATCHES:
                self.pause()
            batch = self._open[key] = Batch(len(self.batches), kind, details, self.at)
            self.batches.append(batch)
        batch.operands.append(kept)
        return batch, loads

    def load(self, pointer: BufferPointer, size: int, align: int) -> Traced:
        """In a loop that carries a value through the UB, a load takes it from the store."""
        access, details = self.check_load(pointer, size, align), (size, pointer.buffer, self.at)
        loads, after, overlapped = self.order.record(access, 0)
        last = self._open.get(("load", details))
        if last and last.index <= after and len(overlapped) == 1:
            stored = self._stored.get(overlapped[0])
            if stored and _covers(access, overlapped[0]) and access.in_buffer is access.bytes:
                return Traced(self, stored, loads)
        return self._add_access("load", details, (), access, loads, after, overlapped)

    def store(self, where: ContiguousParts, value: RegTensor | Traced) -> None:
        pointer, size, _, mask, lanes = where  # the mask may be `Traced` too
        if mask is None or (isinstance(mask, Mask) and mask.taint is None):
            access = self.check_store(where)
            if access is not None:
                self._schedule("store", (size, access.bytes.bits, 1, 1), (value,), access)
                is_whole = access.bytes.bits.bit_count() == size == REGISTER_BYTES
                if is_whole and mask and access.call and isinstance(value, Traced):
                    self._stored[access] = value.result
            return
        start, width = int(pointer.address), size // lanes
        inside = min(lanes, (pointer.buffer.end - start) // width)  # the step checks the others
        if start < pointer.buffer.start or inside <= 0:
            raise Untraceable("only a computed mask keeps a store inside its buffer")
        access = self.check_store(where._replace(size=inside * width, mask=None))
        assert access is not None
        self._schedule("store", (size, None, lanes, inside), (value, mask), access)

    def gather(self, where: IndexedParts) -> Traced:
        return self._indexed("gather", VEC_LOAD, where)

    def scatter(self, where: IndexedParts, value: RegTensor | Traced) -> None:
        self._indexed("scatter", VEC_STORE, where, value)

    def _indexed(
        self, batch_kind: BatchKind, kind: int, where: IndexedParts, *value: RegTensor | Traced
    ) -> Traced:
        (buffer, address), offsets, mask, lanes, size = where
        address = int(address)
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
        order = self.order.record(access, sources)
        return self._add_access(kind, (*details, self.at), operands, access, *order)

    def _add_access(
        self,
        kind: BatchKind,
        details: Details,
        operands: Sequence[Held],
        access: VectorAccess,
        loads: int,
        after: int,
        overlapped: Sequence[VectorAccess],
    ) -> Traced:
        for earlier in (each for each in overlapped if each.write):
            is_whole = kind == "store" and len(operands) == 1 and _covers(access, earlier)
            if is_whole and earlier in self._stored:
                del self._stored[earlier]
                self.batches[earlier.step].overwritten += 1
            else:
                self.batches[earlier.step].is_followed = True
        batch, _ = self.join(kind, details, tuple(operands), after)
        batch.accesses.append(access)
        access.step = max(access.step, batch.index)
        return Traced(self, batch.last_result(), loads)

    def read(self, pointer: BufferPointer, element: ElementType) -> Formula:
        """The load is made before the plan starts, so it must not depend on one of its stores."""
        if _LOADS in self._history.specialised:
            raise Untraceable(
                "its path depends on many scalar loads", "load them before the region"
            )
        pointer = _concretised(pointer, numbers_too=False)
        access = self.check_scalar(pointer, element.bytes, write=False)
        if self.order.record(access, 0)[1] >= 0:
            remedy = "end the region between the store and the load"
            raise Untraceable("it makes a scalar load of what it has stored", remedy)
        formula = self.context.input(_LOADS, Evaluation.load, int(pointer.address), element)
        self.scalars.append(raw_value(self.context.scalars.first(formula.term)))
        return formula

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> NoReturn:
        raise Untraceable("it makes a scalar store", "store from a register, or after the region")

    def number(self, value: Held) -> NoReturn:
        raise Untraceable("an address depends on a register", "use a gather or a scatter")

    def print(self, text: str | Symbolic) -> NoReturn:
        raise Untraceable("it prints", "print after the region")

    def enter_branch(self, condition: UndefinedScalar) -> NoReturn:
        raise Untraceable("it branches on an undefined value", "give the value before the branch")

    def pause(self) -> None:
        self.is_too_long = True
        raise Untraceable(TOO_LONG, "move its outermost loop out of the region")

    @property
    def special(self) -> NoReturn:
        raise Untraceable(
            "it uses a special-purpose register", "keep the value in a vector register"
        )


def _covers(access: VectorAccess, other: VectorAccess) -> bool:
    return (access.bytes.start, access.bytes.bits) == (other.bytes.start, other.bytes.bits)


def _concretised(operand: Any, numbers_too: bool) -> Any:
    """An instruction's operand. An address is always needed as a number."""
    if isinstance(operand, BufferPointer) and isinstance(operand.address, Formula):
        return BufferPointer(operand.buffer, int(operand.address))
    return operand.concretise() if numbers_too and isinstance(operand, Formula) else operand
