"""Scalar arguments that a plan takes as inputs, so that one trace serves all their values.

That works for a scalar that only ever becomes data, such as a row number in a comparison. One that
steers the function, as a bound or an address, has to be *pinned*: each value gets its own trace.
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

_MAX_SIZE = 64  # operations; a scalar that a loop keeps adding to would grow without end


class Pinned(Exception):
    """The trace needs the values of the arguments at these positions."""

    def __init__(self, positions: frozenset[int]) -> None:
        super().__init__(positions)
        self.positions = positions


class Formula(Lifted, Symbol):
    """`function(*operands)`, or with no function, the argument at the one position in `inputs`."""

    __slots__ = ("function", "inputs", "operands", "size", "unit")
    rank = 2

    def __init__(
        self,
        unit: TracingUnit,
        inputs: frozenset[int],
        function: Callable[..., Any] | None = None,
        operands: Sequence[Any] = (),
    ) -> None:
        self.unit, self.inputs, self.function, self.operands = unit, inputs, function, operands
        self.size: int = 1 + sum(x.size for x in operands if isinstance(x, Formula))

    def map(self, function: Callable[..., Any], *operands: Any) -> Formula:
        inputs = frozenset().union(*(x.inputs for x in operands if isinstance(x, Formula)))
        result = Formula(self.unit, inputs, function, operands)
        may_fault = function in (quotient, remainder) and (
            isinstance(operands[1], Lifted) or operands[1] == 0
        )
        if may_fault or result.size > _MAX_SIZE:
            result.settle()
        return result

    def settle(self) -> NoReturn:
        raise Pinned(self.inputs)

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        self.settle()

    def splat(self, element: ElementType, lanes: int) -> Any:
        return self.unit.splat(self, element, lanes)

    def evaluate(self, arguments: Sequence[Any]) -> Any:
        if self.function is None:
            return arguments[min(self.inputs)]
        operands = [x.evaluate(arguments) if isinstance(x, Formula) else x for x in self.operands]
        return lift(self.function, *operands)
