"""Scalar arguments that a plan takes as inputs, so that one trace serves all their values.

That works for a scalar that only ever becomes data, such as a row number in a comparison. A formula
that steers the function, as a branch, a bound or an address, becomes a *guard*: the trace serves
all the calls that give it the same value. Where that takes too many guards, the arguments are
*pinned*, and each of their values gets its own trace.

A formula that C++ leaves undefined for some operands is a *check*, which every call evaluates. If
one fails, its arguments are pinned, and tracing with their values finds whether that is a fault.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.scalars import Symbolic, lift
from ascend_lang.emulator.semantics.operation import Operation
from ascend_lang.emulator.values import Placeholder
from ascend_lang.hardware.dtypes import ElementType

if TYPE_CHECKING:
    from ascend_lang.emulator.fast.plans.tracer import TracingUnit

_MAX_GUARDS = 24  # every call evaluates them
_MAX_TESTS = 2  # of one formula. One that is tested more often, as a loop's bound, is the guard
_MAX_SIZE = 64  # operations; a scalar that a loop keeps adding to would grow without end


class Pinned(Exception):
    """The trace needs the values of the arguments at these positions."""

    def __init__(self, positions: frozenset[int]) -> None:
        super().__init__(positions)
        self.positions = positions


class Steered(Exception):
    """The running instruction needs its scalar operands as numbers. The trace starts again."""


class Formula(Symbolic, Placeholder):
    """`function(*operands)`, or with no function, the argument at the one position in `inputs`."""

    __slots__ = ("function", "inputs", "operands", "parts", "tests", "unit", "value")
    rank = 2

    def __init__(
        self,
        unit: TracingUnit,
        inputs: frozenset[int],
        function: Callable[..., Any] | None = None,
        operands: Sequence[Any] = (),
    ) -> None:
        self.unit, self.inputs, self.function, self.operands = unit, inputs, function, operands
        self.parts: set[Formula] = set()  # all that it is computed from
        for operand in _formulas(operands):
            self.parts |= {operand, *operand.parts}
        self.tests = 0  # how many guards have been made from it
        self.value: Any = None  # once it is a guard itself

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        operands = tuple(
            x.value if isinstance(x, Formula) and x.value is not None else x for x in operands
        )
        if not (unknown := _formulas(operands)):
            return lift(function, *operands)
        inputs = frozenset().union(*(x.inputs for x in unknown))
        result = Formula(self.unit, inputs, function, operands)
        if len(result.parts) > _MAX_SIZE:
            result.pin()
        if isinstance(function, Operation) and function.can_fail:
            self.unit.checks.append(result)
        return result

    def concretise(self) -> Any:
        if self.unit.running is not None:  # it would go on to use an operand that is no number
            raise Steered
        if self.value is None:
            unknown = _formulas(self.operands)
            if len(unknown) == 1 and unknown[0].tests == _MAX_TESTS:
                unknown[0].concretise()
            elif len(self.unit.guards) == _MAX_GUARDS:
                self.pin()
            else:
                self.unit.guards.append(self)
                for operand in unknown:
                    operand.tests += 1
            self.value = Evaluation(self.unit.call.arguments).value(self)
        return self.value

    def pin(self) -> NoReturn:
        raise Pinned(self.inputs)

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        self.pin()

    def splat(self, element: ElementType, lanes: int) -> Any:
        return self.unit.splat(self, element, lanes)


class Evaluation:
    """The values of formulas for the arguments of one call, each worked out once."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._arguments = arguments
        self._values: dict[Formula, Any] = {}

    def value(self, formula: Formula) -> Any:
        if formula.function is None:
            return self._arguments[min(formula.inputs)]
        if formula not in self._values:
            operands = [self.value(x) if isinstance(x, Formula) else x for x in formula.operands]
            try:
                self._values[formula] = lift(formula.function, *operands)
            except Fault:
                formula.pin()
        return self._values[formula]


def _formulas(operands: Sequence[Any]) -> list[Formula]:
    return [operand for operand in operands if isinstance(operand, Formula)]
