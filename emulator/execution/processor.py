"""What translated code runs on: the `m` of a core's scalar code, and of a SIMD function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ascend_lang.emulator import scalars
from ascend_lang.emulator.checks import axes, bounds
from ascend_lang.emulator.checks.non_finite import NonFiniteWatch
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.showing import Request
from ascend_lang.emulator.faults import UNIGNORABLE, Fault, Ignored
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Argument, Buffer, BufferPointer
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import IntegerValue, Number, Result, ScalarValue, Symbolic, lift
from ascend_lang.emulator.semantics.operators import UNDEFINED_BEHAVIOUR, Operation
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Mask, RegTensor
from ascend_lang.hardware.target import Memory, Target

STEPS_PER_CALL = 10  # a vendor call; a trip round a loop is one step


class Rules(NamedTuple):
    """What a launch is checked against."""

    target: Target
    ignore: Ignored
    step_limit: int
    watch: NonFiniteWatch | None = None


class VectorCall(NamedTuple):
    """`function(unit, *arguments)`, with the CTRL register's value and the calling line."""

    function: Callable[..., None]
    arguments: tuple[Argument, ...]
    control: int
    location: Location


def failed_assertion(assertion: tree.Assert, last_printed: object) -> Fault:
    """A trap has no message of its own, so it takes what its core or thread printed last."""
    fault = Fault("misaligned" if assertion.kind == "alignment" else "assert", assertion.message)
    if assertion.kind == "trap" and isinstance(last_printed, str):
        fault.reason += f" after printing: {last_printed.strip()}"
    elif assertion.kind == "macro":
        fault.notes.append("a Release build defines NDEBUG and drops this check; a trap would stay")
    return fault


class Processor:
    """Counts steps, keeps the running line, and makes the checks that need no memory."""

    def __init__(self, rules: Rules, location: Location, origins: Origins) -> None:
        self.rules = rules
        self.origins = origins
        self.watch = rules.watch
        self.tracks_undefined = "uninitialized" not in rules.ignore
        self.checks_behaviour = UNDEFINED_BEHAVIOUR not in rules.ignore
        self.checks_indices = axes.OUT_OF_BOUNDS not in rules.ignore
        self.at = location  # the running line
        self.steps = 0
        self.vector_steps = 0  # what a core adds to those, for the step limit
        self.checkpoint = rules.step_limit
        self._choices: list[tuple[Symbolic, bool]] = []  # the open sides of `?:`; see `choose`
        self._last_printed: Any = None

    def execute(self, node: tree.Intrinsic, *operands: Any) -> Any:
        """One of the vendor's calls in the text."""
        self.at = node.location
        return self.perform(node.instruction, *operands)

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        self.steps += STEPS_PER_CALL
        return instruction.run(self, *operands)

    def operate(self, operation: Operation, *operands: ScalarValue) -> ScalarValue:
        """An operation that C++ leaves undefined for some operands.

        Undefined data is no fault here. It spreads, and is reported where it matters.
        """
        try:
            return lift(operation, *operands)
        except Fault as fault:
            if self.checks_behaviour:
                happens = lift(operation.is_undefined, *operands)
                for condition, side in self._choices:
                    happens = (condition == side) & happens
                if scalars.is_ever_true(happens):
                    self.report(fault)
        return lift(operation.value, *operands)

    def choose(
        self,
        condition: ScalarValue,
        if_true: Callable[[], ScalarValue],
        if_false: Callable[[], ScalarValue],
    ) -> ScalarValue:
        """`?:` whose sides have no effects.

        A symbolic condition is not concretised: both sides are evaluated, and the result is
        symbolic too. So an undefined condition gives an undefined result, and no fault.
        """
        if not isinstance(condition, Symbolic):
            return if_true() if condition else if_false()
        values = []
        for side, evaluate in ((True, if_true), (False, if_false)):
            self._choices.append((condition, side))
            values.append(evaluate())
            self._choices.pop()
        return lift(scalars.select, condition, *values)

    def returned(self, result: Result, caller: Location) -> Result:
        """Go back to the caller's line after a call."""
        self.at = caller
        return result

    def pause(self) -> None:
        """Loops call this once `steps` is past `checkpoint`."""
        raise Fault(
            "step-limit",
            f"a loop is still running after {self.rules.step_limit:,} steps",
            remedy="check its condition and its counter's type, or pass a higher `step_limit=`",
        )

    def enter_loop(self, loop: tree.Loop) -> None:
        """A SIMD function is about to run a loop. The cycle model listens to this."""

    def next_trip(self, loop: tree.Loop) -> None:
        """Likewise, at the top of each trip."""

    def report(self, fault: Fault) -> None:
        if fault.code in UNIGNORABLE or not self.rules.ignore.covers(
            fault.code, fault.location or self.at
        ):
            raise fault

    def require_aligned(self, pointer: BufferPointer, align: int) -> None:
        if pointer.address % align:
            self.report(bounds.misaligned(pointer.buffer, int(pointer.address), align))

    def check(self, condition: ScalarValue, assertion: tree.Assert) -> None:
        if not condition:
            self.report(failed_assertion(assertion, scalars.raw_value(self._last_printed)))

    def check_range(
        self, axis: tree.Axis, start: IntegerValue, length: IntegerValue, size: IntegerValue
    ) -> IntegerValue:
        if self.checks_indices and scalars.is_ever_true(axes.leaves(start, length, size)):
            self.report(axes.fault(axis, int(start), int(length), int(size)))
        return start

    def check_indices(self, axis: tree.Axis, mask: Mask, *registers: RegTensor) -> None:
        if self.checks_indices:
            axes.check_lanes(axis, mask, *registers)

    def unset(self, zero: Number) -> ScalarValue:
        """What a scalar variable holds before its first write."""
        return scalars.UndefinedScalar(zero, scalars.UNSET) if self.tracks_undefined else zero

    def pointer_into(self, memory: Memory, address: IntegerValue) -> BufferPointer:
        """The pointer that an integer stands for, in one of the core's own memories."""
        size = self.rules.target.memories[memory].bytes
        assert size is not None
        return BufferPointer(Buffer(memory.name, 0, size, 1, memory), address)

    def printf(self, template: str, *values: ScalarValue) -> None:
        self._last_printed = lift(lambda *numbers: template % numbers, *values)
        self.print(self._last_printed)

    def show(self, node: tree.Show, *operands: Any) -> None:
        self.print(Request(node, operands))

    def print(self, text: Any) -> None:
        raise NotImplementedError

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Give the running line to faults that have none."""
        try:
            yield
        except scalars.UndefinedUse as use:
            fault = self.origins.fault(use.origin, "reaches a branch, a bound or an address")
            fault.location = self.at
            raise fault from None
        except Fault as fault:
            fault.location = fault.location or self.at
            raise
