"""Scalar arguments that a plan takes as *inputs*, so that one trace serves all their values.

While a function is traced, each input is a `Formula`, and so is all that is computed from it. That
is enough for a scalar that only ever becomes data, such as a row number in a comparison.

A formula that decides a branch, a bound or an address becomes a *guard*: the trace serves only the
calls that give it the same value. Where that takes too many guards, the function is *specialised*
on those arguments: they stop being inputs, and each of their values gets its own trace.

A formula that C++ leaves undefined for some operands is a *check*, which every call evaluates. If
one fails, the function is specialised, and tracing with the values finds whether that is a fault.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Argument
from ascend_lang.emulator.scalars import Number, Result, ScalarValue, Symbolic, concretise, lift
from ascend_lang.emulator.semantics.operators import Operation
from ascend_lang.emulator.values import Placeholder
from ascend_lang.hardware.dtypes import ElementType

_MAX_GUARDS = 24  # every call evaluates them
# A formula that more guards than this depend on becomes the guard itself. So a loop's bound `n`
# gives the guards `0 < n`, `1 < n` and `n`, and not one for each trip.
_MAX_TESTS = 2
_MAX_SIZE = 64  # operations; a scalar that a loop keeps adding to would grow without end


class NeedsValues(Exception):
    """The function must be specialised on the arguments at these positions."""

    def __init__(self, positions: frozenset[int]) -> None:
        super().__init__(positions)
        self.positions = positions


class Retrace(Exception):
    """An instruction needs a formula among its operands as a number, so the trace starts again."""


@dataclass(eq=False)
class TraceContext:
    """What one trace has assumed about its inputs, and what its formulas need from the tracer."""

    arguments: Sequence[Argument]  # of the call that is being traced
    splat: Callable[[Formula, ElementType, int], Placeholder]  # puts a formula in a register
    guards: list[Formula] = field(default_factory=list)
    checks: list[Formula] = field(default_factory=list)
    in_instruction: bool = False


class Formula(Symbolic, Placeholder):
    """`function(*operands)`, or with no function, the argument at the one position in `inputs`."""

    __slots__ = ("context", "function", "inputs", "operands", "parts", "tests", "value")
    rank = 2

    def __init__(
        self,
        context: TraceContext,
        inputs: frozenset[int],
        function: Callable[..., Any] | None = None,
        operands: Sequence[ScalarValue] = (),
    ) -> None:
        self.context, self.inputs = context, inputs
        self.function, self.operands = function, operands
        self.parts: set[Formula] = set()  # all that it is computed from
        for operand in _formulas(operands):
            self.parts |= {operand, *operand.parts}
        self.tests = 0  # how many guards have been made from it
        self.value: ScalarValue | None = None  # its number, once the guards fix that

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
        operands = tuple(
            x.value if isinstance(x, Formula) and x.value is not None else x for x in operands
        )
        if not (unknown := _formulas(operands)):
            return lift(function, *operands)
        inputs = frozenset().union(*(x.inputs for x in unknown))
        result = Formula(self.context, inputs, function, operands)
        if len(result.parts) > _MAX_SIZE:
            result.specialise()
        if isinstance(function, Operation) and function.can_fail:
            self.context.checks.append(result)
        return result

    def concretise(self) -> Number:
        """Its value in the call that is being traced, which becomes a guard."""
        context = self.context
        if context.in_instruction:  # it would go on to use the formula as if it were a number
            raise Retrace
        if self.value is None:
            unknown = _formulas(self.operands)
            if len(unknown) == 1 and unknown[0].tests == _MAX_TESTS:
                unknown[0].concretise()
            elif len(context.guards) == _MAX_GUARDS:
                self.specialise()
            else:
                context.guards.append(self)
                for operand in unknown:
                    operand.tests += 1
            self.value = Evaluation(context.arguments).value(self)
        return concretise(self.value)

    def specialise(self) -> NoReturn:
        raise NeedsValues(self.inputs)

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        self.specialise()

    def splat(self, element: ElementType, lanes: int) -> Placeholder:
        return self.context.splat(self, element, lanes)


class Evaluation:
    """The values of formulas for the arguments of one call, each worked out once."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._arguments = arguments
        self._values: dict[Formula, ScalarValue] = {}

    def value(self, formula: Formula) -> ScalarValue:
        if formula.function is None:
            return self._arguments[min(formula.inputs)]
        if formula not in self._values:
            operands = [self.value(x) if isinstance(x, Formula) else x for x in formula.operands]
            try:
                self._values[formula] = lift(formula.function, *operands)
            except Fault:
                formula.specialise()
        return self._values[formula]


def _formulas(operands: Sequence[ScalarValue]) -> list[Formula]:
    return [operand for operand in operands if isinstance(operand, Formula)]
