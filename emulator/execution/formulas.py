"""Scalar arguments that a plan takes as inputs, so that one trace serves all their values.

That works for a scalar that only ever becomes data, such as a row number in a comparison. A formula
that steers the function, as a branch, a bound or an address, becomes a *guard*: the trace serves
all the calls that give it the same value. Where that takes too many guards, the arguments are
*pinned*, and each of their values gets its own trace.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from ascend_lang.emulator.execution.arithmetic import quotient, remainder
from ascend_lang.emulator.scalars import Lifted, lift
from ascend_lang.emulator.values import Symbol
from ascend_lang.hardware.dtypes import ElementType

if TYPE_CHECKING:
    from ascend_lang.emulator.execution.tracing import TracingUnit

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


class Formula(Lifted, Symbol):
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
        self.parts: dict[int, Formula] = {}  # by identity, each after those that it needs
        for operand in _formulas(operands):
            self.parts |= operand.parts
            self.parts[id(operand)] = operand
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
        may_fault = function in (quotient, remainder) and (
            isinstance(operands[1], Lifted) or operands[1] == 0
        )
        if may_fault or len(result.parts) > _MAX_SIZE:
            result.pin()
        return result

    def settle(self) -> Any:
        if self.unit.running is not None:  # it would go on to use an operand that is no number
            raise Steered
        if self.value is None:
            unknown = _formulas(self.operands)
            if len(unknown) == 1 and unknown[0].tests == _MAX_TESTS:
                unknown[0].settle()
            elif len(self.unit.guards) == _MAX_GUARDS:
                self.pin()
            else:
                self.unit.guards.append(self)
                for operand in unknown:
                    operand.tests += 1
            self.value = self.evaluate(self.unit.call.arguments)
        return self.value

    def pin(self) -> NoReturn:
        raise Pinned(self.inputs)

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        self.pin()

    def splat(self, element: ElementType, lanes: int) -> Any:
        return self.unit.splat(self, element, lanes)

    def evaluate(self, arguments: Sequence[Any]) -> Any:
        values: dict[int, Any] = {}
        for part in (*self.parts.values(), self):
            operands = [values[id(x)] if isinstance(x, Formula) else x for x in part.operands]
            values[id(part)] = (
                lift(part.function, *operands) if part.function else arguments[min(part.inputs)]
            )
        return values[id(self)]


def _formulas(operands: Sequence[Any]) -> list[Formula]:
    return [operand for operand in operands if isinstance(operand, Formula)]
