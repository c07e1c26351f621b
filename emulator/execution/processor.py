"""What translated code runs on, in scalar code and in a SIMD function alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from ascend_lang.emulator.checks import axes
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.faults import UNIGNORABLE, Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.scalars import (
    UNSET,
    Symbolic,
    UndefinedScalar,
    UndefinedUse,
    is_ever_true,
    lift,
    select,
)
from ascend_lang.emulator.semantics.operation import UNDEFINED_BEHAVIOUR, Operation
from ascend_lang.emulator.source import Location

STEPS_PER_CALL = 10  # a vendor call; a trip round a loop is one step

Result = TypeVar("Result")


class Rules(NamedTuple):
    ignore: frozenset[str]
    step_limit: int


class Processor:
    origins: Origins

    def __init__(self, rules: Rules, location: Location) -> None:
        self.rules = rules
        self.tracks_undefined = "uninitialized" not in rules.ignore
        self.checks_behaviour = UNDEFINED_BEHAVIOUR not in rules.ignore
        self.checks_indices = axes.OUT_OF_BOUNDS not in rules.ignore
        self.at = location  # the running line
        self.steps = 0
        self.checkpoint = rules.step_limit  # loops call `pause` once `steps` is past it
        self._choices: list[tuple[Any, bool]] = []  # the sides of `?:` that `choose` is inside

    def execute(self, node: tree.Intrinsic, *operands: Any) -> Any:
        self.at = node.location
        return self.perform(node.instruction, *operands)

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        self.steps += STEPS_PER_CALL
        return instruction.run(self, *operands)

    def operate(self, operation: Operation, *operands: Any) -> Any:
        """An operation that C++ leaves undefined for some operands.

        UndefinedScalar data is no fault here. It spreads, and is reported where it matters.
        """
        try:
            return lift(operation, *operands)
        except Fault as fault:
            if self.checks_behaviour:
                happens = lift(operation.is_undefined, *operands)
                for condition, side in self._choices:
                    happens = (condition == side) & happens
                if is_ever_true(happens):
                    self.report(fault)
        return lift(operation.value, *operands)

    def choose(
        self, condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]
    ) -> Any:
        """`?:` with no branch, so that cores stay together and an undefined condition spreads."""
        if not isinstance(condition, Symbolic):
            return if_true() if condition else if_false()
        values = []
        for side, evaluate in ((True, if_true), (False, if_false)):
            self._choices.append((condition, side))
            values.append(evaluate())
            self._choices.pop()
        return lift(select, condition, *values)

    def returned(self, result: Result, caller: Location) -> Result:
        self.at = caller
        return result

    def pause(self) -> None:
        raise self.runaway()

    def runaway(self) -> Fault:
        return Fault(
            "step-limit",
            f"a loop is still running after {self.rules.step_limit:,} steps",
            remedy="check its condition and its counter's type, or pass a higher step_limit=",
        )

    def enter_loop(self, loop: tree.Loop) -> None:
        """A SIMD function is about to run a loop. The cycle model listens to this."""

    def next_trip(self, loop: tree.Loop) -> None:
        """Likewise, at the top of each trip."""

    def report(self, fault: Fault) -> None:
        if fault.code in UNIGNORABLE or fault.code not in self.rules.ignore:
            raise fault

    def check(self, condition: Any, message: str) -> None:
        """An assertion in the program."""
        if not condition:
            self.report(Fault("assert", message))

    def check_range(self, axis: tree.Axis, start: Any, length: Any, size: Any) -> Any:
        if self.checks_indices and is_ever_true(axes.leaves(start, length, size)):
            raise axes.fault(axis, int(start), int(length), int(size))
        return start

    def check_indices(self, axis: tree.Axis, *registers: Any) -> None:
        if self.checks_indices:
            axes.check_lanes(axis, *registers)

    def unset(self, zero: Any) -> Any:
        """What a scalar variable holds before its first write."""
        return UndefinedScalar(zero, UNSET) if self.tracks_undefined else zero

    def printf(self, template: str, *values: Any) -> None:
        def format_text(*plain: Any) -> str:
            return template % plain

        self.print(lift(format_text, *values))

    def print(self, text: Any) -> None:
        raise NotImplementedError

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Give the running line to faults that have none."""
        try:
            yield
        except UndefinedUse as use:
            fault = self.origins.fault(use.origin, "reaches a branch, a bound or an address")
            fault.location = self.at
            raise fault from None
        except Fault as fault:
            fault.location = fault.location or self.at
            raise
